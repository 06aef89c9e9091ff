/* Where a workspace's git folders are, and whether they can be believed. */
#pragma once

#include "base/pool.h"

struct repository {
    const char *dir;    /* the git folder, a real path; NULL if this is no repository */
    const char *common; /* the one that worktrees share; `dir` unless this is a linked worktree */
    const char *main;   /* the folder that gives the default ID */
    bool vouched;       /* `common` lies outside, and its own record points back at the workspace */
    const char *late_records; /* set by the plan: worktrees/, to be covered if the host makes it */
};

struct repository repository_find(struct pool *pool, const char *workspace);
/* The path that the file `name` in `folder` holds, joined to the folder; or NULL. */
const char *git_pointer_read(struct pool *pool, const char *folder, const char *name,
                             const char *prefix);
