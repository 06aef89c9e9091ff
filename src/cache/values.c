/* The forms of the values in [cache]. */
#include "cache/cache.h"

#include "base/path.h"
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

static int parse_alias(struct pool *pool, struct setting *setting, struct error *err)
{
    const char *text = setting->text;
    size_t length = variable_length(text);
    if (!length || text[length] != '=' || text[length + 1] != '/')
        return fail(err, "write NAME=PATH, with an absolute path");
    setting->text =
        pool_printf(pool, "%.*s=%s", (int)length, text, path_clean(pool, text + length + 1));
    return 0;
}

int cache_parse(struct pool *pool, struct setting *setting, struct error *err)
{
    static value_parser *const parsers[KEY_COUNT] = {
        [KEY_CACHE_ENV] = parse_cache_variable,
        [KEY_CACHE_ALIAS] = parse_alias,
        [KEY_CACHE_PATH] = parse_subfolder,
        [KEY_CACHE_TEMP] = parse_subfolder,
    };
    return parsers[setting->key] ? parsers[setting->key](pool, setting, err) : 0;
}
