/* What is attached for each kind of row. mounts.c puts it in place. */
#pragma once

#include "plan/plan.h"
#include "sandbox/channel.h"

#define BLANK "blank" /* a file that nobody can read */
#define EMPTY "empty" /* a folder that nobody can read */

/* The sandbox's mounts, as init builds them or a child of the launcher's adds to them. */
struct view {
    struct pool *pool;
    const struct plan *plan;
    int root;
    int scratch; /* the tmpfs behind everything that is empty, private or generated */
    struct failure failure;
    strings warnings;
    strings vanished; /* the rows and pins that were left out because their paths had gone */
};

static inline const struct mount *parent_of(const struct view *view, const struct mount *mount)
{
    return &view->plan->layout.mounts.items[mount->parent];
}

/* The name of the row's entry in the scratch. */
const char *entry_of(const struct view *view, const struct mount *mount);
/* Opens a path of the new tree, with O_PATH. */
int open_inside(const struct view *view, const char *path, int flags);
/* Attaches a tree in a new folder of the scratch, where the command cannot reach it. */
int scratch_attach(const struct view *view, int tree);

/* Each of these returns a detached mount, or -1 with errno set. */
int tree_for(struct view *view, const struct mount *mount, int target);
int new_tmpfs(const struct view *view, const char *mode);
/* An unreadable folder or file, to fit the target. */
int scratch_blank(const struct view *view, int target);
int scratch_link(const struct view *view, const char *name, const char *text);
