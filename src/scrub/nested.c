/* Reads JSON, with or without comments, TOML, and YAML's values in brackets. It keeps the spelling
 * and layout of what stays. It allocates nothing for an entry that it passes over, so an excerpt
 * can be cut from a large file. */
#include <stdlib.h>

#include "base/json.h"
#include "scrub/scrubber.h"

#define NOT_CLOSED "a quote, a bracket or a comment is not closed"
#define BARE_END ",]}#\n\"[{/"

enum {
    BRACKET_LIMIT = 1024
};

/* Skips white space and comments. Returns the last line's white space, for put_space(). */
static const char *skip_space(struct scrubber *s)
{
    const char *space = "";
    for (;;) {
        size_t length = strspn(s->at, SPACE);
        const char *line = memrchr(s->at, '\n', length), *end;
        s->at += length;
        if (length)
            space = line ? line : " ";
        if (*s->at == '#' || after_prefix(s->at, "//"))
            s->at += strcspn(s->at, "\n");
        else if (after_prefix(s->at, "/*") && (end = strstr(s->at + 2, "*/")))
            s->at = end + 2;
        else
            return space;
    }
}

static void put_space(struct scrubber *s, const char *space)
{
    scrub_write(s, space, *space ? 1 + strspn(space + 1, BLANK) : 0);
}

static void give_up_here(struct scrubber *s)
{
    scrub_give_up(s, *s->at ? NOT_UNDERSTOOD : NOT_CLOSED);
}

/* Skips a quoted string, and returns the width of its quotes: 1 or 3. */
static size_t skip_string(struct scrubber *s)
{
    const char quote = *s->at, *start = s->at;
    size_t width = start[1] == quote && start[2] == quote ? 3 : 1;
    const char *end = start + width;
    while (*end && (*end != quote || strncmp(end, start, width) != 0 || end[width] == quote))
        end += (*end == '\\' && quote == '"' && end[1]) || (*end == quote && width == 1) ? 2 : 1;
    s->at = *end ? end + width : end;
    if (!*end)
        scrub_give_up(s, NOT_CLOSED);
    return width;
}

const char *scrub_read_string(struct scrubber *s, struct pool *pool)
{
    const char quote = *s->at, *start = s->at;
    size_t width = skip_string(s), length = (size_t)(s->at - start);
    if (length > SCRUB_LIMIT)
        scrub_give_up(s, "a string is larger than 1 MiB");
    if (s->problem)
        return "";
    const char *raw = pool_strndup(pool, start + width, length - 2 * width);
    if (quote == '\'' || !strchr(raw, '\\'))
        return raw;

    /* An escape could hide a name or a login, so Jansson reads them, given JSON's own form. */
    buffer text = {0};
    for (const char *c = raw; *c; c++) {
        const char *escape = *c == '\n' ? "\\n" : *c == '\t' ? "\\t" : *c == '"' ? "\\\"" : NULL;
        if (*c == '\\' && c[1] == '\n')
            c += strspn(c + 1, SPACE);
        else if (*c == '\\' && c[1])
            buffer_add(pool, &text, c++, 2);
        else
            buffer_add(pool, &text, escape ? escape : c, escape ? 2 : 1);
    }
    json_auto_t *string =
        json_loads(pool_printf(pool, "\"%s\"", buffer_text(&text)),
                   JSON_DECODE_ANY | (s->choose_entry ? JSON_ALLOW_NUL : 0), NULL);
    if (!string)
        scrub_give_up(s, "a string has an escape that is not understood");
    return string ? pool_strdup(pool, json_string_value(string)) : "";
}

void scrub_put_scalar(struct scrubber *s, const char *raw, const char *value, const char *left)
{
    if (left && same(left, value)) {
        scrub_put(s, raw);
        return;
    }
    json_auto_t *string = json_text(left ? left : "");
    char *text = allocated(json_dumps(string, JSON_ENCODE_ANY));
    scrub_put(s, text);
    free(text);
}

/* A YAML anchor shares a secret with a name that may look harmless, so the file is given up. */
const char *scrub_judge_scalar(struct scrubber *s, const struct place *place, const char *raw,
                               const char *value)
{
    const char *left = scrub_value(s, place, value);
    if ((*raw == '*' || *raw == '&') && (!left || place->inner_guard))
        scrub_give_up(s, "a secret is shared through an anchor");
    return left;
}

/* A value without quotes ends at a comment, but the slashes of a URL start none. */
static size_t bare_length(const char *text)
{
    size_t length = strcspn(text, BARE_END);
    while (text[length] == '/' &&
           (!strchr("/*", text[length + 1]) || (length && text[length - 1] == ':'))) {
        length += strspn(text + length, "/");
        length += strcspn(text + length, BARE_END);
    }
    while (length && strchr(BLANK, text[length - 1]))
        length--;
    return length;
}

/* An item or a member that goes is left empty if its list or table would break without it. */
static bool copy_scalar(struct scrubber *s, struct place *place)
{
    const char *start = s->at, *value = NULL;
    if (!scrub_at_quote(s))
        s->at += bare_length(start);
    else if (s->muted)
        skip_string(s);
    else
        value = scrub_read_string(s, s->pool);
    if (s->at == start)
        give_up_here(s);
    if (s->muted)
        return true;
    const char *raw = pool_strndup(s->pool, start, (size_t)(s->at - start));
    value = value ? value : raw;
    const char *left = scrub_judge_scalar(s, place, raw, value);
    bool is_needed = place->previous || (place->traits & NAME_NEEDED);
    if (!left && (!is_needed || s->choose_value || permission_at(place)))
        return false;
    scrub_put_scalar(s, raw, value, left);
    place->previous = place->previous ? value : NULL;
    return true;
}

/* Copies a key, which TOML may give in dotted parts. */
static struct place *copy_key(struct scrubber *s, struct pool *pool, struct place *place)
{
    const char *start = s->at;
    for (bool more = true; more && !s->problem; s->at += more) {
        const char *part = s->at += strspn(s->at, BLANK), *name = NULL;
        if (!scrub_at_quote(s))
            s->at += strspn(s->at, WORD "$@");
        else if (s->muted)
            skip_string(s);
        else
            name = scrub_read_string(s, pool);
        if (s->at == part)
            give_up_here(s);
        if (!s->muted)
            place = place_within(s, pool, place,
                                 name ? name : pool_strndup(pool, part, (size_t)(s->at - part)));
        s->at += strspn(s->at, BLANK);
        more = *s->at == '.';
    }
    scrub_write(s, start, (size_t)(s->at - start));
    return place;
}

static void skip_value(struct scrubber *s, struct place *place)
{
    s->muted = true;
    scrub_nested(s, place);
    s->muted = false;
}

/* This function and copy_item() return false if the caller must take back what they wrote. */
static bool copy_member(struct scrubber *s, struct place *table)
{
    AUTO_POOL struct pool names = {0};
    struct place *place = copy_key(s, &names, table);
    skip_space(s);
    if (*s->at != ':' && *s->at != '=')
        scrub_give_up(s, NOT_UNDERSTOOD);
    if (s->problem)
        return false;
    scrub_copy(s, 1);
    put_space(s, skip_space(s));
    if (s->muted || scrub_entry(s, place))
        return scrub_nested(s, place);
    skip_value(s, place);
    return false;
}

/* Permission rules may be tables. One that lost a member would match more than it did. */
static bool copy_item(struct scrubber *s, struct place *list)
{
    if (*s->at != '{' || s->muted || list->permission || !(list->traits & NAME_RULE_TABLES))
        return scrub_nested(s, list);
    struct place rule = *list;
    const char *start = s->at;
    size_t removed = s->removed.count;
    skip_value(s, list);
    rule.permission = memmem(start, (size_t)(s->at - start), "\"allow\"", strlen("\"allow\""))
                          ? RULE_ALLOWS
                          : RULE_RESTRICTS;
    s->at = start;
    return scrub_nested(s, &rule) && s->removed.count == removed;
}

bool scrub_nested(struct scrubber *s, struct place *outer)
{
    if (*s->at != '{' && *s->at != '[')
        return copy_scalar(s, outer);
    const char close = *s->at == '{' ? '}' : ']';
    const char *space, *comma = "";
    struct place place = *outer;
    place.previous = "";
    scrub_copy(s, 1);
    if (++s->brackets > BRACKET_LIMIT)
        scrub_give_up(s, "it is nested too deeply");
    for (space = skip_space(s); !s->problem && *s->at != close;) {
        size_t start = s->out.count;
        scrub_put(s, comma);
        put_space(s, space);
        if ((close == '}' ? copy_member : copy_item)(s, &place))
            comma = ",";
        else
            scrub_take_back(s, start);
        space = skip_space(s);
        if (*s->at == ',') {
            s->at++;
            space = skip_space(s);
        } else if (*s->at != close) {
            give_up_here(s);
        }
    }
    s->brackets--;
    put_space(s, space);
    scrub_copy(s, s->problem ? 0 : 1);
    return true;
}

static void end_line(struct scrubber *s)
{
    if (*skip_space(s) != '\n' && *s->at)
        scrub_give_up(s, NOT_UNDERSTOOD);
}

void scrub_json(struct scrubber *s)
{
    skip_space(s);
    if (*s->at == '{' || *s->at == '[')
        scrub_nested(s, &WHOLE_FILE);
    scrub_put(s, s->out.count ? "\n" : "");
    skip_space(s);
    if (*s->at)
        scrub_give_up(s, NOT_UNDERSTOOD);
}

void scrub_toml(struct scrubber *s)
{
    AUTO_POOL struct pool names = {0};
    struct place file = WHOLE_FILE, *table = &file;
    for (skip_space(s); *s->at && !s->problem; end_line(s)) {
        size_t start = s->out.count, brackets = strspn(s->at, "[");
        if (brackets) {
            pool_release(&names);
            scrub_copy(s, brackets);
            table = copy_key(s, &names, &file);
            if (strspn(s->at, "]") != brackets)
                scrub_give_up(s, NOT_UNDERSTOOD);
            scrub_copy(s, strspn(s->at, "]"));
        }
        if (!brackets         ? copy_member(s, table)
            : s->choose_entry ? !s->problem && s->choose_entry(s, table)
                              : !table->goes)
            scrub_put(s, "\n");
        else
            scrub_take_back(s, start);
    }
}
