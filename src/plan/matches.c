/* A line names its literal path if that exists, and what it matches as a pattern. */
#include "plan/matches.h"

#include <errno.h>
#include <stdlib.h>

#include "base/fd.h"
#include "base/path.h"
#include "base/resolve.h"
#include "base/text.h"

struct expander {
    struct pool *pool;
    const struct policy *policy;
    struct matches *known;
    strings excepted; /* sorted */
    strings paths;
    struct error *err;
};

static bool is_except_for(const struct setting *except, const struct setting *setting)
{
    return setting->pattern && except->origin.file == setting->origin.file;
}

static bool names_path(const struct setting *setting, const char *path)
{
    return path_below(path, setting->text) ||
           (setting->pattern && pattern_covers(setting->pattern, path));
}

static bool is_excepted(const struct policy *policy, const struct setting *setting,
                        const char *path)
{
    setting_each (except, policy, KEY_EXCEPT)
        if (is_except_for(except, setting) && names_path(except, path))
            return true;
    return false;
}

bool setting_covers(const struct policy *policy, const struct setting *setting, const char *path)
{
    return names_path(setting, path) && !is_excepted(policy, setting, path);
}

/* Expands all patterns in one walk, except those of `watch`, which would slow every start. */
static int find_all(struct expander *x)
{
    struct matches *known = x->known;
    size_t culprit;
    for (enum key key = 0; key < KEY_COUNT; key++)
        setting_each (setting, x->policy, key)
            if (setting->pattern && key_table[key].stage == STAGE_RULES && key != KEY_WATCH &&
                !(key == KEY_EXCEPT && setting->origin.layer == LAYER_BUILT_IN))
                vec_push(x->pool, &known->patterns, setting->pattern);
    vec_sort(&known->patterns, compare_strings);
    known->found = pool_alloc(x->pool, (known->patterns.count + 1) * sizeof(*known->found));
    if (glob_expand_all(x->pool, &known->patterns, known->found, &culprit, x->err) == 0)
        return 0;
    for (enum key key = 0; key < KEY_COUNT; key++)
        setting_each (setting, x->policy, key)
            if (setting->pattern == known->patterns.items[culprit])
                return fail_within(x->err, "%s: ", origin_text(x->pool, &setting->origin));
    return -1;
}

static int find_matches(struct expander *x, const struct setting *setting, struct glob_result *out)
{
    struct matches *known = x->known;
    *out = (struct glob_result){0};
    if (!setting->pattern)
        return 0;
    if (known && !known->found && find_all(x) < 0)
        return -1;
    const char **at = known && known->found && known->patterns.count
                          ? bsearch(&setting->pattern, known->patterns.items, known->patterns.count,
                                    sizeof(*at), compare_strings)
                          : NULL;
    if (at)
        *out = known->found[at - known->patterns.items];
    else if (glob_expand(x->pool, setting->pattern, out, x->err) < 0)
        return fail_within(x->err, "%s: ", origin_text(x->pool, &setting->origin));
    return 0;
}

static bool may_exist(const char *path)
{
    struct stat st;
    return lstat(path, &st) == 0 || is_fault(errno);
}

/* Notes the folders above each path that is excepted, and exists. */
static int find_excepted(struct expander *x, const struct setting *setting)
{
    setting_each (except, x->policy, KEY_EXCEPT) {
        struct glob_result found;
        if (!is_except_for(except, setting))
            continue;
        if (find_matches(x, except, &found) < 0)
            return -1;
        if (may_exist(except->text))
            found.matches =
                found.matches.count ? found.matches : (strings){(const char **)&except->text, 1};
        vec_each (match, &found.matches)
            for (const char *path = *match; !same(path, "/");)
                vec_push(x->pool, &x->excepted, path = path_parent(x->pool, path));
    }
    vec_sort(&x->excepted, compare_strings);
    return 0;
}

/* A matched folder that holds an exception is replaced by its other entries. */
static void add_match(struct expander *x, const struct setting *setting, const char *path)
{
    strings entries = {0};
    if (is_excepted(x->policy, setting, path))
        return;
    if (!sorted_contain(&x->excepted, path) || dir_list(x->pool, AT_FDCWD, path, &entries) < 0) {
        vec_push(x->pool, &x->paths, path);
        return;
    }
    vec_each (entry, &entries)
        add_match(x, setting, path_join(x->pool, path, *entry));
}

static int add_setting(struct expander *x, const struct setting *setting, bool covers,
                       bool *found_any)
{
    struct glob_result found;
    struct pattern pattern = {0};
    if (find_matches(x, setting, &found) < 0 || find_excepted(x, setting) < 0 ||
        (setting->pattern && strpbrk(setting->pattern, "{\\") &&
         pattern_parse(x->pool, setting->pattern, &pattern, x->err) < 0))
        return -1;
    bool literal = may_exist(setting->text);
    *found_any = literal || found.matches.count;
    vec_each (match, &found.matches)
        add_match(x, setting, *match);
    if (covers)
        vec_each (folder, &found.closed)
            if (!is_excepted(x->policy, setting, *folder))
                vec_push(x->pool, &x->paths, *folder);
    /* What {a,b} spells out counts even if it is missing, as a line of its own would. */
    vec_each (path, &pattern.plain)
        if (!literal && !sorted_contain(&found.matches, *path))
            add_match(x, setting, *path);
    if (literal || (!found.matches.count && !pattern.plain.count && !x->paths.count))
        vec_push(x->pool, &x->paths, setting->text);
    return 0;
}

/* In "x# note" the # starts no comment, as "C# projects" is a valid name. A deny or protect takes
 * both readings, since a command could create the longer name. A grant is refused instead. */
static int add_without_note(struct expander *x, const struct setting *setting, bool covers)
{
    const char *mark = setting->literal ? NULL : strpbrk(setting->raw, "#;");
    while (mark && (mark == setting->raw || !strchr(" \t", mark[1])))
        mark = strpbrk(mark + 1, "#;");
    if (!mark)
        return 0;
    struct setting cut = *setting;
    struct expander probe = *x;
    bool found_any;
    cut.raw = pool_strndup(x->pool, setting->raw, (size_t)(mark - setting->raw));
    probe.paths = (strings){0};
    if (setting_resolve(x->pool, &cut, &x->policy->variables, x->err) < 0 ||
        add_setting(&probe, &cut, covers, &found_any) < 0)
        return -1;
    if (found_any && !covers)
        return fail(x->err, "%s: %s does not exist; put a space before a comment's %c",
                    origin_text(x->pool, &setting->origin), setting->text, *mark);
    vec_each (path, &probe.paths)
        if (found_any)
            vec_push(x->pool, &x->paths, *path);
    return 0;
}

int setting_matches(struct pool *pool, const struct policy *policy, const struct setting *setting,
                    bool covers, struct matches *known, strings *out, struct error *err)
{
    struct expander x = {pool, policy, known, .err = err};
    bool found_any = true;
    if (!setting->pattern && !strpbrk(setting->raw, "#;"))
        vec_push(pool, &x.paths, setting->text);
    else if (add_setting(&x, setting, covers, &found_any) < 0)
        return -1;
    if ((covers || !found_any) && add_without_note(&x, setting, covers) < 0)
        return -1;
    *out = x.paths;
    return 0;
}
