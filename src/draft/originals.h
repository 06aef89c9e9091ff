/* The bytes of entries. In a draft's base/ they lie in:
 *
 *   originals-N    files end to end; one such pack for each process that copied
 *   INODE-CTIME    where blocks are shared, a clone of the file that had this stamp in the draft
 *
 * A file that is byte for byte one of git's blobs is not kept again. Nor is one that is ignored, or
 * larger than ORIGINAL_LIMIT: it is read from either side for as long as that has not touched it.
 *
 * Failures return -1 with errno set. */
#pragma once

#include "draft/bytes.h"
#include "draft/confined_git.h"
#include "draft/manifest.h"

enum {
    ORIGINAL_LIMIT = 4 << 20,
    MEMORY_LIMIT = 256 << 20, /* for a file that is merged, or shown in a patch */
    PACK_COUNT = 4,
    PACK_MEMORY = UINT16_MAX - 2, /* it lasts as long as the worker */
    PACK_BLOB,
    PACK_CLONE,
};

struct pack {
    const struct draft *draft;
    int fd;
    uint16_t number;
    off_t end;
    off_t clone_above; /* a size */
};

int pack_open(const struct draft *draft, uint16_t number, struct pack *out);
/* Keeps the bytes if need be, and notes where. `shared` is file_copy's answer for a whole file. */
int pack_add(struct pack *pack, struct bytes from, bool shared, struct state *state);

struct originals {
    const struct draft_git *git;
    int tops[2];       /* by side; the checkout's is -1 if it is gone */
    int memory, blobs; /* 0 until they are needed */
};

/* Opens the entry's bytes, which start at its offset. ENOENT if they are to be had nowhere. */
int original_open(struct originals *from, const struct entry *entry);
/* The same bytes, as a file of their own in memory. An entry with no mode is empty. */
int original_load(struct originals *from, const struct entry *entry);
/* Opens a blob, and gives its size. */
int blob_open(struct originals *from, const char *id, int64_t *size);
/* Makes these the entry's bytes, in PACK_MEMORY. */
int original_hold(struct originals *from, int fd, int64_t size, struct entry *entry);
/* Returns 1 if the two are known to have the same type and bytes, else 0. */
int originals_equal(struct originals *from, const struct entry *a, const struct entry *b);
