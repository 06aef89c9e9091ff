/* Whole trees, which may be hostile: any depth, any modes. No link is followed and no mount is
 * crossed. Failures return -1 with errno set. */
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
    bool leaving; /* a folder is visited before its contents, and after them */
};

enum {
    TREE_SKIP = 1 /* a visitor's answer: do not enter this folder */
};

struct tree_walk {
    int (*visit)(const struct tree_entry *entry, void *context);
    void *context;
    bool unlock;       /* give the owner rwx on each folder; otherwise skip the closed ones */
    const char *doing; /* for a progress line, or NULL */
};

int tree_walk(int dir, const char *name, const struct tree_walk *walk);
/* Both add to `bytes` the disk space of what they met. */
int tree_measure(int dir, const char *name, uint64_t *bytes, const char *doing);
int tree_remove(int dir, const char *name, uint64_t *bytes, const char *doing);
/* Copies what the folder `into` lacks: a folder's contents, or else the file itself. Folders,
 * files and links are copied, and nothing else. */
int tree_copy(int dir, const char *name, int into, const char *doing);
