/* Scrubs JSON, with or without comments, TOML and YAML. One reader serves the values in brackets
 * of all three, and keeps the spelling and layout of what stays. */
#include <stdlib.h>

#include "base/json.h"
#include "base/text.h"
#include "scrub/scrubber.h"

#define BLANK " \t"
#define NOT_CLOSED "a quote, a bracket or a comment is not closed"
#define NOT_UNDERSTOOD "its syntax is not understood"

/* Passes white space and comments, and gives the last line's part of the former. */
static const char *skip_space(struct scrubber *s)
{
    const char *space = "";
    for (;;) {
        size_t length = strspn(s->at, BLANK "\n");
        const char *line = memrchr(s->at, '\n', length), *end;
        s->at += length;
        if (length)
            space = line ? pool_strndup(s->pool, line, (size_t)(s->at - line)) : " ";
        if (*s->at == '#' || after_prefix(s->at, "//"))
            s->at += strcspn(s->at, "\n");
        else if (after_prefix(s->at, "/*") && (end = strstr(s->at + 2, "*/")))
            s->at = end + 2;
        else
            return space;
    }
}

const char *scrub_read_string(struct scrubber *s)
{
    const char quote = *s->at, *start = s->at;
    size_t width = start[1] == quote && start[2] == quote ? 3 : 1;
    const char *end = start + width;
    while (*end && (strncmp(end, start, width) != 0 || end[width] == quote))
        end += (*end == '\\' && quote == '"' && end[1]) || (*end == quote && width == 1) ? 2 : 1;
    s->at = *end ? end + width : end;
    if (!*end)
        scrub_give_up(s, NOT_CLOSED);
    const char *raw = pool_strndup(s->pool, start + width, (size_t)(end - start) - width);
    if (quote == '\'' || !strchr(raw, '\\'))
        return raw;

    /* An escape could hide a name or a login, so Jansson reads them, given JSON's own form. */
    buffer text = {0};
    for (const char *c = raw; *c; c++) {
        const char *escape = *c == '\n' ? "\\n" : *c == '\t' ? "\\t" : *c == '"' ? "\\\"" : NULL;
        if (*c == '\\' && c[1] == '\n')
            c += strspn(c + 1, BLANK "\n");
        else if (*c == '\\' && c[1])
            buffer_add(s->pool, &text, c++, 2);
        else
            buffer_add(s->pool, &text, escape ? escape : c, escape ? 2 : 1);
    }
    json_auto_t *string =
        json_loads(pool_printf(s->pool, "\"%s\"", buffer_text(&text)), JSON_DECODE_ANY, NULL);
    if (!string)
        scrub_give_up(s, "a string has an escape that is not understood");
    return string ? pool_strdup(s->pool, json_string_value(string)) : "";
}

static bool at_quote(const struct scrubber *s)
{
    return *s->at == '"' || *s->at == '\'';
}

/* Writes what is left of a value that was typed as `raw`. */
static void put_scalar(struct scrubber *s, const char *raw, const char *value, const char *left)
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

/* YAML's alias has its value elsewhere, under a name that may tell nothing. */
static const char *judge(struct scrubber *s, struct place place, const char *raw, const char *value)
{
    const char *left = scrub_value(s, place, value);
    if ((*raw == '*' || *raw == '&') && (!left || place_within(place, "").guarded))
        scrub_give_up(s, "a secret is shared through an anchor");
    return left;
}

/* A member with no name of its own is blanked, since the rest of its table needs it. */
static bool copy_scalar(struct scrubber *s, struct place *place)
{
    const char *start = s->at;
    const char *value = at_quote(s) ? scrub_read_string(s) : NULL;
    if (!value) {
        size_t length = strcspn(s->at, ",]}#\n\"[{/");
        while (s->at[length] == '/' &&
               (!strchr("/*", s->at[length + 1]) || (length && s->at[length - 1] == ':')))
            length += 1 + strspn(s->at + length + 1, "/"),
                length += strcspn(s->at + length, ",]}#\n\"[{/");
        while (length && strchr(BLANK, s->at[length - 1]))
            length--;
        if (!*(value = scrub_take(s, length)))
            scrub_give_up(s, *s->at ? NOT_UNDERSTOOD : NOT_CLOSED);
    }
    const char *raw = pool_strndup(s->pool, start, (size_t)(s->at - start));
    const char *left = judge(s, *place, raw, value);
    if (!left && !place->previous && !same(place->name, "value"))
        return false;
    put_scalar(s, raw, value, left);
    place->previous = value;
    return true;
}

/* Copies a key, which TOML may give in dotted parts. */
static struct place copy_key(struct scrubber *s, struct place place)
{
    for (bool more = true; more && !s->problem;) {
        const char *start = s->at;
        s->at += strspn(s->at, BLANK);
        const char *name = at_quote(s) ? scrub_read_string(s)
                                       : scrub_take(s, strspn(s->at, LETTERS DIGITS "_-$@"));
        if (s->at == start)
            scrub_give_up(s, *s->at ? NOT_UNDERSTOOD : NOT_CLOSED);
        s->at += strspn(s->at, BLANK);
        put_scalar(s, pool_strndup(s->pool, start, (size_t)(s->at - start)), name,
                   scrub_name(s, name));
        place = place_within(place, name);
        if ((more = *s->at == '.'))
            scrub_put(s, scrub_take(s, 1));
    }
    return place;
}

static bool copy_member(struct scrubber *s, struct place table)
{
    struct place place = copy_key(s, table);
    skip_space(s);
    if (*s->at != ':' && *s->at != '=') {
        scrub_give_up(s, NOT_UNDERSTOOD);
        return false;
    }
    scrub_put(s, scrub_take(s, 1));
    scrub_put(s, skip_space(s));
    return scrub_nested(s, place);
}

static void take_back(struct scrubber *s, size_t to)
{
    s->out.count = to;
    scrub_put(s, "");
}

static void copy_brackets(struct scrubber *s, struct place place)
{
    const char close = *s->at == '{' ? '}' : ']';
    const char *space, *comma = "";
    scrub_put(s, scrub_take(s, 1));
    place.previous = "";
    if (place.depth++ > DEPTH_LIMIT)
        scrub_give_up(s, "it is nested too deeply");
    for (space = skip_space(s); !s->problem && *s->at != close;) {
        size_t start = s->out.count;
        scrub_put(s, comma);
        scrub_put(s, space);
        if (close == '}'                     ? copy_member(s, place)
            : *s->at == '{' || *s->at == '[' ? scrub_nested(s, place)
                                             : copy_scalar(s, &place))
            comma = ",";
        else
            take_back(s, start);
        space = skip_space(s);
        if (*s->at == ',') {
            s->at++;
            space = skip_space(s);
        } else if (*s->at != close) {
            scrub_give_up(s, *s->at ? NOT_UNDERSTOOD : NOT_CLOSED);
        }
    }
    scrub_put(s, space);
    scrub_put(s, scrub_take(s, s->problem ? 0 : 1));
}

bool scrub_nested(struct scrubber *s, struct place place)
{
    if (*s->at != '{' && *s->at != '[')
        return copy_scalar(s, &place);
    copy_brackets(s, place);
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
        copy_brackets(s, (struct place){""});
    scrub_put(s, s->out.count ? "\n" : "");
    skip_space(s);
    if (*s->at)
        scrub_give_up(s, NOT_UNDERSTOOD);
}

void scrub_toml(struct scrubber *s)
{
    struct place table = {0};
    for (skip_space(s); *s->at && !s->problem; end_line(s)) {
        size_t start = s->out.count, brackets = strspn(s->at, "[");
        if (brackets) {
            scrub_put(s, scrub_take(s, brackets));
            table = copy_key(s, (struct place){0});
            if (strspn(s->at, "]") != brackets)
                scrub_give_up(s, NOT_UNDERSTOOD);
            scrub_put(s, scrub_take(s, strspn(s->at, "]")));
        } else if (!copy_member(s, table)) {
            take_back(s, start);
            continue;
        }
        scrub_put(s, "\n");
    }
}

/* YAML */

struct yaml_level {
    size_t indent;
    struct place place;
};

static bool is_indicator(const char *at, char indicator)
{
    return *at == indicator && strchr(BLANK "\n", at[1]);
}

/* The length of the plain text that ends at a comment, the line's end, or with `is_key` a colon. */
static size_t plain_length(const char *text, bool is_key)
{
    size_t n = 0;
    while (!strchr("\n", text[n]) && !(is_key && is_indicator(text + n, ':')) &&
           !(text[n] == '#' && (!n || strchr(BLANK, text[n - 1]))))
        n++;
    return n;
}

/* Copies KEY: and gives the key, if the line has one. */
static const char *copy_yaml_key(struct scrubber *s)
{
    const char *start = s->at;
    if (*start == '{' || *start == '[')
        return NULL;
    const char *name =
        at_quote(s) ? scrub_read_string(s) : scrub_take(s, plain_length(start, true));
    s->at += strspn(s->at, BLANK);
    if (!is_indicator(s->at, ':')) {
        s->at = start;
        return NULL;
    }
    put_scalar(s, pool_strndup(s->pool, start, (size_t)(s->at - start)), name, scrub_name(s, name));
    scrub_put(s, scrub_take(s, 1 + strspn(s->at + 1, BLANK)));
    return name;
}

/* A plain or block scalar goes on in the lines that are indented more than its key or dash. */
static void copy_yaml_text(struct scrubber *s, struct place *place, size_t indent)
{
    bool is_block = *s->at == '|' || *s->at == '>';
    const char *first = text_trim((char *)scrub_take(s, plain_length(s->at, false)));
    const char *rest = s->at += strcspn(s->at, "\n");
    for (const char *line = rest; *line; line += strcspn(line, "\n")) {
        size_t spaces = strspn(++line, " ");
        if (strchr("\n", line[spaces]))
            continue;
        if (spaces <= indent || (!is_block && line[spaces] == '#'))
            break;
        s->at = line + strcspn(line, "\n");
    }
    const char *raw = pool_printf(s->pool, "%s%.*s", first, (int)(s->at - rest), rest);
    const char *left = judge(s, *place, raw, raw);
    if (left && (is_block || s->at > rest))
        scrub_put(s, left);
    else
        put_scalar(s, raw, raw, left);
    place->previous = raw;
}

/* A secret is blanked, as a table that lost its last line would become null. */
static void copy_yaml_value(struct scrubber *s, struct yaml_level *level, size_t indent)
{
    if (*s->at == '&' || *s->at == '!') {
        judge(s, level->place, s->at, "anchor");
        scrub_put(s, scrub_take(s, strcspn(s->at, BLANK "\n")));
        scrub_put(s, scrub_take(s, strspn(s->at, BLANK)));
    }
    if (strchr("#\n", *s->at))
        return;
    if (is_indicator(s->at, '?'))
        scrub_give_up(s, NOT_UNDERSTOOD);
    else if (*s->at == '{' || *s->at == '[')
        copy_brackets(s, level->place);
    else if (!at_quote(s))
        copy_yaml_text(s, &level->place, indent);
    else if (!copy_scalar(s, &level->place))
        scrub_put(s, "\"\"");
}

void scrub_yaml(struct scrubber *s)
{
    struct yaml_level levels[DEPTH_LIMIT] = {{0, {""}}}, *top = levels;
    for (; *s->at && !s->problem; s->at += strcspn(s->at, "\n"), s->at += *s->at ? 1 : 0) {
        const char *line = s->at;
        size_t indent = strspn(line, " ");
        if (strchr("#\n", line[strspn(line, BLANK)]))
            continue;
        if (after_prefix(line, "---") && strchr("#\n", line[3 + strspn(line + 3, BLANK)])) {
            scrub_put(s, "---\n");
            continue;
        }
        bool is_item = is_indicator(line + indent, '-'); /* which need not be indented */
        while (top > levels && top->indent >= indent + is_item)
            top--;
        for (s->at += indent; is_indicator(s->at, '-');)
            s->at += 1 + strspn(s->at + 1, BLANK);
        size_t column = (size_t)(s->at - line);
        buffer_add(s->pool, &s->out, line, column);
        if (is_item && !top->place.previous)
            top->place.previous = "";
        const char *name = copy_yaml_key(s);
        if (name && top == levels + DEPTH_LIMIT - 1) {
            scrub_give_up(s, "it is nested too deeply");
        } else if (name) {
            top[1] = (struct yaml_level){column, place_within(top->place, name)};
            top++;
        } else if (top == levels && !is_item && *s->at != '{') {
            scrub_give_up(s, NOT_UNDERSTOOD);
        }
        copy_yaml_value(s, top, is_item && !name ? indent : top->indent);
        if (!strchr("#\n", s->at[strspn(s->at, BLANK)]))
            scrub_give_up(s, NOT_UNDERSTOOD);
        scrub_put(s, "\n");
    }
}
