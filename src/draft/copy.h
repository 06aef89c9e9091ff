/* The copying part of a snapshot. Several processes share it, since making files is slow. */
#pragma once

#include "draft/originals.h"

struct item {
    struct entry entry; /* its mode becomes 0 if it turns out to be gone or unreadable */
    struct timespec mtime;
    bool in_git, unreadable;
};

typedef VEC(struct item) items;

struct snapshot_copy {
    const char *shown; /* the path of `from` */
    int from, to;
    items items; /* in the order of the walk */
};

/* Makes the items in the empty folder `to`, and completes their states. */
int copy_items(struct snapshot_copy *copy, struct error *err);
