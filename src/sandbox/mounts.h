/* Builds the plan's mounts, in a new mount namespace. */
#pragma once

#include "plan/plan.h"
#include "sandbox/channel.h"

struct view {
    int root;
    int scratch; /* the tmpfs behind everything that is empty, private or generated */
    struct failure failure;
    strings warnings;
    strings vanished; /* the rows and pins that were left out for that reason */
};

/* Builds the rows that an earlier call has not. */
int mounts_add(struct pool *pool, const struct plan *plan, struct view *view, struct error *err);
/* On success the new tree is the root, and the host's is gone. */
int mounts_enter(const struct view *view, struct error *err);

/* Two steps of building, for a row that is added later: its place, and what is to be attached
 * there. */
int mounts_make_point(struct pool *pool, const struct plan *plan, struct view *view,
                      const struct mount *mount);
int mounts_make_tree(struct pool *pool, const struct plan *plan, struct view *view,
                     const struct mount *mount, int target);

/* The row's pins, on its tree, which must be attached somewhere. */
int mounts_add_pins(struct pool *pool, const struct plan *plan, struct view *view,
                    const struct mount *mount, int tree);

/* Detached mounts: an unreadable folder or file to fit the target, and a new link. */
int scratch_blank(int scratch, int target);
int scratch_link(int scratch, const char *name, const char *text);
