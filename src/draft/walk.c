/* The limits of a walk in a draft, and helpers for the paths that it gives. */
#include "draft/walk.h"

#include <errno.h>
#include <stdlib.h>

#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"

enum {
    DEPTH_LIMIT = 200,
    PATH_LIMIT = 3000, /* bytes, from the top */
    FILE_LIMIT = 2000000,
};

struct draft_walker {
    const struct walk *walk;
    struct error *err;
    size_t seen;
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

static int fail_to_read(const char *path, void *context)
{
    const struct draft_walker *w = context;
    return fail(w->err, "cannot read %s/%s: %m", w->walk->shown, path);
}

static int visit_within_limits(const struct tree_entry *found, void *context)
{
    struct draft_walker *w = context;
    const struct walk *walk = w->walk;
    if (found->leaving)
        return 0;
    if (++w->seen > FILE_LIMIT)
        return fail(w->err,
                    "%s holds more than 2,000,000 files and folders, too many for a draft; %s",
                    walk->shown, walk->remedy);
    if (found->depth > DEPTH_LIMIT || strlen(found->path) > PATH_LIMIT)
        return fail(w->err,
                    "%s/%.100s... is too deep for a draft, which takes 200 levels and paths of "
                    "3,000 bytes; %s",
                    walk->shown, found->path, walk->remedy);
    return walk->visit(found, walk->context, w->err);
}

int draft_walk(int top, const struct walk *walk, struct error *err)
{
    const struct tree_walk whole = {visit_within_limits,  &(struct draft_walker){walk, err},
                                    .doing = walk->doing, .enters_mounts = true,
                                    .holds_levels = true, .unreadable = fail_to_read};
    return tree_walk(top, ".", &whole);
}

int compare_paths(const void *a, const void *b)
{
    return path_compare(*(const char *const *)a, *(const char *const *)b);
}

/* What lies below a path sorts directly after it, so a binary search finds that too. */
static int compare_subtree(const void *a, const void *b)
{
    const char *top = *(const char *const *)a;
    return !*top || path_below(*(const char *const *)b, top) ? 0 : compare_paths(a, b);
}

void *paths_search(const void *items, size_t count, size_t size, const char *path,
                   enum path_match match)
{
    AUTO_POOL struct pool pool = {0};
    for (; count; path = same(path, "/") ? "" : path_above(&pool, path)) {
        void *found = bsearch(&path, items, count, size,
                              match == MATCH_BELOW ? compare_subtree : compare_paths);
        if (found || match != MATCH_ABOVE || !*path)
            return found;
    }
    return NULL;
}
