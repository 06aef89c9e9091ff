/* Walks a checkout or a draft in the order of path_compare, within the limits of a draft. Unlike
 * tree_walk, it enters mounts and never passes over a folder in silence. It follows no link. */
#pragma once

#include <sys/stat.h>
#include <sys/types.h>

#include "base/error.h"

enum {
    DRAFT_DEPTH_LIMIT = 200,
    DRAFT_PATH_LIMIT = 3000, /* bytes, from the top */
    DRAFT_FILE_LIMIT = 2000000,
};

struct found {
    int dir; /* the folder that holds it */
    const char *name;
    const char *path; /* from the top, which is ""; it lasts only for the visit */
    size_t depth;
    struct stat st;
};

enum {
    WALK_SKIP = 1 /* a visitor's answer: do not enter this folder */
};

struct walk {
    int (*visit)(const struct found *found, void *context, struct error *err);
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
