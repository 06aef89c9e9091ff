/* Where a workspace's git folders are, and whether they can be believed. */
#pragma once

#include "plan/gitconfig.h"

struct repository {
    const char *dir;    /* the git folder, a real path; NULL if this is no repository */
    const char *common; /* the one that worktrees share; `dir` unless this is a linked worktree */
    const char *main;   /* the folder that gives the default ID */
    bool vouched;       /* `common` lies outside, and its own record points back at the workspace */
};

struct repository repository_find(struct pool *pool, const char *workspace);
/* The entries of a config file; none if it cannot be read. Gives -1 for one that is too large. */
int git_config_read(struct pool *pool, const char *path, git_entries *out);
/* The last value of a key that has no subsection, or NULL. */
const char *git_config_get(const git_entries *entries, const char *section, const char *key);
/* The path that the file `name` in `folder` holds, joined to the folder; or NULL. */
const char *git_pointer_read(struct pool *pool, const char *folder, const char *name,
                             const char *prefix);
