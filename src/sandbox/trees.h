/* What is attached for each kind of row. mounts.c puts it in place. */
#pragma once

#include "sandbox/mounts.h"

#define BLANK "blank" /* a file that nobody can read */
#define EMPTY "empty" /* and such a folder */

struct builder {
    struct pool *pool;
    const struct plan *plan;
    struct view *view;
    struct error *err;
};

struct entry_name {
    char text[24];
};

static inline const struct mount *parent_of(const struct builder *b, const struct mount *mount)
{
    return &b->plan->layout.mounts.items[mount->parent];
}

/* Its name in the scratch. */
struct entry_name entry_of(const struct builder *b, const struct mount *mount);
/* Opens a path of the new tree, with O_PATH. */
int open_inside(const struct builder *b, const char *path, int flags);
int new_tmpfs(const struct builder *b, const char *mode);
bool lies_in_alias(const struct builder *b, const struct mount *mount);
int tree_for(const struct builder *b, const struct mount *mount, int target);
