/* A draft's base/: the versions that the draft and the checkout have both had.
 *
 *   manifest       a version line, the tips, and then for each entry a struct state, the path and
 *                  the target
 *   git/           an empty repository, through which the draft's linked objects are read
 *
 * and the bytes of files; see originals.h.
 *
 * A path's first entry is what it held at the snapshot. Each apply or pull that takes a change adds
 * one, so that a change that the user has undone can be told from one that they have edited. */
#pragma once

#include <stdint.h>
#include <sys/stat.h>

#include "draft/store.h"

#define DRAFT_MANIFEST DRAFT_BASE "/manifest"
#define DRAFT_BASE_GIT DRAFT_BASE "/git"

/* Nobody can set a ctime, so a file that still has its stamp has not changed. */
struct stored_stamp {
    uint64_t inode; /* 0 if that side is not known to hold the entry */
    int64_t ctime;  /* in nanoseconds */
};

enum entry_flag {
    ENTRY_CLASHED = 1 << 0, /* an update has left a clash at this path, perhaps long ago */
    /* An update is about to put this version in the place of the entry before it. It has done so
     * once the staged file, whose number is in the draft's stamp, has left incoming/. */
    ENTRY_PENDING = 1 << 1,
    ENTRY_BROUGHT = 1 << 2, /* by an update */
    ENTRY_ON_TOP = 1 << 3,  /* an apply added it, and left what the entry before it brought */
};

struct state {
    struct stored_stamp stamps[2]; /* by side */
    int64_t size, offset;          /* the offset is in the pack */
    uint32_t mode;    /* the type and the nine permission bits; 0 if there is nothing */
    uint16_t ignored; /* not 0 if git ignored it */
    uint16_t pack;    /* see originals.h; 0 if its bytes are not kept */
};

struct entry {
    const char *path;
    const char *target; /* a link's target, or the ID of a file's blob, or "" */
    struct state state;
    uint32_t flags;
    const char *bytes; /* a file's, if they are held in memory */
};

typedef VEC(struct entry) entries;

struct base {
    entries entries; /* in the order of the walk */
    /* Lines of "ID REF": the last commit that both sides had, as HEAD, and then the checkout's
     * branches at the snapshot or the last update. It is empty if they are not known. */
    const char *tips;
};

struct stored_stamp stamp_of(const struct stat *st);
bool stamps_equal(struct stored_stamp a, struct stored_stamp b);
/* The mode as a state holds it: 0 for anything but a folder, a file or a link. */
uint32_t mode_kept(mode_t mode);

int manifest_read(struct pool *pool, const struct draft *draft, struct base *out,
                  struct error *err);
/* Returns only once the filesystem's clock has ticked, so that any later change alters a stamp. */
int manifest_write(struct pool *pool, const struct draft *draft, const struct base *base,
                   struct error *err);
