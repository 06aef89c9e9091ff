/* The walk recurses, which the limit on depth allows. */
#include "draft/walk.h"

#include <errno.h>
#include <limits.h>

#include "base/fd.h"
#include "base/path.h"
#include "base/report.h"
#include "base/text.h"

struct draft_walker {
    const struct walk *walk;
    struct error *err;
    size_t seen;
    char path[DRAFT_PATH_LIMIT + NAME_MAX + 2];
};

int open_below(int top, const char *path, int flags)
{
    return open_direct(top, *path ? path : ".", flags);
}

int file_open(int top, const char *path, struct stat *st)
{
    AUTO_FD int fd = open_below(top, path, O_RDONLY | O_NONBLOCK | O_NOCTTY);
    if (fd < 0 && (errno == ELOOP || errno == ENOTDIR || errno == ENXIO))
        errno = ENOENT;
    if (fd < 0 || fstat(fd, st) < 0)
        return -1;
    errno = ENOENT;
    return S_ISREG(st->st_mode) ? fd_take(&fd) : -1;
}

static int fail_to_read(struct draft_walker *w)
{
    /* It has just been removed, or something else has taken its place. */
    if (errno == ENOENT || errno == ENOTDIR || errno == ELOOP)
        return 0;
    return fail(w->err, "cannot read %s/%s: %m", w->walk->shown, w->path);
}

static int check_limits(struct draft_walker *w, size_t depth, size_t length)
{
    const struct walk *walk = w->walk;
    if (++w->seen > DRAFT_FILE_LIMIT)
        return fail(w->err,
                    "%s holds more than 2,000,000 files and folders, too many for a draft; %s",
                    walk->shown, walk->remedy);
    if (depth > DRAFT_DEPTH_LIMIT || length > DRAFT_PATH_LIMIT)
        return fail(w->err,
                    "%s/%.100s... is too deep for a draft, which takes 200 levels and paths of "
                    "3,000 bytes; %s",
                    walk->shown, w->path, walk->remedy);
    if (w->seen % 256 == 0)
        report_progress(walk->doing, w->seen);
    return 0;
}

static int enter(struct draft_walker *w, int dir, const char *name, size_t depth, size_t length)
{
    struct found found = {dir, name, w->path, depth};
    if (check_limits(w, depth, length) < 0)
        return -1;
    if (fstatat(dir, name, &found.st, AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT) < 0)
        return fail_to_read(w);
    int answer = w->walk->visit(&found, w->walk->context, w->err);
    if (answer != 0 || !S_ISDIR(found.st.st_mode))
        return answer < 0 ? -1 : 0;

    AUTO_POOL struct pool pool = {0};
    AUTO_FD int folder = open_direct(dir, name, O_PATH | O_DIRECTORY);
    strings names = {0};
    if (folder < 0 || dir_list(&pool, folder, ".", &names) < 0)
        return fail_to_read(w);
    if (length)
        w->path[length++] = '/';
    vec_each (child, &names) {
        size_t size = strnlen(*child, NAME_MAX);
        *(char *)mempcpy(w->path + length, *child, size) = '\0';
        if (enter(w, folder, *child, depth + 1, length + size) < 0)
            return -1;
    }
    return 0;
}

int draft_walk(int top, const struct walk *walk, struct error *err)
{
    struct draft_walker w = {walk, err};
    return enter(&w, top, ".", 0, 0);
}

int compare_paths(const void *a, const void *b)
{
    return path_compare(*(const char *const *)a, *(const char *const *)b);
}

/* What lies below a path sorts directly after it, so each question is a binary search. */
size_t paths_place(const strings *sorted, const char *path)
{
    size_t low = 0, high = sorted->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (path_compare(sorted->items[middle], path) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

bool paths_reach_below(const strings *sorted, const char *path)
{
    size_t place = paths_place(sorted, path);
    return place < sorted->count && (!*path || path_below(sorted->items[place], path));
}

ssize_t paths_cover(const strings *sorted, const char *path)
{
    AUTO_POOL struct pool pool = {0};
    for (char *start = sorted->count ? pool_strdup(&pool, path) : NULL; start;) {
        size_t place = paths_place(sorted, start);
        if (place < sorted->count && same(sorted->items[place], start))
            return (ssize_t)strlen(start);
        if (!*start)
            break;
        char *slash = strrchr(start, '/');
        *(slash ? slash : start) = '\0';
    }
    return -1;
}
