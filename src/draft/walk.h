/* A tree_walk of a checkout or a draft, within the limits of a draft. It enters mounts, visits each
 * folder once, and never passes over one in silence. */
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "base/tree.h"

struct walk {
    int (*visit)(const struct tree_entry *found, void *context, struct error *err);
    void *context;
    const char *shown;  /* the top's path, for messages */
    const char *remedy; /* for a tree that is past a limit */
    const char *doing;  /* for a progress line */
};

int draft_walk(int top, const struct walk *walk, struct error *err);

/* Opens a path that a walk gave, the top included, through no link. */
int open_below(int top, const char *path, int flags);
/* Opens a regular file for reading. Anything else gives ENOENT, and is never waited for. */
int file_open(int top, const char *path, struct stat *st);

/* Sets of such paths, sorted by compare_paths. */
int compare_paths(const void *a, const void *b); /* for vec_sort */
/* The index of the first that does not sort before `path`. */
size_t paths_place(const strings *sorted, const char *path);
/* Whether one of them is `path`, or lies below it. */
bool paths_reach_below(const strings *sorted, const char *path);
/* The length of the longest that is `path`, or lies above it; or -1. */
ssize_t paths_cover(const strings *sorted, const char *path);
