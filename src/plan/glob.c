/* One walk serves any number of **: each folder is visited once, with the set of the pattern's
 * components that could come next. */
#include "plan/glob.h"

#include <errno.h>
#include <fnmatch.h>
#include <limits.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/path.h"
#include "base/resolve.h"
#include "base/text.h"

enum {
    PART_LIMIT = 62,
    MATCH_LIMIT = 10000,
};

struct globber {
    struct pool *pool;
    strings parts;
    struct glob_result found;
    struct error *err;
};

static uint64_t bit(size_t index)
{
    return (uint64_t)1 << index;
}

/* A ** may also stand for nothing. */
static uint64_t with_skips(const struct globber *g, uint64_t states)
{
    for (size_t i = 0; i < g->parts.count; i++)
        if ((states & bit(i)) && same(g->parts.items[i], "**"))
            states |= bit(i + 1);
    return states;
}

static uint64_t advance(const struct globber *g, uint64_t states, const char *name, bool is_link)
{
    uint64_t next = 0;
    for (size_t i = 0; i < g->parts.count; i++) {
        if (!(states & bit(i)))
            continue;
        if (same(g->parts.items[i], "**"))
            next |= is_link ? 0 : bit(i);
        else if (fnmatch(g->parts.items[i], name, 0) == 0)
            next |= bit(i + 1);
    }
    return with_skips(g, next);
}

/* The one name that can come next, if the folder need not be listed. */
static const char *only_name(const struct globber *g, uint64_t states)
{
    for (size_t i = 0; i < g->parts.count; i++)
        if (states == bit(i) && !strpbrk(g->parts.items[i], "*?[\\"))
            return g->parts.items[i];
    return NULL;
}

static int note_closed(struct globber *g, const char *folder)
{
    struct stat st;
    if (errno == ENOENT || errno == ENOTDIR || errno == ELOOP)
        return 0;
    if (is_fault(errno) || stat(folder, &st) < 0)
        return is_fault(errno) ? fail(g->err, "cannot list %s: %m", folder) : 0;
    if (st.st_uid == geteuid())
        vec_push(g->pool, &g->found.closed, pool_strdup(g->pool, folder));
    return 0;
}

static int search(struct globber *g, const char *folder, uint64_t states)
{
    AUTO_POOL struct pool scratch = {0};
    const char *only = only_name(g, states);
    strings names = {0};
    if (only)
        vec_push(&scratch, &names, only);
    else if (dir_list(&scratch, AT_FDCWD, folder, &names) < 0)
        return note_closed(g, folder);

    vec_each (name, &names) {
        uint64_t done = bit(g->parts.count), next = advance(g, states, *name, false);
        const char *path = next ? path_join(&scratch, folder, *name) : NULL;
        struct stat st;
        if (!path)
            continue;
        if (lstat(path, &st) < 0) {
            if (errno == ENOENT)
                continue;
            return note_closed(g, folder);
        }
        next = advance(g, states, *name, S_ISLNK(st.st_mode));
        if (next & done)
            vec_push(g->pool, &g->found.matches, pool_strdup(g->pool, path));
        if (g->found.matches.count + g->found.closed.count > MATCH_LIMIT)
            return fail(g->err, "the pattern matches more than 10,000 paths; name their folder");
        if ((next & ~done) && (S_ISDIR(st.st_mode) || S_ISLNK(st.st_mode)) &&
            search(g, path, next & ~done) < 0)
            return -1;
    }
    return 0;
}

int glob_expand(struct pool *pool, const char *pattern, struct glob_result *out, struct error *err)
{
    struct globber g = {pool, text_split(pool, path_clean(pool, pattern), '/'), .err = err};
    if (g.parts.count > PART_LIMIT)
        return fail(err, "the pattern has more than %d components; shorten it", PART_LIMIT);
    /* A rule on a folder covers what is in it, so a last ** needs no walk. */
    while (g.parts.count > 1 && same(*vec_last(&g.parts), "**"))
        g.parts.count--;
    if (search(&g, "/", with_skips(&g, bit(0)) & ~bit(g.parts.count)) < 0)
        return -1;
    *out = g.found;
    return 0;
}
