/* A tree_walk of a checkout or a draft, within the limits of a draft. It enters mounts, visits each
 * folder once, and never passes over one in silence. */
#pragma once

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

/* A set of paths is a vector whose items are such paths, or structs that begin with one, sorted by
 * compare_paths. Each search gives an item, or NULL. */
int compare_paths(const void *a, const void *b); /* for vec_sort */

enum path_match {
    MATCH_ITSELF,
    MATCH_BELOW, /* the path itself, or any below it */
    MATCH_ABOVE, /* the path itself, or else the nearest above it */
};

void *paths_search(const void *items, size_t count, size_t size, const char *path,
                   enum path_match match);

#define PATHS_SEARCH(set, path, match)                                                         \
    ((__typeof__((set)->items))paths_search((set)->items, (set)->count, sizeof(*(set)->items), \
                                            path, match))
#define paths_find(set, path) PATHS_SEARCH(set, path, MATCH_ITSELF)
#define paths_reach_below(set, path) PATHS_SEARCH(set, path, MATCH_BELOW)
#define paths_cover(set, path) PATHS_SEARCH(set, path, MATCH_ABOVE)
