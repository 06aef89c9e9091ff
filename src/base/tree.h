/* Whole trees, which may be hostile: any depth, any modes. No link is followed, and no mount is
 * crossed unless a walk asks for that. Failures return -1 with errno set. */
#pragma once

#include <stdint.h>
#include <sys/stat.h>

#include "base/pool.h"

struct tree_entry {
    int dir; /* the folder that holds it */
    const char *name;
    const char *path; /* from the top, which is "" */
    size_t depth;
    struct statx stat;
    bool leaving; /* a folder is visited before its contents, and after them if it was entered */
};

enum {
    TREE_SKIP = 1 /* a visitor's answer: do not enter this folder */
};

struct tree_walk {
    int (*visit)(const struct tree_entry *entry, void *context);
    void *context;
    bool unlock;       /* give the owner rwx on each folder; those still closed are skipped */
    const char *doing; /* for a progress line, or NULL */
    const char *from; /* a path, or NULL: skip what sorts before it, but for the folders above it */
    bool enters_mounts;
    /* Keeps each level open, so that no rename ends the walk. The visitor must limit the depth. */
    bool holds_levels;
    /* If set, it is called with errno for each entry that exists but cannot be read, and returns 0
     * or -1. If NULL, a folder without access is skipped, and any other fault ends the walk. */
    int (*unreadable)(const char *path, void *context);
};

/* Visits the entries in the order of path_compare. */
int tree_walk(int dir, const char *name, const struct tree_walk *walk);
/* The entry's disk space. That of a hard-linked file is divided among its names. */
uint64_t tree_entry_bytes(const struct tree_entry *entry);
/* Adds the disk space of what can be read to `bytes`. */
int tree_measure(int dir, const char *name, uint64_t *bytes, const char *doing);
/* Removes all that it can, and adds what that freed to `bytes`. EBUSY: a mount was left. */
int tree_remove(int dir, const char *name, uint64_t *bytes, const char *doing);
/* The same, with no count and no progress line. */
int tree_discard(int dir, const char *name);
/* Removes all that lies in a folder. */
int tree_empty(int dir);
/* Makes or replaces a file atomically. It gets `text`, or if that is NULL, the contents of `in`. */
int file_put(int dir, const char *name, int in, const char *text, mode_t mode);
/* Copies what the folder `into` lacks: a folder's contents, or else the file itself. Folders,
 * files and links are copied, and nothing else. */
int tree_copy(int dir, const char *name, int into, const char *doing);
