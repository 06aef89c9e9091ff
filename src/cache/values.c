/* The forms of the values in [cache]. */
#include "cache/cache.h"

#include "base/path.h"
#include "base/text.h"
#include "policy/values.h"

static int parse_subfolder(struct pool *pool, struct setting *setting, struct error *err)
{
    const char *folder = as_subfolder(pool, setting->text);
    if (!folder)
        return fail(err, "name a folder relative to the cache, without . or ..");
    setting->text = folder;
    return 0;
}

static int parse_cache_variable(struct pool *pool, struct setting *setting, struct error *err)
{
    const char *text = setting->text;
    size_t length = variable_length(text);
    const char *folder =
        length && text[length] == '=' ? as_subfolder(pool, text + length + 1) : NULL;
    if (!folder)
        return fail(err, "write NAME=SUBDIR, with a folder relative to the cache, without . or ..");
    setting->text = pool_printf(pool, "%.*s=%s", (int)length, text, folder);
    return 0;
}

/* NAME=PATH or SUBDIR=PATH. A built-in line is passed over if a variable made its path relative. */
static int parse_place(struct pool *pool, struct setting *setting, struct error *err)
{
    const char *name = assignment_name(pool, setting->text), *rest = setting->text + strlen(name);
    bool is_alias = setting->key == KEY_CACHE_ALIAS;
    if (is_alias ? !*name || name[variable_length(name)] : !(name = as_subfolder(pool, name)))
        rest = "";
    if (!after_prefix(rest, "=/") && setting->origin.layer != LAYER_BUILT_IN)
        return fail(err, "write %s=PATH, with an absolute path", is_alias ? "NAME" : "SUBDIR");
    setting->text = after_prefix(rest, "=/")
                        ? pool_printf(pool, "%s=%s", name, path_clean(pool, rest + 1))
                        : NULL;
    return 0;
}

int cache_parse(struct pool *pool, struct setting *setting, struct error *err)
{
    static value_parser *const parsers[KEY_COUNT] = {
        [KEY_CACHE_ENV] = parse_cache_variable, [KEY_CACHE_ALIAS] = parse_place,
        [KEY_CACHE_CONTENT] = parse_place,      [KEY_CACHE_WITHHOLD] = parse_subfolder,
        [KEY_CACHE_PATH] = parse_subfolder,     [KEY_CACHE_TEMP] = parse_subfolder,
    };
    return parsers[setting->key] ? parsers[setting->key](pool, setting, err) : 0;
}
