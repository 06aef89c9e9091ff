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

struct glob_state {
    const char **part; /* the rest of one way, up to a NULL */
    size_t pattern;
};

typedef VEC(struct glob_state) states;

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

static bool is_stars(const char *part)
{
    return same(part, "**");
}

/* A ** may also stand for nothing. States come in order, so a repeat is never ahead of the last. */
static void add_state(struct pool *pool, states *set, struct glob_state state)
{
    for (bool more = true; more; more = *state.part && is_stars(*state.part++)) {
        size_t i = set->count;
        while (i && set->items[i - 1].pattern == state.pattern &&
               set->items[i - 1].part != state.part)
            i--;
        if (!i || set->items[i - 1].part != state.part)
            vec_push(pool, set, state);
    }
}

static int note(struct globber *g, size_t pattern, strings *list, const char *path)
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
    return st.st_uid == geteuid() ? note(g, pattern, &g->found[pattern].closed, folder) : 0;
}

static bool is_wild(const struct glob_state *state)
{
    return strpbrk(*state->part, "*?[\\");
}

/* Lists the folder, unless every state names the entry that it wants. */
static int find_entries(struct globber *g, struct pool *pool, const char *folder, const states *set,
                        entries *out)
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
        if (!is_wild(state) && (error || !wild || same(*state->part, "..")))
            vec_push(pool, &names, *state->part);
    }
    vec_sort(&names, compare_strings);
    vec_each (name, &names)
        if (name == names.items || !same(*name, name[-1]))
            vec_push(pool, out, (struct candidate){*name, DT_UNKNOWN});
    return 0;
}

static int search(struct globber *g, const char *folder, const states *set);

static int visit(struct globber *g, const char *folder, const states *set, struct candidate entry)
{
    AUTO_POOL struct pool scratch = {0};
    bool is_parent = same(entry.name, "..");
    states next = {0}, deeper = {0};
    vec_each (state, set)
        if (is_stars(*state->part)
                ? !is_parent && (entry.type == DT_DIR || entry.type == DT_UNKNOWN)
            : is_parent ? same(*state->part, "..")
                        : pattern_part_matches(*state->part, entry.name))
            vec_push(&scratch, &next, *state);
    if (!next.count)
        return 0;

    const char *path = path_join(&scratch, folder, entry.name);
    struct stat st = {.st_mode = (mode_t)DTTOIF(entry.type)};
    int error = entry.type == DT_UNKNOWN && lstat(path, &st) < 0 ? errno : 0;
    states after = {0};
    vec_each (state, &next) {
        bool stays = is_stars(*state->part);
        if (error && note_closed(g, folder, state->pattern, error) < 0)
            return -1;
        if (!error && (!stays || S_ISDIR(st.st_mode)))
            add_state(&scratch, &after, (struct glob_state){state->part + !stays, state->pattern});
    }
    vec_each (state, &after)
        if (*state->part)
            vec_push(&scratch, &deeper, *state);
        else if (note(g, state->pattern, &g->found[state->pattern].matches, path) < 0)
            return -1;
    return deeper.count && (S_ISDIR(st.st_mode) || S_ISLNK(st.st_mode)) ? search(g, path, &deeper)
                                                                        : 0;
}

static int search(struct globber *g, const char *folder, const states *set)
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
    states all = {0}, first = {0};
    for (*culprit = 0; *culprit < patterns->count; ++*culprit) {
        struct pattern pattern;
        out[*culprit] = (struct glob_result){0};
        if (pattern_parse(pool, patterns->items[*culprit], &pattern, err) < 0)
            return -1;
        vec_each (way, &pattern.ways)
            if (way->count)
                add_state(pool, &all, (struct glob_state){way->items, *culprit});
    }
    vec_each (state, &all)
        if (*state->part)
            vec_push(pool, &first, *state);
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
