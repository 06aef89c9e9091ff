/* What git ignored at the snapshot. The rules are kept with the draft, so that they also judge the
 * paths that are new in it, and so that a command cannot hide a change by adding one. */
#pragma once

#include "draft/store.h"
#include "draft/walk.h"

/* The rules of one folder. Those of a work tree's top also hold info/exclude and the user's. */
struct ignore_file {
    const char *folder, *text;
    bool is_top;
};

struct ignore {
    struct pool *pool;
    VEC(struct ignore_file) files; /* in the order of the walk */
    /* For each folder on the walk's way down, by depth. */
    struct ignore_level {
        const struct ignore_scope *scope; /* NULL outside any work tree */
        size_t ignored_at;
    } levels[DRAFT_DEPTH_LIMIT + 1];
};

/* The length of the start of the path that the rules ignore, or 0. The walk must have entered the
 * folder that holds it. */
size_t ignore_judge(const struct ignore *ignore, const struct found *found);
/* Goes into a folder, and takes on its rules if they are among the files. */
void ignore_enter(struct ignore *ignore, const struct found *folder);

int ignore_save(const struct ignore *ignore, const struct draft *draft, struct error *err);
int ignore_load(struct ignore *ignore, const struct draft *draft, struct error *err);
