/* A draft's base/: what each path held at the snapshot, or when it was last applied.
 *
 *   manifest       a version, and then for each path a struct state, the path and a link's target
 *   originals-N    the bytes of the files, end to end; one file for each process that copied
 *   INODE-CTIME    where blocks are shared, a clone of the file that had this stamp in the draft
 *   ignore         git's ignore rules; see ignore.h
 *
 * The bytes of a file that is ignored, or larger than ORIGINAL_LIMIT, are not kept. They are taken
 * from the checkout for as long as it has not touched the file. */
#pragma once

#include <stdint.h>

#include "draft/bytes.h"
#include "draft/store.h"

enum {
    ORIGINAL_LIMIT = 4 << 20,
    PACK_COUNT = 4,
    PACK_CLONE = UINT16_MAX,
};

/* Nobody can set a ctime, so a file that still has its stamp has not changed. */
struct stamp {
    uint64_t inode;
    int64_t ctime; /* in nanoseconds */
};

struct state {
    struct stamp in_draft, in_checkout;
    int64_t size, offset; /* the offset is in the pack */
    uint32_t mode;        /* the type and the nine permission bits; 0 if there is nothing */
    uint16_t ignored_at;  /* the length of the start of its path that git ignored, or 0 */
    uint16_t pack;        /* from 1, or PACK_CLONE; 0 if its bytes are not kept */
};

struct entry {
    struct state state;
    const char *path, *target;
};

typedef VEC(struct entry) entries;

struct stamp stamp_of(const struct stat *st);
bool stamps_equal(struct stamp a, struct stamp b);
/* The mode as a state holds it: 0 for anything but a folder, a file or a link. */
uint32_t mode_kept(mode_t mode);

int manifest_read(struct pool *pool, const struct draft *draft, entries *out, struct error *err);
/* It leaves out entries whose mode is 0, and returns only once a change would alter a stamp. */
int manifest_write(struct pool *pool, const struct draft *draft, const entries *all,
                   struct error *err);

struct pack {
    const struct draft *draft;
    int fd;
    uint16_t number;
    off_t end;
    off_t clone_above; /* a size */
};

/* These return -1 with errno set. */
int pack_open(const struct draft *draft, uint16_t number, struct pack *out);
/* Keeps the file's bytes if need be, and notes where. `shared` is file_copy's answer. */
int pack_add(struct pack *pack, int file, const struct stat *st, bool shared, struct state *state);
/* Opens the entry's bytes, which start at its offset. ENOENT if they are to be had nowhere. */
int original_open(const struct draft *draft, const struct entry *entry);
/* Returns 1 if the file at the entry's path below `top` is known to hold those bytes, else 0. */
int original_equals(const struct draft *draft, const struct entry *entry, int top);
