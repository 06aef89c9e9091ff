/* Reads the indented lines of YAML. nested.c reads its quoted values and those in brackets. */
#include "scrub/scrubber.h"

struct yaml_level {
    size_t indent;
    struct place *place;
    bool has_members;
};

static bool is_indicator(const char *at, char indicator)
{
    return *at == indicator && strchr(SPACE, at[1]);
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
    const char *name = scrub_at_quote(s) ? scrub_read_string(s, s->pool)
                                         : scrub_take(s, plain_length(start, true));
    s->at += strspn(s->at, BLANK);
    if (!is_indicator(s->at, ':')) {
        s->at = start;
        return NULL;
    }
    s->at += 1 + strspn(s->at + 1, BLANK);
    scrub_write(s, start, (size_t)(s->at - start));
    return name;
}

/* A plain or block scalar goes on in the lines that are indented more than its key or dash. */
static void copy_yaml_text(struct scrubber *s, struct place *place, size_t indent)
{
    bool is_block = *s->at == '|' || *s->at == '>';
    const char *first = text_trim(scrub_take(s, plain_length(s->at, false)));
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
    const char *left = scrub_judge_scalar(s, place, raw, raw);
    if (left && (is_block || s->at > rest))
        scrub_put(s, left);
    else
        scrub_put_scalar(s, raw, raw, left);
    place->previous = place->previous ? raw : NULL;
}

/* A secret is blanked, as a table that lost its last line would become null. */
static void copy_yaml_value(struct scrubber *s, struct place *place, size_t indent)
{
    if (*s->at == '&' || *s->at == '!') {
        scrub_judge_scalar(s, place, s->at, "anchor");
        scrub_copy(s, strcspn(s->at, SPACE));
        scrub_copy(s, strspn(s->at, BLANK));
    }
    if (strchr("#\n", *s->at))
        return;
    if (is_indicator(s->at, '?'))
        scrub_give_up(s, NOT_UNDERSTOOD);
    else if (!scrub_at_quote(s) && *s->at != '{' && *s->at != '[')
        copy_yaml_text(s, place, indent);
    else if (!scrub_nested(s, place))
        scrub_put(s, "\"\"");
}

/* Passes the lines that belong to the key at a column, and gives the indent of the next. */
static size_t skip_yaml_entry(struct scrubber *s, size_t column)
{
    while (*(s->at += strcspn(s->at, "\n"))) {
        size_t indent = strspn(s->at + 1, " ");
        const char *first = s->at + 1 + indent;
        if (!strchr("#\n", *first) && indent + is_indicator(first, '-') <= column)
            return indent;
        s->at++;
    }
    return 0;
}

void scrub_yaml(struct scrubber *s)
{
    struct yaml_level levels[DEPTH_LIMIT + 1] = {{0, &WHOLE_FILE}}, *top = levels;
    for (; *s->at && !s->problem; s->at += strcspn(s->at, "\n"), s->at += *s->at ? 1 : 0) {
        const char *line = s->at;
        size_t indent = strspn(line, " ");
        if (strchr("#\n", line[strspn(line, BLANK)]))
            continue;
        if (line[indent] == '\t')
            scrub_give_up(s, "a line is indented with a tab");
        if (after_prefix(line, "---") && strchr("#\n", line[3 + strspn(line + 3, BLANK)])) {
            scrub_put(s, "---\n");
            continue;
        }
        bool is_item = is_indicator(line + indent, '-'); /* An item need not be indented. */
        while (top > levels && top->indent >= indent + is_item)
            top--;
        for (s->at += indent; is_indicator(s->at, '-');)
            s->at += 1 + strspn(s->at + 1, BLANK);
        size_t column = (size_t)(s->at - line);
        size_t start = s->out.count;
        scrub_write(s, line, column);
        if (is_item && !top->place->previous)
            top->place->previous = "";
        const char *name = copy_yaml_key(s);
        struct place *place = name ? place_within(s, s->pool, top->place, name) : NULL;
        top->has_members &= !is_item;
        if (place && !scrub_entry(s, place)) {
            bool is_emptied = skip_yaml_entry(s, column) < column && !top->has_members;
            scrub_take_back(s, start + (is_emptied || is_item ? column : 0));
            scrub_put(s, is_emptied ? "{}\n" : is_item ? "\n" : "");
            continue;
        }
        if (place) {
            top->has_members = true;
            *++top = (struct yaml_level){column, place};
        } else if (top == levels && !is_item && *s->at != '{') {
            scrub_give_up(s, NOT_UNDERSTOOD);
        }
        copy_yaml_value(s, top->place, is_item && !name ? indent : top->indent);
        if (!strchr("#\n", s->at[strspn(s->at, BLANK)]))
            scrub_give_up(s, NOT_UNDERSTOOD);
        scrub_put(s, "\n");
    }
}
