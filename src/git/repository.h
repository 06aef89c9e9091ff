/* Where a workspace's git folders are, and whether they can be believed. */
#pragma once

#include "git/files.h"

struct repository {
    const char *dir;    /* the git folder, a real path; NULL if this is no repository */
    const char *common; /* the one that worktrees share; `dir` unless this is a linked worktree */
    const char *main;   /* the folder that gives the default ID */
    bool vouched;       /* `common` lies outside, and its own record points back at the workspace */
};

/* The answer holds unless the reader is faulty afterwards. */
struct repository repository_find(struct git_reader *r, const char *workspace);

bool is_git_folder(struct git_reader *r, const char *folder);
