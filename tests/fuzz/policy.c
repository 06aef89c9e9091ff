/* A policy file, and the argument of -o. */
#include "fuzz.h"
#include "policy/parse.h"

static void require_placed(const char *error, size_t lines)
{
    const char *place = after_prefix(error, "file:");
    char *rest;
    REQUIRE(place);
    unsigned long line = strtoul(place, &rest, 10);
    REQUIRE(line >= 1 && line <= lines && after_prefix(rest, ": "));
}

static strings split_lines(struct pool *pool, const char *text, size_t length)
{
    strings lines = {0};
    for (size_t at = 0; at <= length;) {
        const char *newline = memchr(text + at, '\n', length - at);
        size_t size = newline ? (size_t)(newline - text) - at : length - at;
        vec_push(pool, &lines, pool_strndup(pool, text + at, size));
        at += size + 1;
    }
    return lines;
}

/* A setting has a line of its own, which is no comment and holds its value. */
static void require_from_own_lines(const settings *all, const strings *lines)
{
    unsigned last = 0;
    vec_each (setting, all) {
        REQUIRE(setting->origin.line > last && setting->origin.line <= lines->count);
        last = setting->origin.line;
        const char *line = lines->items[last - 1], *first = line + strspn(line, " \t");
        REQUIRE(*first != ';' && *first != '#' && *first != '[');
        REQUIRE(*setting->raw && text_is_utf8(setting->raw));
        REQUIRE((key_table[setting->key].flags & KEY_ASSIGNS) || strstr(line, setting->raw));
    }
}

static struct policy_file parse(struct pool *pool, const char *text, size_t length)
{
    struct policy_file file = {.path = "file", .layer = LAYER_USER};
    policy_parse(pool, &file, text, length);
    return file;
}

/* A byte order mark, indentation and CRLF change nothing in a good file. */
static void require_same_when_retyped(struct pool *pool, const settings *all, const strings *lines)
{
    const char *text = pool_printf(pool, "\ufeff\t%s\r\n", text_join(pool, lines, " \r\n  "));
    struct policy_file again = parse(pool, text, strlen(text));
    REQUIRE(!again.errors.count && again.settings.count == all->count);
    for (size_t i = 0; i < all->count; i++) {
        REQUIRE(again.settings.items[i].key == all->items[i].key);
        REQUIRE(same(again.settings.items[i].raw, all->items[i].raw));
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
    AUTO_POOL struct pool pool = {0};
    const char *text = (const char *)bytes;
    strings lines = split_lines(&pool, text, length);
    struct policy_file file = parse(&pool, text, length);
    vec_each (error, &file.errors)
        require_placed(finding_text(&pool, error), lines.count);
    require_from_own_lines(&file.settings, &lines);
    REQUIRE(file.errors.count || !memchr(text, '\0', length));
    if (!file.errors.count && !memmem(text, length, "\ufeff", 3))
        require_same_when_retyped(&pool, &file.settings, &lines);

    struct setting option;
    struct error err;
    if (policy_parse_option(&pool, lines.items[0], &option, &err) == 0)
        REQUIRE(has_suffix(lines.items[0], option.raw));
    else
        REQUIRE(*err.text);
    return 0;
}
