/* Resolves a path once and records its links, so that all later code works on real paths. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

enum presence {
    PATH_FOUND,
    PATH_MISSING,
    PATH_BLOCKED, /* by a folder that cannot be searched */
};

struct link {
    const char *path, *target;
};

struct resolved {
    const char *path; /* without links; what is missing or blocked is taken as written */
    enum presence presence;
    mode_t mode; /* these four if found */
    uid_t owner;
    dev_t device;
    ino_t inode;
    const char *blocker; /* the closed folder, if it is the caller's and so could be opened */
    bool dead_end;       /* missing, and a file or a loop of links is in the way of making it */
    VEC(struct link) links;
};

/* Whether an errno says nothing about the path, as an I/O error does. Such a failure must never be
 * taken to mean that nothing is there. */
bool is_fault(int error);
/* `path` must be clean; see path.h. */
int path_resolve(struct pool *pool, const char *path, struct resolved *out, struct error *err);
/* Just the real path, or `path` if it cannot be followed. */
const char *path_real(struct pool *pool, const char *path);
