/* The forms of the values that describe a tool. */
#include "tools/tools.h"

#include <fnmatch.h>

#include "base/path.h"
#include "base/text.h"
#include "policy/values.h"

static int parse_prepend(struct pool *pool, struct setting *setting, struct error *err)
{
    const char *arrow = strstr(setting->text, " -> ");
    if (!arrow || *setting->text != '/' || !strchr(arrow, '='))
        return fail(err, "write FILE -> KEY = VALUE, with an absolute path");
    return 0;
}

static int parse_link(struct pool *pool, struct setting *setting, struct error *err)
{
    const char *text = setting->text, *arrow = strstr(text, " -> ");
    if (!arrow || *text != '/' || arrow[4] != '/' || strstr(text, "/../"))
        return fail(err, "write PLACE -> TARGET, with absolute paths and no ..; start the target "
                         "with ${home} in place of ~");
    setting->text = pool_printf(pool, "%s -> %s",
                                path_clean(pool, pool_strndup(pool, text, (size_t)(arrow - text))),
                                path_clean(pool, arrow + 4));
    return 0;
}

static int parse_condition(struct pool *pool, struct setting *setting, struct error *err)
{
    const char *rest = setting->text + strspn(setting->text, VARIABLE_BYTES ".");
    if (rest == setting->text || (*rest && !after_prefix(rest, "=/") &&
                                  !after_prefix(rest, "=./") && !after_prefix(rest, "=-")))
        return fail(err, "write MEMBER=FILE, MEMBER=--OPTION or the name of a variable");
    return 0;
}

static int parse_naming_file(struct pool *pool, struct setting *setting, struct error *err)
{
    if (!strchr("*/-", *setting->text) && !after_prefix(setting->text, "./"))
        return fail(err,
                    "write a pattern that starts with *, an absolute path, ./FILE or --OPTION");
    return 0;
}

/* The text keeps its keyword, with one space after each word. */
static int parse_scrubbing(struct pool *pool, struct setting *setting, struct error *err)
{
    strings words = text_split(pool, setting->text, ' ');
    setting->text = words.count ? words.items[0] : "";
    if (parse_keyword(pool, setting, err) < 0)
        return -1;
    setting->text = text_join(pool, &words, " ");
    if (setting->key == KEY_NAMES_FORMAT && (words.count != 2 || !strchr("*/", *words.items[1])))
        return fail(err, "write the format, and then one pattern that starts with * or /");
    if (setting->key == KEY_NAMES_KIND &&
        (words.count < 2 || !made_of(strchr(setting->text, ' '), VARIABLE_BYTES "/ ")))
        return fail(err, "write the kind, and then words of letters, digits and /");
    return 0;
}

static int parse_secret(struct pool *pool, struct setting *setting, struct error *err)
{
    return strchr(setting->text, '/') ? parse_path(pool, setting, err) : 0;
}

static int parse_option(struct pool *pool, struct setting *setting, struct error *err)
{
    return *setting->text == '-' ? 0 : fail(err, "write the option's names, as in -d --dir DIR");
}

int tools_parse(struct pool *pool, struct setting *setting, struct error *err)
{
    static value_parser *const parsers[KEY_COUNT] = {
        [KEY_LINK] = parse_link,
        [KEY_PREPEND] = parse_prepend,
        [KEY_NAMES_FILE] = parse_naming_file,
        [KEY_NAMES_FORMAT] = parse_scrubbing,
        [KEY_NAMES_KIND] = parse_scrubbing,
        [KEY_SECRET_PLACE] = parse_secret,
        [KEY_OPTIONS_WRITE... KEY_OPTIONS_VALUE] = parse_option,
        [KEY_NESTING_IF] = parse_condition,
    };
    return parsers[setting->key] ? parsers[setting->key](pool, setting, err) : 0;
}

bool group_matches(const struct planner *p, enum key key, const char *group, const char *text)
{
    setting_each (line, p->policy, key)
        if (same(line->group, group) && fnmatch(line->text, text, 0) == 0)
            return true;
    return false;
}
