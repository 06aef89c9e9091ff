/* The launcher's side of `crewrt grant`. It is decided by the planner's own steps, on a copy of the
 * plan, so a grant meets the same checks as the same flag of `run`.
 *
 *   request  {"request": "grant", "flags": [{"key": "network.allow", "value": TEXT}]}
 *   answer   {"run": ID, "granted": [{"key", "value"}], "warnings": [TEXT],
 *             "ports": as ports_json(), but only those that the request names} */
#pragma once

#include "net/helper.h"
#include "plan/planner.h"

/* The feature's part of a run is the plan with all grants so far. It is zeroed before the first. */
extern const struct feature steer_feature;

/* Gives all that a request asks for and returns the answer, or returns NULL. It then has given
 * nothing, unless the error says that the paths were. */
json_t *grants_give(struct launch *launch, const json_t *request, struct error *err);
/* The flag by which a grant can add to that key, or NULL. */
const char *grant_flag(enum key key);

/* grant_plan.c. A copy of the plan whose network can be changed without affecting the original. */
struct plan plan_copy(struct pool *pool, const struct plan *plan);
/* The wider plan has the new entries, listeners and mounts at the ends of its lists, so
 * layout_mount_at() is not for it. Its warnings are the grant's, and its network mode stays. */
int plan_grant(struct pool *pool, const struct plan *plan, const settings *flags,
               struct plan *wider, struct error *err);
/* grant_paths.c. The last step of plan_grant(), for the flags --read and --write. */
int plan_grant_paths(struct planner *p, const settings *flags);

/* grant_mounts.c. Links, reads and writes, each followed by the rows that cover parts of it. */
struct new_rows {
    const struct plan *plan;
    size_t first;
    const int *view; /* see struct launch */
};

/* Mounts a struct new_rows. Run it by child_call(), since it changes namespaces for good. */
int show_rows(const void *new_rows);

/* Gives a copied vector items of its own. */
#define vec_detach(pool, vec)               \
    do {                                    \
        __auto_type shared = *(vec);        \
        *(vec) = (__typeof__(shared)){0};   \
        vec_each (item, &shared)            \
            vec_push((pool), (vec), *item); \
    } while (0)
