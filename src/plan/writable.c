/* The records of writable paths, and the questions that they answer. */
#include "plan/writable.h"

#include <errno.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"

#define RECORDS "writable"

int writable_record(struct pool *pool, const struct folder *state, const char *path,
                    struct error *err)
{
    const char *name = pool_printf(pool, RECORDS "/%s", text_hash(pool, path));
    int result = symlinkat(path, state->fd, name);
    if (result < 0 && errno == ENOENT &&
        (mkdirat(state->fd, RECORDS, 0700) == 0 || errno == EEXIST))
        result = symlinkat(path, state->fd, name);
    if (result < 0 && errno != EEXIST)
        return fail(err, "cannot write in %s/" RECORDS ": %m", state->path);
    return 0;
}

/* A record that cannot be examined counts as present, which is the safe answer. */
static bool is_recorded(const struct writable *w, const char *path)
{
    const char *record =
        pool_printf(w->pool, "%s/" RECORDS "/%s", w->state, text_hash(w->pool, path));
    struct stat st;
    return lstat(record, &st) == 0 || (errno != ENOENT && errno != ENOTDIR);
}

struct writable writable_begin(struct pool *pool, const struct host_facts *facts,
                               const struct layout *layout)
{
    struct writable w = {pool, facts->state};
    vec_push(pool, &w.places, facts->workspace.path);
    if (layout) {
        vec_each (rule, &layout->rules)
            if (rule->kind == MOUNT_WRITE)
                vec_push(pool, &w.places, rule->at.path);
    } else {
        setting_each (write, &facts->policy, KEY_WRITE)
            if (write->text)
                vec_push(pool, &w.places, path_real(pool, write->text));
    }
    vec_sort(&w.places, compare_strings);
    return w;
}

const char *writable_place(struct writable *w, const char *path)
{
    strings passed = {0};
    for (; !strings_contain(&w->trusted, path); path = path_parent(w->pool, path)) {
        if (sorted_contain(&w->places, path) || is_bookkeeping(path_name(path)))
            return path;
        if (same(path, "/"))
            break;
        if (is_recorded(w, path))
            return path;
        vec_push(w->pool, &passed, path);
    }
    /* Only the folders above the path are remembered, so that the list stays short. */
    for (size_t i = 1; i < passed.count; i++)
        vec_push(w->pool, &w->trusted, passed.items[i]);
    return NULL;
}

const struct link *writable_link(struct writable *w, const struct resolved *at)
{
    vec_each (link, &at->links)
        if (writable_place(w, path_parent(w->pool, link->path)))
            return link;
    return NULL;
}

bool run_could_write(struct pool *pool, const struct host_facts *facts, const char *path)
{
    struct writable w = writable_begin(pool, facts, NULL);
    struct resolved at;
    struct error ignored;
    return path_resolve(pool, path, &at, &ignored) < 0 || writable_link(&w, &at) ||
           writable_place(&w, at.path);
}

int64_t writable_since(struct pool *pool, const char *state)
{
    struct statx st = {0};
    if (statx(AT_FDCWD, path_join(pool, state, RECORDS), AT_SYMLINK_NOFOLLOW, STATX_BTIME, &st) < 0)
        return errno == ENOENT ? INT64_MAX : 0;
    return st.stx_mask & STATX_BTIME ? st.stx_btime.tv_sec * 1000000000 + st.stx_btime.tv_nsec : 0;
}

void writable_tidy(struct pool *pool, const struct folder *state)
{
    AUTO_FD int records = open_beneath(state->fd, RECORDS, O_PATH | O_DIRECTORY);
    strings names = {0};
    (void)dir_list(pool, records, ".", &names);
    vec_each (name, &names) {
        const char *path = read_link(pool, records, *name);
        struct stat st;
        if (path && lstat(path, &st) < 0 && errno == ENOENT)
            (void)unlinkat(records, *name, 0);
    }
}
