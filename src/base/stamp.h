/* Tells whether a file has changed, without reading it. Nobody can set a change time back. */
#pragma once

#include <stdint.h>
#include <sys/stat.h>

#include "base/pool.h"

struct stamp {
    uint64_t device, inode, size;
    int64_t changed; /* nanoseconds, by the wall clock */
    mode_t mode;     /* 0 if there is nothing */
};

struct stamp stamp_from(const struct statx *st);
/* The flags are statx's. With a mode of 0, errno says why. */
struct stamp stamp_at(int dir, const char *path, int flags);
bool stamp_same_file(struct stamp a, struct stamp b);
bool stamp_equal(struct stamp a, struct stamp b);
/* How long ago the file changed. */
int64_t stamp_age_ms(struct stamp stamp);
/* Whether the file's next change could fall in the same tick of its clock, and keep the stamp. */
bool stamp_is_fresh(struct stamp stamp);
/* The stamp as one word. It leaves out the device, whose number may change at a reboot. */
const char *stamp_text(struct pool *pool, struct stamp stamp);
