/* [excerpt NAME]: cuts a scrubbed file down to the members that a policy chooses. Agents keep the
 * user's settings and answers in one file with their account and their other projects. */
#include "scrub/excerpt.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <sys/param.h>

#include "base/json.h"
#include "base/path.h"
#include "keys/credential.h"
#include "scrub/scrubber.h"

enum {
    SHORTEST_KEY_END = 16
};

struct excerpt {
    struct planner *p;
    const char *name;
    VEC(strings) keep, by_folder; /* dotted names, split */
};

/* A linked worktree goes by its main repository. */
static bool is_own_folder(const struct planner *p, const char *folder)
{
    const char *workspace = p->facts->workspace.path;
    return folder && *folder == '/' &&
           (path_below(folder, workspace) || path_below(workspace, folder) ||
            path_below(p->facts->git.main, folder));
}

/* For the whole or the end of a key, the same part of its placeholder. Otherwise NULL. */
static const char *placeholder_for(const struct planner *p, const char *text)
{
    vec_each (c, &lending_of(p->plan)->credentials) {
        if (!c->value || !text || !has_suffix(c->value, text))
            continue;
        size_t length = strlen(c->placeholder);
        if (same(c->value, text))
            return c->placeholder;
        if (strlen(text) >= SHORTEST_KEY_END)
            return c->placeholder + length - MIN(length, strlen(text));
    }
    return NULL;
}

static json_t *member_at(struct pool *pool, json_t *value, const char *dotted)
{
    strings names = text_split(pool, dotted, '.');
    vec_each (name, &names)
        value = json_object_get(value, *name);
    return value;
}

static void drop_other_folders(const struct planner *p, json_t *list)
{
    for (size_t i = json_array_size(list); i-- > 0;)
        if (!is_own_folder(p, json_string_value(json_array_get(list, i))))
            json_array_remove(list, i);
}

/* What the user has answered about a key holds for its placeholder. */
static void drop_other_keys(const struct planner *p, json_t *list)
{
    for (size_t i = json_array_size(list); i-- > 0;) {
        const char *stand_in = placeholder_for(p, json_string_value(json_array_get(list, i)));
        if (stand_in)
            json_array_set_new(list, i, json_text(stand_in));
        else
            json_array_remove(list, i);
    }
}

/* Whether the names that lead to a place match the patterns, as far as both go. */
static bool leads_along(const struct place *place, const strings *patterns, bool literally)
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

static bool is_wanted(const struct scrubber *s, const struct place *place)
{
    const struct excerpt *x = s->context;
    for (const struct place *at = place; at->depth; at = at->outer)
        vec_each (names, &x->by_folder)
            if (at->depth == names->count + 1 && leads_along(at, names, true) &&
                !is_own_folder(x->p, at->name))
                return false;
    vec_each (patterns, &x->keep)
        if (leads_along(place, patterns, false) &&
            (place->depth >= patterns->count || *s->at == '{'))
            return true;
    return !x->keep.count;
}

/* Only the members that stay become a tree, in which their lists are cut. The names are sorted, so
 * that the text changes only when a chosen member does. */
static const char *cut_lists(const struct excerpt *x, buffer *text)
{
    struct planner *p = x->p;
    json_auto_t *kept = json_loads(text->count ? text->items : "{}", JSON_ALLOW_NUL, NULL);
    if (!json_is_object(kept))
        return "it is not a JSON object";
    setting_each (list, p->policy, KEY_EXCERPT_BY_FOLDER)
        if (same(list->group, x->name))
            drop_other_folders(p, member_at(p->pool, kept, list->text));
    setting_each (list, p->policy, KEY_EXCERPT_BY_KEY)
        if (same(list->group, x->name))
            drop_other_keys(p, member_at(p->pool, kept, list->text));
    char *cut = allocated(json_dumps(kept, JSON_INDENT(2) | JSON_SORT_KEYS));
    explicit_bzero(text->items, text->count);
    text->count = 0;
    buffer_add(p->pool, text, cut, strlen(cut));
    free(cut);
    return NULL;
}

static const char *cut(struct planner *p, const char *name, bool is_toml, buffer *file)
{
    struct excerpt x = {p, name};
    setting_each (keep, p->policy, KEY_EXCERPT_KEEP)
        if (same(keep->group, name) && keep->text[strspn(keep->text, ".")])
            vec_push(p->pool, &x.keep, text_split(p->pool, keep->text, '.'));
    setting_each (list, p->policy, KEY_EXCERPT_BY_FOLDER)
        if (same(list->group, name))
            vec_push(p->pool, &x.by_folder, text_split(p->pool, list->text, '.'));
    struct scrubber s = {p->pool, .is_wanted = is_wanted, .context = &x};
    scrub_put(&s, "");
    const char *problem =
        is_toml && (x.keep.count || policy_find(p->policy, KEY_EXCERPT_BY_KEY, name, LAYER_FLAG))
            ? "in TOML, an [excerpt] can choose only by folder"
            : scrub_read(&s, is_toml ? scrub_toml : scrub_json, file);
    if (file->count)
        explicit_bzero(file->items, file->count);
    *file = s.out;
    return problem || is_toml ? problem : cut_lists(&x, file);
}

const char *excerpt_apply(struct planner *p, const char *path, buffer *file)
{
    const char *problem = NULL;
    setting_each (named, p->policy, KEY_EXCERPT_FILE)
        if (!problem && same(path_real(p->pool, named->text), path))
            problem = cut(p, named->group, has_suffix(named->text, ".toml"), file);
    return problem;
}
