/* [excerpt NAME]: cuts a scrubbed file down to the members that a policy chooses. Agents keep the
 * user's settings and answers in one file with their account and their other projects. */
#include "scrub/excerpt.h"

#include <fnmatch.h>
#include <sys/param.h>

#include "base/path.h"
#include "keys/credential.h"
#include "scrub/scrubber.h"

enum {
    SHORTEST_KEY_END = 16
};

typedef VEC(strings) dotted_names; /* each name is split at its dots */

struct excerpt {
    struct planner *p;
    dotted_names keep, by_folder, by_key;
};

/* Whether the folder lies in or above the workspace, or above a worktree's main repository. */
static bool is_own_folder(const struct planner *p, const char *folder)
{
    const char *workspace = p->facts->workspace.path;
    return *folder == '/' && (path_below(folder, workspace) || path_below(workspace, folder) ||
                              path_below(p->facts->git.main, folder));
}

/* If the text is a lent key or its end, returns the same part of its placeholder; else NULL. */
static const char *placeholder_for(const struct planner *p, const char *text)
{
    vec_each (c, &lending_of(p->plan)->credentials) {
        if (!c->value || !has_suffix(c->value, text))
            continue;
        size_t length = strlen(c->placeholder);
        if (same(c->value, text))
            return c->placeholder;
        if (strlen(text) >= SHORTEST_KEY_END)
            return c->placeholder + length - MIN(length, strlen(text));
    }
    return NULL;
}

/* Whether the names that lead to a place match the patterns, as far as both go. */
static bool matches_so_far(const struct place *place, const strings *patterns, bool literally)
{
    for (; place->depth; place = place->outer) {
        const char *pattern =
            place->depth <= patterns->count ? patterns->items[place->depth - 1] : NULL;
        if (pattern &&
            (literally ? !same(pattern, place->name) : fnmatch(pattern, place->name, 0) != 0))
            return false;
    }
    return true;
}

static bool is_named(const struct place *place, const dotted_names *list)
{
    vec_each (names, list)
        if (place->depth == names->count && matches_so_far(place, names, true))
            return true;
    return false;
}

static bool choose_entry(const struct scrubber *s, const struct place *place)
{
    const struct excerpt *x = s->context;
    for (const struct place *at = place; at->depth; at = at->outer)
        if ((is_named(at->outer, &x->by_folder) && !is_own_folder(x->p, at->name)) ||
            is_named(at->outer, &x->by_key))
            return false;
    vec_each (patterns, &x->keep)
        if (matches_so_far(place, patterns, false) &&
            (place->depth >= patterns->count || *s->at == '{'))
            return true;
    return !x->keep.count;
}

/* What the user has answered about a key holds for its placeholder. */
static const char *choose_value(const struct scrubber *s, const struct place *place,
                                const char *value)
{
    const struct excerpt *x = s->context;
    if (place->previous && is_named(place, &x->by_folder))
        return is_own_folder(x->p, value) ? value : NULL;
    return place->previous && is_named(place, &x->by_key) ? placeholder_for(x->p, value) : value;
}

static dotted_names names_of(struct planner *p, enum key key, const char *group)
{
    dotted_names names = {0};
    setting_each (setting, p->policy, key)
        if (same(setting->group, group) &&
            (key != KEY_EXCERPT_KEEP || setting->text[strspn(setting->text, ".")]))
            vec_push(p->pool, &names, text_split(p->pool, setting->text, '.'));
    return names;
}

static const char *cut_to_excerpt(struct planner *p, const char *name, bool is_toml, buffer *file)
{
    AUTO_POOL struct pool scratch = {0};
    struct excerpt x = {p, names_of(p, KEY_EXCERPT_KEEP, name),
                        names_of(p, KEY_EXCERPT_BY_FOLDER, name),
                        names_of(p, KEY_EXCERPT_BY_KEY, name)};
    struct scrubber s = {&scratch, .choose_entry = choose_entry, .choose_value = choose_value,
                         .context = &x};
    const char *problem = is_toml && (x.keep.count || x.by_key.count)
                              ? "in TOML, an [excerpt] can choose only by folder"
                              : scrub_read(&s, is_toml ? scrub_toml : scrub_json, file);
    const char *text = s.out.count || is_toml ? buffer_text(&s.out) : "{}\n";
    explicit_bzero(file->items, file->count);
    file->count = 0;
    buffer_add(p->pool, file, text, strlen(text));
    return problem                   ? pool_strdup(p->pool, problem)
           : is_toml || *text == '{' ? NULL
                                     : "it is not a JSON object";
}

const char *excerpt_apply(struct planner *p, const char *path, buffer *file)
{
    const char *problem = NULL;
    setting_each (named, p->policy, KEY_EXCERPT_FILE)
        if (!problem && same(path_real(p->pool, named->text), path))
            problem = cut_to_excerpt(p, named->group, has_suffix(named->text, ".toml"), file);
    return problem;
}
