/* One walk serves every pattern: each folder is visited once, with the set of the components that
 * could come next. */
#include "plan/glob.h"

#include <errno.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/path.h"
#include "base/resolve.h"
#include "base/text.h"

enum {
    MATCH_LIMIT = 10000
};

struct candidate {
    const char *name;
    unsigned char type; /* as in a dirent */
};

typedef VEC(struct candidate) entries;

struct globber {
    struct pool *pool;
    struct glob_result *found;
    size_t *culprit;
    struct error *err;
};

static int add_result(struct globber *g, size_t pattern, strings *list, const char *path)
{
    const struct glob_result *found = &g->found[pattern];
    if (!list->count || !same(*vec_last(list), path))
        vec_push(g->pool, list, pool_strdup(g->pool, path));
    *g->culprit = pattern;
    if (found->matches.count + found->closed.count > MATCH_LIMIT)
        return fail(g->err, "the pattern matches more than 10,000 paths; name their folder");
    return 0;
}

static int note_closed(struct globber *g, const char *folder, size_t pattern, int error)
{
    struct stat st;
    *g->culprit = pattern;
    if ((errno = error) == ENOENT || error == ENOTDIR || error == ELOOP)
        return 0;
    if (is_fault(error) || stat(folder, &st) < 0)
        return is_fault(errno) ? fail(g->err, "cannot list %s: %m", folder) : 0;
    return st.st_uid == geteuid() ? add_result(g, pattern, &g->found[pattern].closed, folder) : 0;
}

static bool is_wild(const struct pattern_state *state)
{
    return *state->part && strpbrk(*state->part, "*?[\\");
}

/* Lists the folder, unless every state names the entry that it wants. */
static int find_entries(struct globber *g, struct pool *pool, const char *folder,
                        const pattern_states *set, entries *out)
{
    bool wild = false;
    vec_each (state, set)
        wild |= is_wild(state);
    AUTO_DIR DIR *dir = wild ? opendir(folder) : NULL;
    for (struct dirent *entry; dir && (entry = dir_next(dir));)
        vec_push(pool, out, (struct candidate){pool_strdup(pool, entry->d_name), entry->d_type});
    int error = wild ? errno : 0;
    strings names = {0};
    vec_each (state, set) {
        if (error && is_wild(state) && note_closed(g, folder, state->pattern, error) < 0)
            return -1;
        if (*state->part && !is_wild(state) && (error || !wild || same(*state->part, "..")))
            vec_push(pool, &names, *state->part);
    }
    vec_sort(&names, compare_strings);
    vec_each (name, &names)
        if (name == names.items || !same(*name, name[-1]))
            vec_push(pool, out, (struct candidate){*name, DT_UNKNOWN});
    return 0;
}

static int search(struct globber *g, const char *folder, const pattern_states *set);

static int visit(struct globber *g, const char *folder, const pattern_states *set,
                 struct candidate entry)
{
    AUTO_POOL struct pool scratch = {0};
    bool is_unknown = entry.type == DT_UNKNOWN;
    pattern_states next =
        pattern_step(&scratch, set, entry.name, is_unknown || entry.type == DT_DIR);
    if (!next.count)
        return 0;

    const char *path = path_join(&scratch, folder, entry.name);
    struct stat st = {.st_mode = (mode_t)DTTOIF(entry.type)};
    int error = is_unknown && lstat(path, &st) < 0 ? errno : 0;
    if (is_unknown && !error && !S_ISDIR(st.st_mode))
        next = pattern_step(&scratch, set, entry.name, false);
    vec_each (state, &next)
        if (error ? note_closed(g, folder, state->pattern, error) < 0
                  : !*state->part &&
                        add_result(g, state->pattern, &g->found[state->pattern].matches, path) < 0)
            return -1;
    return S_ISDIR(st.st_mode) || S_ISLNK(st.st_mode) ? search(g, path, &next) : 0;
}

static int search(struct globber *g, const char *folder, const pattern_states *set)
{
    AUTO_POOL struct pool scratch = {0};
    entries list = {0};
    if (find_entries(g, &scratch, folder, set, &list) < 0)
        return -1;
    vec_each (entry, &list)
        if (visit(g, folder, set, *entry) < 0)
            return -1;
    return 0;
}

int glob_expand_all(struct pool *pool, const strings *patterns, struct glob_result *out,
                    size_t *culprit, struct error *err)
{
    pattern_states first = {0};
    for (*culprit = 0; *culprit < patterns->count; ++*culprit) {
        out[*culprit] = (struct glob_result){0};
        if (pattern_begin(pool, patterns->items[*culprit], *culprit, &first, err) < 0)
            return -1;
    }
    if (search(&(struct globber){pool, out, culprit, err}, "/", &first) < 0)
        return -1;
    for (size_t i = 0; i < patterns->count; i++)
        vec_sort(&out[i].matches, compare_strings);
    return 0;
}

int glob_expand(struct pool *pool, const char *pattern, struct glob_result *out, struct error *err)
{
    return glob_expand_all(pool, &(strings){&pattern, 1}, out, &(size_t){0}, err);
}
