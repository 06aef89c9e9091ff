/* One version of a file, link or folder, and the records in which versions are remembered.
 * Failures return -1 with errno set. */
#pragma once

#include <stdint.h>
#include <sys/stat.h>

#include "base/stamp.h"

enum {
    MERGE_LIMIT = 256 << 20 /* a power of two; a larger file is taken whole, like a binary one */
};

struct version {
    mode_t mode; /* 0 if there is nothing; an overlay's whiteout counts as nothing */
    uint64_t size;
    uint64_t digest; /* 0 until it is needed; a forged collision loses only the forger's change */
    char stamp[56];  /* empty if the file is too fresh for a stamp to show its next change */
    bool is_whiteout;
    bool is_whole; /* it is never merged, so its bytes need no record */
    int fd;        /* of its bytes, from `start`; or -1 if they are in `text`, or not known */
    off_t start;
    char *text;
};

#define NO_VERSION ((struct version){.fd = -1})
#define AUTO_VERSION __attribute__((cleanup(version_close)))

void version_close(struct version *version);
/* No link is followed. The bytes of a link are its target. */
int version_open(const char *path, struct version *out);
struct version version_of_text(const char *text, mode_t mode);
/* Compares type, mode and content. Equal stamps only save reading the content. */
bool version_same(struct version *a, struct version *b);
bool version_is_text(const struct version *version);
int version_copy(const struct version *version, int out);
/* Makes the file, link or empty folder `name`. */
int version_make(const struct version *version, int dir, const char *name, bool sync);

/* Returns whether the record exists. If it does not, `out` is NO_VERSION. */
bool version_load(int dir, const char *name, struct version *out);
/* Replaces a record atomically. The bytes are kept only if they are text. */
int version_save(int dir, const char *name, struct version *version, bool sync);
/* Gives a record the stamp of a version that has the same content. */
void version_restamp(int dir, const char *name, const struct version *version);
