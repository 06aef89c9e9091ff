/* Chooses a file's format, and scrubs the simple ones: lines of KEY=VALUE, and XML. */
#include <fnmatch.h>

#include "base/path.h"
#include "base/text.h"
#include "scrub/scrubber.h"

#define BLANK " \t"

struct dialect {
    const char *separators;
    bool comments_trail;    /* outside quotes, # and ; start one after a space */
    bool indent_continues;  /* an indented line belongs to the one before */
    bool slash_continues;   /* so does the line after a backslash */
    bool quotes_continue;   /* and every line up to the closing quote */
    bool guarded;           /* see struct place */
    bool ignores_bare_keys; /* a line with no value is dropped, where it would be a problem */
};

/* Reads a value, with the lines that continue it and without its comment. */
static char *read_value(struct scrubber *s, const struct dialect *dialect)
{
    buffer value = {0};
    char quote = 0;
    for (const char *start = s->at; *s->at; s->at++) {
        char c = *s->at;
        bool comment = !quote && dialect->comments_trail && (c == '#' || c == ';');
        if (c == '\\' && s->at[1] == '\n' && dialect->slash_continues) {
            s->at++;
            continue;
        }
        if (comment && (s->at == start || strchr(BLANK, s->at[-1]))) {
            s->at += strcspn(s->at, "\n");
            break;
        }
        if (c == '\n' && dialect->indent_continues) {
            const char *next = s->at + strspn(s->at, BLANK "\n");
            if (*next == '#' || *next == ';') {
                s->at = next + strcspn(next, "\n") - 1;
                continue;
            }
            if (next[-1] == '\n')
                break;
            s->at = memrchr(s->at, '\n', (size_t)(next - s->at));
        } else if (c == '\n' && !(quote && dialect->quotes_continue)) {
            break;
        }
        if (c == quote || (!quote && (c == '"' || (c == '\'' && s->at == start))))
            quote = (char)(quote ? 0 : c);
        /* Java writes https\://host, which means the same without the backslash. */
        if (c == '\\' && s->at[1] == ':' && strchr(dialect->separators, ':'))
            continue;
        buffer_add(s->pool, &value, s->at, 1);
        if (c == '\\' && !strchr("\n", s->at[1]))
            buffer_add(s->pool, &value, ++s->at, 1);
    }
    if (quote && dialect->quotes_continue)
        scrub_give_up(s, "a quote is not closed");
    return text_trim(pool_strdup(s->pool, buffer_text(&value)));
}

static void copy_setting(struct scrubber *s, const struct dialect *dialect, struct place section,
                         const char *indent)
{
    const char *start = s->at, *ends = pool_printf(s->pool, "%s\n", dialect->separators);
    const char *name = *s->at == '"' ? scrub_read_string(s)
                                     : text_trim((char *)scrub_take(s, strcspn(s->at, ends)));
    s->at += strspn(s->at, BLANK);
    bool has_value = !strchr("\n", *s->at);
    s->at += has_value && strchr(dialect->separators, *s->at) ? 1 : 0;
    s->at += strspn(s->at, BLANK);
    const char *key = pool_strndup(s->pool, start, (size_t)(s->at - start));
    if (!has_value && dialect->ignores_bare_keys)
        return;
    /* Only git has keys with no value, and those stand in a section. */
    if (has_value ? strchr(name, '\\') != NULL
                  : !section.name || name[strspn(name, LETTERS DIGITS "-")])
        scrub_give_up(s, "a line is not KEY = VALUE");

    char *value = read_value(s, dialect);
    size_t length = strlen(value);
    bool quoted = length > 1 && strchr("\"'", *value) && value[length - 1] == *value;
    const char *quote = pool_strndup(s->pool, value, quoted);
    value[length - quoted] = '\0';
    const char *left = scrub_value(s, place_within(section, name), value + quoted);
    if (left)
        scrub_put(s, pool_printf(s->pool, "%s%s%s%s%s\n", indent, scrub_name(s, key), quote, left,
                                 quote));
}

static void scrub_lines(struct scrubber *s, struct dialect dialect)
{
    struct place section = {.guarded = dialect.guarded};
    while (*s->at && !s->problem) {
        const char *indent = scrub_take(s, strspn(s->at, BLANK));
        if (strchr("#;!\n", *s->at)) {
            s->at += strcspn(s->at, "\n");
            s->at += *s->at ? 1 : 0;
        } else if (*s->at == '[') {
            size_t length = 1 + strcspn(s->at + 1, "\"]\n");
            if (s->at[length] == '"') /* git's subsection may hold a ] */
                length += 1 + strcspn(s->at + length + 1, "\"\n");
            length += strcspn(s->at + length, "]\n");
            if (s->at[length] != ']')
                scrub_give_up(s, "a section's name is not closed");
            section.name = pool_strndup(s->pool, s->at + 1, strcspn(s->at + 1, " ]\n"));
            scrub_put(s, scrub_name(s, scrub_take(s, length + (s->problem ? 0 : 1))));
            scrub_put(s, "\n");
        } else {
            copy_setting(s, &dialect, section, indent);
        }
    }
}

static void scrub_npmrc(struct scrubber *s)
{
    scrub_lines(s, (struct dialect){"=", .comments_trail = true, .ignores_bare_keys = true});
}

static void scrub_yarnrc(struct scrubber *s)
{
    scrub_lines(s, (struct dialect){BLANK, .comments_trail = true});
}

static void scrub_python(struct scrubber *s)
{
    scrub_lines(s, (struct dialect){"=:", .indent_continues = true});
}

static void scrub_properties(struct scrubber *s)
{
    scrub_lines(s,
                (struct dialect){"=:" BLANK, .slash_continues = true, .ignores_bare_keys = true});
}

static void scrub_dotenv(struct scrubber *s)
{
    scrub_lines(
        s, (struct dialect){"=", .comments_trail = true, .quotes_continue = true, .guarded = true});
}

/* git's configuration, Go's env file, and whatever else reads as KEY = VALUE throughout. */
static void scrub_ini(struct scrubber *s)
{
    scrub_lines(s, (struct dialect){"=", .comments_trail = true, .slash_continues = true,
                                    .quotes_continue = true});
}

static const char *read_until(struct scrubber *s, const char *end)
{
    const char *found = strstr(s->at, end);
    if (!found)
        scrub_give_up(s, "a tag or a comment is not closed");
    return scrub_take(s, found ? (size_t)(found - s->at) + strlen(end) : strlen(s->at));
}

/* The text up to the next tag, without its comments. */
static const char *read_xml_text(struct scrubber *s)
{
    buffer text = {0};
    while (*s->at && (*s->at != '<' || s->at[1] == '!') && !s->problem) {
        const char *piece = "";
        if (after_prefix(s->at, "<!--"))
            read_until(s, "-->");
        else if (after_prefix(s->at, "<![CDATA["))
            piece = read_until(s, "]]>");
        else if (*s->at == '<' || strstr(piece = scrub_take(s, strcspn(s->at, "<")), "&#"))
            scrub_give_up(s, "it has entities, which could hide a secret");
        buffer_add(s->pool, &text, piece, strlen(piece));
    }
    return buffer_text(&text);
}

/* Maven's <server> holds nothing but a login, whose user name is often a token too. */
static void scrub_xml(struct scrubber *s)
{
    struct place places[DEPTH_LIMIT] = {{""}}, *top = places;
    while (!s->problem) {
        const char *text = read_xml_text(s), *value = text_trim(pool_strdup(s->pool, text));
        const char *left = scrub_value(s, *top, value);
        scrub_put(s, !left ? "" : same(left, value) ? text : left);
        if (!*s->at)
            break;
        const char *tag = read_until(s, ">"), *clean = scrub_text(s, tag);
        if (!same(clean, tag))
            scrub_give_up(s, "a tag holds a secret");
        if (strrchr(tag, '<') != tag)
            scrub_give_up(s, "a tag or a comment is not closed");
        scrub_put(s, tag);
        if (tag[1] == '?' || has_suffix(tag, "/>"))
            continue;
        if (top == (tag[1] == '/' ? places : places + DEPTH_LIMIT - 1)) {
            scrub_give_up(s, "its tags do not pair up");
        } else if (tag[1] == '/') {
            top--;
        } else {
            top[1] = place_within(*top, pool_strndup(s->pool, tag + 1, strcspn(tag + 1, " \t\n>")));
            if (same(top->name, "server") && same(top[1].name, "username"))
                top[1].name = "token";
            top++;
        }
    }
    if (top != places)
        scrub_give_up(s, "its tags do not pair up");
}

typedef void format_reader(struct scrubber *s);

static format_reader *reader_for(const char *path, const char *text)
{
    static const struct {
        const char *pattern;
        format_reader *read;
    } formats[] = {
        {"*.json", scrub_json},          {"*.json[c5]", scrub_json},
        {"*.toml", scrub_toml},          {"*cargo/config", scrub_toml},
        {"*.yaml", scrub_yaml},          {"*.yml", scrub_yaml},
        {"*condarc", scrub_yaml},        {"*.xml", scrub_xml},
        {"*npmrc", scrub_npmrc},         {"*/pnpm/rc", scrub_npmrc},
        {"*yarnrc", scrub_yarnrc},       {"*/pip.conf", scrub_python},
        {"*pypirc", scrub_python},       {"*.properties", scrub_properties},
        {"*.env", scrub_dotenv},         {"*/.env.*", scrub_dotenv},
        {"*/env_vars.sh", scrub_dotenv},
    };
    array_each (format, formats)
        if (fnmatch(format->pattern, path, 0) == 0)
            return format->read;
    return text[strspn(text, BLANK "\n")] == '{' ? scrub_json : scrub_ini;
}

/* Without a byte order mark, and with every line's end as a newline. */
static const char *plain_text(struct pool *pool, const char *bytes, size_t length)
{
    char *text = pool_alloc(pool, length + 1), *end = text;
    for (size_t i = length >= 3 && memcmp(bytes, "\xef\xbb\xbf", 3) == 0 ? 3 : 0; i < length; i++)
        if (bytes[i] != '\r' || i + 1 == length || bytes[i + 1] != '\n')
            *end++ = (char)(bytes[i] == '\r' ? '\n' : bytes[i]);
    return text;
}

struct scrubbed scrub(struct pool *pool, const char *path, const char *bytes, size_t length)
{
    if (length > SCRUB_LIMIT)
        return (struct scrubbed){.problem = "it is larger than 1 MiB"};
    if (memchr(bytes, '\0', length))
        return (struct scrubbed){.problem = "it is binary, or UTF-16"};
    AUTO_POOL struct pool scratch = {0};
    const char *text = plain_text(&scratch, bytes, length);
    struct scrubber s = {&scratch, text};
    reader_for(path, text)(&s);
    if (s.problem) {
        size_t line = 1;
        for (const char *c = text; c < s.at && c[1]; c++)
            line += *c == '\n';
        return (struct scrubbed){.problem =
                                     pool_printf(pool, "%s, near line %zu", s.problem, line)};
    }

    struct scrubbed result = {pool_strdup(pool, buffer_text(&s.out))};
    if (s.hostless)
        vec_each (host, &s.all_hosts)
            vec_push(&scratch, &s.hosts, *host);
    vec_sort(&s.hosts, compare_strings);
    vec_each (host, &s.hosts)
        if (**host && (host == s.hosts.items || !same(*host, host[-1])))
            vec_push(pool, &result.hosts, pool_strdup(pool, *host));
    return result;
}
