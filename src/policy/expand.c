/* Expansion. A value with a wildcard is built twice, as text and as a glob, so that what a variable
 * brought in can be escaped in the second. */
#include "policy/expand.h"

#include <stddef.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/json.h"
#include "base/path.h"
#include "base/resolve.h"
#include "base/text.h"
#include "policy/pattern.h"

/* These stand in for a run while a value is only checked. */
static const struct caller anyone = {.home = "/home", .user = "user"};
static const struct variables samples = {&anyone, "repo", "agent", "/data", "/workspace", "/cache"};

struct expansion {
    struct pool *pool;
    const struct variables *variables;
    const char *home;
    enum stage stage;
    unsigned uses;
    buffer text;
    bool escapes; /* the glob is being built, not the text */
    bool globs;   /* the typed part has a wildcard */
    bool unknown; /* a check met ${env:NAME}, or ${inside:NAME} is not set */
};

static void add_typed(struct expansion *x, const char *bytes, size_t length)
{
    buffer_add(x->pool, &x->text, bytes, length);
    x->globs |= strcspn(bytes, "*?[\\{") < length;
}

static void add_substituted(struct expansion *x, const char *value)
{
    for (size_t plain; *value; value += plain) {
        if (x->escapes && strchr(PATTERN_BYTES, *value))
            buffer_add(x->pool, &x->text, "\\", 1);
        plain = x->escapes ? 1 + strcspn(value + 1, PATTERN_BYTES) : strlen(value);
        buffer_add(x->pool, &x->text, value, plain);
    }
}

static const char *from_environment(struct expansion *x, const strings *environment, bool required,
                                    const char *name, struct error *err)
{
    const char *value = environment_get(environment, name);
    if (!*name || name[strspn(name, LETTERS DIGITS "_")]) {
        error_set(err, "'%s' is no variable's name; write ${env:NAME}", name);
        return NULL;
    }
    if (value && *value)
        return value;
    if (required) {
        error_set(err, "%s is %s in the environment; set it, or remove this line", name,
                  value ? "empty" : "not set");
        return NULL;
    }
    x->unknown = true;
    return "";
}

/* NAME:-DEFAULT, as in a shell. If the default is a path, so is the value, and a relative one is
 * taken from the current folder. An empty default leaves the line out. */
static const char *with_default(struct expansion *x, const char *name, const char *otherwise)
{
    const struct caller *caller = x->variables->caller;
    const char *value = environment_get(&caller->environment, name);
    bool in_home = after_prefix(otherwise, "~/") || same(otherwise, "~");
    x->uses |= in_home ? USES_HOME : 0;
    x->unknown |= (!value || !*value) && !*otherwise && x->stage >= STAGE_RULES;
    if (!value || !*value)
        return in_home ? pool_printf(x->pool, "%s%s", x->home, otherwise + 1) : otherwise;
    return in_home || *otherwise == '/' ? path_join(x->pool, caller->cwd ? caller->cwd : "/", value)
                                        : value;
}

static const char *from_policy(struct expansion *x, const char *name, struct error *err)
{
    const struct variables *v = x->variables;
    const struct {
        const char *name, *value;
        enum stage from;
        unsigned kind;
    } known[] = {
        {"home", x->home, STAGE_MATCH, USES_HOME},
        {"user", v->caller->user, STAGE_MATCH},
        {"repo", v->repo, STAGE_DATA_ROOT, USES_RUN},
        {"agent", v->agent, STAGE_DATA_ROOT, USES_RUN},
        {"data_root", v->data_root, STAGE_PLACES, USES_DATA_ROOT},
        {"workspace", v->workspace, STAGE_RULES, USES_RUN},
        {"cache", v->cache, STAGE_RULES, USES_RUN},
    };
    array_each (variable, known) {
        if (strcasecmp(name, variable->name) != 0)
            continue;
        x->uses |= variable->kind;
        if (x->stage >= variable->from)
            return variable->value;
        error_set(err, "${%s} is worked out after this key, so it cannot be used here", name);
        return NULL;
    }
    strings names = {0};
    array_each (variable, known)
        vec_push(x->pool, &names, variable->name);
    const char *nearest = text_nearest(name, &names);
    if (nearest)
        error_set(err, "unknown variable ${%s}; did you mean ${%s}?", name, nearest);
    else
        error_set(err, "unknown variable ${%s}; for the environment's, write ${env:%s}", name,
                  name);
    return NULL;
}

/* ${nesting_granted} and ${nesting_refused} give "yes" if true, and else leave their line out. */
static const char *from_nesting(struct expansion *x, const char *name, struct error *err)
{
    bool granted = same(name, "nesting_granted");
    if (!granted && !same(name, "nesting_refused"))
        return from_policy(x, name, err);
    x->unknown |= !(granted ? x->variables->nesting_granted : x->variables->nesting_refused);
    return "yes";
}

/* ${prefix:PROGRAM} is the folder above the bin that really holds a program on the caller's PATH;
 * if none does, the line is left out. The workspace is skipped, since a run can write there. */
static const char *prefix_of(struct expansion *x, const char *program)
{
    strings folders = caller_search_path(x->pool, x->variables->caller);
    x->uses |= USES_ENV;
    vec_each (folder, &folders) {
        const char *file = path_join(x->pool, *folder, program);
        if (!path_below(file, x->variables->workspace) && access(file, X_OK) == 0)
            return path_parent(x->pool, path_parent(x->pool, path_real(x->pool, file)));
    }
    x->unknown = true;
    return "";
}

/* ${option:NAMES} is the command's value for one of these options. None leaves the line out. */
static const char *option_value(struct expansion *x, const char *names)
{
    const strings options = text_split(x->pool, names, ' '), *words = &x->variables->command;
    const char *value = "";
    x->uses |= USES_ENV;
    for (size_t i = 1; i < words->count && !same(words->items[i], "--"); i++)
        vec_each (option, &options) {
            const char *rest = after_prefix(words->items[i], *option);
            if (rest && (*rest == '=' || (*rest && (*option)[1] != '-')))
                value = rest + (*rest == '=');
            else if (rest && !*rest && i + 1 < words->count)
                value = words->items[i + 1];
        }
    x->unknown |= !*value || value[strspn(value, LETTERS DIGITS "_-.")];
    return value;
}

static const char *look_up(struct expansion *x, const char *name, struct error *err)
{
    const struct variables *v = x->variables;
    if (strncasecmp(name, "env:", 4) == 0) {
        size_t length = strspn(name + 4, LETTERS DIGITS "_");
        const char *otherwise = after_prefix(name + 4 + length, ":-");
        x->uses |= USES_ENV;
        if (length && otherwise)
            return with_default(x, pool_strndup(x->pool, name + 4, length), otherwise);
        return from_environment(x, &v->caller->environment, v->caller != &anyone, name + 4, err);
    }
    if (x->stage >= STAGE_RULES && after_prefix(name, "prefix:"))
        return prefix_of(x, name + strlen("prefix:"));
    if (x->stage >= STAGE_RULES && after_prefix(name, "option:"))
        return option_value(x, name + strlen("option:"));
    if (x->stage == STAGE_FILES && after_prefix(name, "nesting_"))
        return from_nesting(x, name, err);
    if (strncasecmp(name, "inside:", 7) != 0)
        return from_policy(x, name, err);
    if (x->stage == STAGE_FILES)
        return from_environment(x, &v->inside, false, name + 7, err);
    error_set(err, "${inside:NAME} works only in [file PATH]; for the caller's, write ${env:NAME}");
    return NULL;
}

/* A quoted string, which suits TOML too. */
static const char *as_json(struct pool *pool, const char *value)
{
    json_auto_t *string = json_text(value);
    char *text = allocated(json_dumps(string, JSON_ENCODE_ANY));
    const char *copy = pool_strdup(pool, text);
    free(text);
    return copy;
}

static const char *as_shell_word(struct pool *pool, const char *value)
{
    buffer word = {0};
    for (; *value; value++)
        buffer_add(pool, &word, *value == '\'' ? "'\\''" : value, *value == '\'' ? 4 : 1);
    return pool_printf(pool, "'%s'", buffer_text(&word));
}

static const char *as_nothing(struct pool *pool, const char *value)
{
    return "";
}

static int add_variable(struct expansion *x, const char *name, struct error *err)
{
    static const struct form {
        const char *prefix;
        const char *(*apply)(struct pool *pool, const char *value);
    } forms[] = {{"json:", as_json}, {"shell:", as_shell_word}, {"if:", as_nothing}};
    const struct form *chosen = NULL;
    array_each (form, forms)
        if (strncasecmp(name, form->prefix, strlen(form->prefix)) == 0)
            chosen = form;
    const char *value = look_up(x, name + (chosen ? strlen(chosen->prefix) : 0), err);
    if (!value)
        return -1;
    add_substituted(x, chosen ? chosen->apply(x->pool, value) : value);
    return 0;
}

static int expand(struct expansion *x, const char *raw, unsigned flags, struct error *err)
{
    size_t name = flags & KEY_ASSIGNS ? strspn(raw, LETTERS DIGITS "_.") : 0;
    if ((flags & KEY_ASSIGNS) && raw[name] == '=') {
        add_typed(x, raw, name + 1);
        raw += name + 1;
    }
    if (!(flags & KEY_VERBATIM) && raw[0] == '~' && (!raw[1] || raw[1] == '/')) {
        add_substituted(x, x->home);
        x->uses |= USES_HOME;
        raw++;
    }
    for (const char *dollar; (dollar = strchr(raw, '$'));) {
        add_typed(x, raw, (size_t)(dollar - raw));
        const char *end = dollar[1] == '{' ? strchr(dollar, '}') : NULL;
        if (dollar[1] == '$')
            add_typed(x, "$", 1);
        else if (!end)
            return fail(err, "a $ starts no variable; write ${NAME}, or $$ for a dollar");
        else if (add_variable(x, pool_strndup(x->pool, dollar + 2, (size_t)(end - dollar - 2)),
                              err))
            return -1;
        raw = end ? end + 1 : dollar + 2;
    }
    add_typed(x, raw, strlen(raw));
    return 0;
}

/* Expands the value again, as a glob. A built-in pattern is valid, and needs no check. */
static int expand_glob(struct pool *pool, struct expansion *x, struct setting *setting,
                       struct error *err)
{
    x->escapes = true;
    x->text.count = 0;
    if (expand(x, setting->raw + setting->optional, key_table[setting->key].flags, err) < 0)
        return -1;
    setting->pattern = pool_strdup(pool, x->text.items);
    return setting->origin.layer == LAYER_BUILT_IN
               ? 0
               : pattern_parse(x->pool, setting->pattern, &(struct pattern){0}, err);
}

static int resolve(struct pool *pool, struct setting *setting, const struct variables *variables,
                   struct error *err)
{
    const struct key_info *key = &key_table[setting->key];
    const char *raw = setting->raw;
    setting->optional = !setting->literal && (key->flags & KEY_OPTIONAL) && *raw == '-';
    setting->text = raw += setting->optional ? 1 : 0;
    setting->pattern = NULL;
    if (!*raw)
        return fail(err, "the value is empty; give one, or remove the line");
    if (!setting->literal && strpbrk(raw, key->flags & KEY_GLOBS ? "~$*?[\\{" : "~$")) {
        AUTO_POOL struct pool scratch = {0};
        const struct caller *caller = variables->caller;
        char room[256];
        struct expansion x = {&scratch, variables,
                              setting->account_home ? caller->passwd_home : caller->home,
                              key->stage, .text = {room, 0, sizeof(room) - 1}};
        if (expand(&x, raw, key->flags, err) < 0)
            return -1;
        setting->text = x.unknown ? NULL : pool_strdup(pool, x.text.items);
        if (x.unknown)
            return 0;
        if (!*setting->text && key->stage != STAGE_FILES)
            return fail(err, "the value expands to nothing; give one, or remove the line");
        if (x.globs && (key->flags & KEY_GLOBS) && expand_glob(pool, &x, setting, err) < 0)
            return -1;
    }
    return key->parse(pool, setting, err);
}

int setting_evaluate(struct pool *pool, struct setting *setting, const struct variables *variables,
                     struct error *err)
{
    if (resolve(pool, setting, variables, err) == 0)
        return 0;
    const struct key_info *key = &key_table[setting->key];
    if ((key->flags & KEY_SECRET) || !*setting->raw)
        return fail_within(err, "%s: ", key->name);
    return fail_within(err, "%s = %.200s: ", key->name, setting->raw);
}

int setting_resolve(struct pool *pool, struct setting *setting, const struct variables *variables,
                    struct error *err)
{
    if (setting_evaluate(pool, setting, variables, err) == 0)
        return 0;
    return fail_within(err, "%s: ", origin_text(pool, &setting->origin));
}

bool setting_uses(const struct setting *setting, unsigned kinds)
{
    const struct key_info *key = &key_table[setting->key];
    AUTO_POOL struct pool scratch = {0};
    struct expansion x = {&scratch, &samples, anyone.home, key->stage};
    struct error ignored;
    bool optional = (key->flags & KEY_OPTIONAL) && *setting->raw == '-';
    if (!setting->literal)
        (void)expand(&x, setting->raw + optional, key->flags, &ignored);
    return x.uses & kinds;
}

int setting_check_value(const struct setting *setting, struct error *err)
{
    AUTO_POOL struct pool scratch = {0};
    struct setting copy = *setting;
    return setting_evaluate(&scratch, &copy, &samples, err);
}

int setting_check(const struct setting *setting, struct error *err)
{
    AUTO_POOL struct pool scratch = {0};
    struct setting copy = *setting;
    return setting_resolve(&scratch, &copy, &samples, err);
}
