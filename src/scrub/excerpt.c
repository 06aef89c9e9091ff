/* [excerpt NAME]: cuts a scrubbed file down to the members that a policy chooses. Agents keep the
 * user's settings and answers in one file with their account and their other projects. */
#include "plan/planner.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <sys/param.h>

#include "base/json.h"
#include "base/path.h"
#include "base/text.h"

enum {
    SHORTEST_KEY_END = 16
};

struct excerpt {
    struct planner *p;
    const char *name;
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
    vec_each (c, &p->plan->network.credentials) {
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
    const char *name;
    json_t *value;
    void *next;
    json_object_foreach_safe(list, next, name, value) if (!is_own_folder(p, name))
        json_object_del(list, name);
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

/* It goes no deeper than the list of patterns is long. */
static void copy_matches(json_t *from, json_t *to, const char *const *patterns)
{
    const char *name;
    json_t *value;
    json_object_foreach (from, name, value) {
        if (!*patterns || fnmatch(*patterns, name, 0) != 0)
            continue;
        if (!patterns[1])
            json_object_set_new(to, name, json_deep_copy(value));
        else if (json_is_object(value) && !json_object_get(to, name))
            json_object_set_new(to, name, json_object());
        if (patterns[1])
            copy_matches(value, json_object_get(to, name), patterns + 1);
    }
}

/* The names are sorted, so that the text changes only when a chosen member does. */
static const char *cut_json(const struct excerpt *x, const char *text, buffer *out)
{
    struct planner *p = x->p;
    for (text += strspn(text, " \t\r\n"); after_prefix(text, "//"); text += strspn(text, " \t\r\n"))
        text += strcspn(text, "\n");
    json_auto_t *whole = json_loads(*text ? text : "{}", JSON_ALLOW_NUL, NULL), *kept = NULL;
    if (!json_is_object(whole))
        return "it is not a JSON object";
    setting_each (list, p->policy, KEY_EXCERPT_BY_FOLDER)
        if (same(list->group, x->name))
            drop_other_folders(p, member_at(p->pool, whole, list->text));
    setting_each (list, p->policy, KEY_EXCERPT_BY_KEY)
        if (same(list->group, x->name))
            drop_other_keys(p, member_at(p->pool, whole, list->text));
    setting_each (keep, p->policy, KEY_EXCERPT_KEEP) {
        strings patterns = text_split(p->pool, keep->text, '.');
        if (!same(keep->group, x->name) || !patterns.count)
            continue;
        kept = kept ? kept : allocated(json_object());
        copy_matches(whole, kept, patterns.items);
    }
    char *cut = allocated(json_dumps(kept ? kept : whole, JSON_INDENT(2) | JSON_SORT_KEYS));
    buffer_add(p->pool, out, cut, strlen(cut));
    free(cut);
    return NULL;
}

/* Whether a line is [TABLE."FOLDER"], for another project's folder. */
static bool opens_other_folder(const struct excerpt *x, const char *line)
{
    AUTO_POOL struct pool pool = {0};
    setting_each (table, x->p->policy, KEY_EXCERPT_BY_FOLDER) {
        const char *key = after_prefix(line, pool_printf(&pool, "[%s.", table->text));
        if (key && same(table->group, x->name) && (*key == '"' || *key == '\''))
            return !is_own_folder(
                x->p, pool_strndup(&pool, key + 1, strcspn(key + 1, *key == '"' ? "\"\n" : "'\n")));
    }
    return false;
}

static const char *cut_toml(const struct excerpt *x, const char *text, buffer *out)
{
    const struct policy *policy = x->p->policy;
    bool dropping = false;
    if (policy_find(policy, KEY_EXCERPT_KEEP, x->name, LAYER_FLAG) ||
        policy_find(policy, KEY_EXCERPT_BY_KEY, x->name, LAYER_FLAG))
        return "in TOML, an [excerpt] can choose only by folder";
    for (size_t length; *text; text += length) {
        const char *start = text + strspn(text, " \t");
        length = strcspn(text, "\n");
        length += text[length] ? 1 : 0;
        if (*start == '[')
            dropping = opens_other_folder(x, start);
        if (!dropping)
            buffer_add(x->p->pool, out, text, length);
    }
    return NULL;
}

const char *excerpt_apply(struct planner *p, const char *path, buffer *file)
{
    setting_each (named, p->policy, KEY_EXCERPT_FILE) {
        if (!same(path_real(p->pool, named->text), path))
            continue;
        const struct excerpt x = {p, named->group};
        const char *text = buffer_text(file);
        buffer cut = {0};
        if (strlen(text) != file->count)
            return "it is binary, or UTF-16";
        buffer_add(p->pool, &cut, "", 0);
        const char *problem = (has_suffix(named->text, ".toml") ? cut_toml : cut_json)(
            &x, after_prefix(text, "\ufeff") ? text + 3 : text, &cut);
        explicit_bzero(file->items, file->count);
        *file = cut;
        if (problem)
            return problem;
    }
    return NULL;
}
