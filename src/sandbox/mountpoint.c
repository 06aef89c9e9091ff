/* Makes a path one component at a time, and opens each from the one before. */
#include "sandbox/mountpoint.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/text.h"

enum {
    ATTEMPTS = 8 /* other runs of the repo may be making the same point */
};

static int create(int dir, const char *name, mode_t type, const struct mountpoint *point)
{
    if (type == S_IFDIR)
        return mkdirat(dir, name, point->folder_mode);
    return type == S_IFLNK ? symlinkat(point->target, dir, name)
                           : mknodat(dir, name, S_IFREG | 0600, 0);
}

static bool fits(struct pool *pool, int dir, const char *name, const struct stat *st, mode_t type,
                 const struct mountpoint *point)
{
    if (type != S_IFLNK)
        return (st->st_mode & S_IFMT) == type;
    const char *target = read_link(pool, dir, name);
    return target && same(target, point->target);
}

/* Removes what an earlier run left: an empty file or folder, or a link where a link or an alias
 * goes. Anything else is the command's, and is renamed. */
static int displace(struct pool *pool, int dir, const char *name, const struct stat *st,
                    mode_t type, struct mountpoint *point)
{
    if ((S_ISREG(st->st_mode) && !st->st_size) || (S_ISLNK(st->st_mode) && type == S_IFLNK) ||
        (point->target && fits(pool, dir, name, st, S_IFLNK, point)))
        return unlinkat(dir, name, 0);
    if (S_ISDIR(st->st_mode) && unlinkat(dir, name, AT_REMOVEDIR) == 0)
        return 0;
    point->displaced = pool_printf(pool, "%.200s.displaced-%.8s", name, random_word(pool));
    return renameat(dir, name, dir, point->displaced);
}

static int ensure(struct pool *pool, int dir, const char *name, mode_t type,
                  struct mountpoint *point)
{
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        struct stat st;
        if (create(dir, name, type, point) == 0)
            return 0;
        if (errno != EEXIST)
            return -1;
        if (fstatat(dir, name, &st, AT_SYMLINK_NOFOLLOW) < 0)
            continue;
        if (fits(pool, dir, name, &st, type, point))
            return 0;
        if (displace(pool, dir, name, &st, type, point) < 0 && errno != ENOENT)
            return -1;
    }
    errno = EAGAIN;
    return -1;
}

int mountpoint_make(struct pool *pool, int dir, const char *path, struct mountpoint *point)
{
    const char *slash = strrchr(path, '/');
    if (!slash)
        return ensure(pool, dir, path, point->type, point);
    const char *above = pool_strndup(pool, path, (size_t)(slash - path));
    AUTO_FD int parent = open_direct(dir, above, O_PATH | O_DIRECTORY);
    if (parent < 0) {
        struct mountpoint folder = {S_IFDIR, .folder_mode = point->folder_mode};
        if (mountpoint_make(pool, dir, above, &folder) < 0)
            return -1;
        point->displaced = folder.displaced;
        parent = open_direct(dir, above, O_PATH | O_DIRECTORY);
    }
    return parent < 0 ? -1 : ensure(pool, parent, slash + 1, point->type, point);
}
