/* The bytes of entries. In a draft's base/ they lie in:
 *
 *   originals-N    files end to end; a draft of 0.2.0 may have several such packs
 *   INODE-CTIME    where blocks are shared, a clone of the file that had this stamp in the draft
 *
 * A file that is byte for byte one of git's blobs is not kept again. Nor is one that is ignored, or
 * larger than ORIGINAL_LIMIT: it is read from either side for as long as that has not touched it.
 *
 * Holes stay holes, and cost no time. Failures return -1 with errno set. */
#pragma once

#include <stdio.h>

#include "draft/confined_git.h"
#include "draft/manifest.h"

enum {
    ORIGINAL_LIMIT = 4 << 20,
    MEMORY_LIMIT = 256 << 20, /* for a file that is merged, or shown in a patch */
    PACK_BLOB = UINT16_MAX - 1,
    PACK_CLONE,
};

/* Copies a whole file into an empty one, by sharing its blocks where the filesystem can. */
int file_copy(int in, const struct stat *st, int out);

struct pack {
    const struct draft *draft;
    int fd;            /* -1 if it cannot be opened */
    off_t clone_above; /* a size */
};

/* With `clones`, every file that is added must have its stamp in the draft. */
struct pack pack_open(const struct draft *draft, bool clones);
/* Keeps a file's bytes if need be, and notes where. */
int pack_add(struct pack *pack, int in, struct state *state);

struct originals {
    const struct draft_git *git;
    int tops[2]; /* by side; the checkout's is -1 if it is gone */
    FILE *blobs; /* the answers of git cat-file, once one is needed */
    /* A comparison that cannot read a file goes on, and leaves the path and errno here. Whoever
     * relies on its answer checks them at the end, as with ferror. */
    const char *unread;
    int unread_why;
};

/* Opens a file that holds just the entry's bytes. ENOENT if they are to be had nowhere. */
int original_open(struct originals *from, const struct entry *entry);
/* The same in memory. A link gives its target, and anything else but a file nothing. */
int original_read(struct originals *from, const struct entry *entry, struct pool *pool,
                  buffer *out);
int blob_read(struct originals *from, const char *id, struct pool *pool, buffer *out);
void originals_note_failure(struct originals *from, const char *path);
/* Whether the two are known to have the same type and bytes. */
bool originals_equal(struct originals *from, const struct entry *a, const struct entry *b);
