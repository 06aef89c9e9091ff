/* Makes and compares the stamps of files. */
#include "base/stamp.h"

#include <inttypes.h>
#include <sys/sysmacros.h>
#include <time.h>

#define NANOSECONDS(seconds, rest) ((int64_t)(seconds)*1000000000 + (rest))

struct stamp stamp_from(const struct statx *st)
{
    return (struct stamp){makedev(st->stx_dev_major, st->stx_dev_minor), st->stx_ino, st->stx_size,
                          NANOSECONDS(st->stx_ctime.tv_sec, st->stx_ctime.tv_nsec), st->stx_mode};
}

struct stamp stamp_at(int dir, const char *path, int flags)
{
    struct statx st;
    return statx(dir, path, flags, STATX_BASIC_STATS, &st) < 0 ? (struct stamp){0}
                                                               : stamp_from(&st);
}

bool stamp_same_file(struct stamp a, struct stamp b)
{
    return a.device == b.device && a.inode == b.inode;
}

bool stamp_equal(struct stamp a, struct stamp b)
{
    return stamp_same_file(a, b) && a.size == b.size && a.changed == b.changed && a.mode == b.mode;
}

int64_t stamp_age_ms(struct stamp stamp)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return (NANOSECONDS(now.tv_sec, now.tv_nsec) - stamp.changed) / 1000000;
}

bool stamp_is_fresh(struct stamp stamp)
{
    return stamp_age_ms(stamp) <= (stamp.changed % 1000000000 ? 20 : 2000);
}

const char *stamp_text(struct pool *pool, struct stamp stamp)
{
    return pool_printf(pool, "%" PRIx64 "-%" PRIx64 "-%" PRIx64, stamp.inode, stamp.size,
                       (uint64_t)stamp.changed);
}
