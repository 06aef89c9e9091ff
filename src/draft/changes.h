/* What differs between a draft and its base. */
#pragma once

#include "draft/manifest.h"
#include "draft/marks.h"
#include "draft/worker.h"

/* Folders have changes too, which apply makes but nothing lists. */
struct change {
    struct entry now;  /* its mode is 0 if the path is gone */
    struct entry *was; /* in the base; NULL if the path is new */
    bool watched, barred;
};

struct changes {
    struct pool *pool;
    const struct draft *draft;
    struct marks marks;
    strings named;      /* a set of paths to keep to, as in path_set.h; empty for all */
    bool count_ignored; /* which takes a walk of what git ignored */

    /* For advice, as the user would type them. Without a repository there is no address. */
    const char *diff_command, *git_address;

    /* changes_find fills these in. */
    int tree;
    entries base;
    VEC(struct change) list; /* in the order of the walk */
    size_t listed, ignored;  /* files and links: in the list, and left out of it as ignored */
};

/* For a worker that can read the draft and the checkout. It leaves `tree` open. */
int changes_find(struct changes *changes, struct error *err);
/* "added", "modified" or "deleted"; or NULL if only folders are concerned. */
const char *change_name(const struct change *change);

/* The number of changes that diff would list, counted by a worker. */
int draft_count_changes(const struct draft *draft, struct error *err);
