/* What `crewrt grant` would add to a running sandbox. It is decided by the planner's own steps, on
 * a copy of the plan, so a grant meets the same checks as the same flag of `run`. */
#pragma once

#include "plan/planner.h"

/* A copy whose network can be changed by itself. */
struct plan plan_copy(struct pool *pool, const struct plan *plan);

/* `flags` are settings of allow, forward, publish, read and write. The wider plan has the new
 * entries, listeners and mounts at the ends of its lists, so layout_mount_at() is not for it. Its
 * warnings are the grant's, and its network mode stays as it was. */
int plan_grant(struct pool *pool, const struct plan *plan, const settings *flags,
               struct plan *wider, struct error *err);
/* grant_paths.c. The last step of that. */
int plan_grant_paths(struct planner *p, const settings *flags);

/* Gives a copied vector items of its own. */
#define vec_detach(pool, vec)               \
    do {                                    \
        __auto_type shared = *(vec);        \
        *(vec) = (__typeof__(shared)){0};   \
        vec_each (item, &shared)            \
            vec_push((pool), (vec), *item); \
    } while (0)
