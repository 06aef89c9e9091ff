/* The kernel protects a mount point from rename and unlink only in the mount namespace that holds
 * the mount. With nesting, a command can make one that does not, and so replace a protected path.
 * That cannot be refused, nor told from the host's doing it, so it is undone. */
#pragma once

#include "plan/plan.h"
#include "state/folders.h"

struct seal {
    const char *path;
    const char *top; /* the outermost writable folder around it, which only the host can replace */
    ino_t top_inode;
    int original;    /* it cannot be written inside, wherever it has been moved */
    buffer accepted; /* the text of the last replacement that was let stand, if any */
    struct pool pool;
};

struct seals {
    struct pool pool;
    VEC(struct seal) list;
};

/* Opens what git or crewrt would obey. It must come before the command starts. */
int seals_open(struct seals *seals, const struct plan *plan, struct error *err);
/* Quarantines what has taken the original's place, and puts that back. Returns a notice or NULL. */
const char *seal_check(struct pool *pool, struct seal *seal, const struct folder *state,
                       const char *run);
void seals_close(struct seals *seals);

/* For the policy's own rules, whose paths the host changes freely: a notice, or NULL. */
const char *seal_report(struct pool *pool, const struct plan *plan, const struct mount *mount);
