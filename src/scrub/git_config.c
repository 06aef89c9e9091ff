/* The formats are those of git-config(1) and gitrepository-layout(5). */
#include "scrub/git_config.h"

#include <ctype.h>
#include <fnmatch.h>

#include "base/text.h"

#define WORD LETTERS DIGITS "-"

static const char *take_lower(struct pool *pool, const char **at, const char *bytes)
{
    char *word = pool_strndup(pool, *at, strspn(*at, bytes));
    *at += strlen(word);
    for (char *c = word; *c; c++)
        *c = (char)tolower((unsigned char)*c);
    return word;
}

static bool take_header(struct pool *pool, const char **at, struct git_entry *entry)
{
    const char *c = *at + 1;
    entry->section = take_lower(pool, &c, WORD);
    entry->subsection = NULL;
    if (*c == '.') {
        c++;
        entry->subsection = take_lower(pool, &c, WORD ".");
    }
    c += strspn(c, " \t\r");
    if (*c == '"') {
        buffer name = {0};
        for (c++; *c && *c != '"' && *c != '\n'; c++) {
            c += *c == '\\' && c[1] ? 1 : 0;
            buffer_add(pool, &name, c, 1);
        }
        if (*c != '"')
            return false;
        c++;
        entry->subsection = entry->subsection
                                ? pool_printf(pool, "%s.%s", entry->subsection, buffer_text(&name))
                                : buffer_text(&name);
    }
    *at = c + 1;
    return *c == ']';
}

static char unescape(char c)
{
    static const char letters[] = "ntb", meanings[] = "\n\t\b";
    const char *letter = strchr(letters, c);
    if (letter)
        return meanings[letter - letters];
    return c;
}

static void take_value(struct pool *pool, const char **at, struct git_entry *entry)
{
    buffer value = {0};
    size_t solid = 0; /* its length without trailing space */
    bool quoted = false;
    const char *c = *at;
    for (; *c && *c != '\n' && (quoted || (*c != ';' && *c != '#')); c++) {
        if (!quoted && strchr(" \t\r", *c)) {
            buffer_add(pool, &value, c, value.count ? 1 : 0);
            continue;
        }
        if (*c == '"')
            quoted = !quoted;
        else if (after_prefix(c, "\\\n") || after_prefix(c, "\\\r\n"))
            c = strchr(c, '\n');
        else if (*c == '\\' && c[1])
            buffer_add(pool, &value, &(char){unescape(*++c)}, 1);
        else if (*c != '\\')
            buffer_add(pool, &value, c, 1);
        solid = value.count;
    }
    *at = c;
    entry->value = pool_strndup(pool, buffer_text(&value), solid);
    entry->is_malformed = quoted;
}

static bool take_entry(struct pool *pool, const char **at, struct git_entry *entry)
{
    entry->key = take_lower(pool, at, WORD);
    entry->value = "";
    *at += strspn(*at, " \t");
    entry->is_malformed = !strchr("\r\n#;", **at);
    if (**at == '=') {
        ++*at;
        take_value(pool, at, entry);
    }
    return *entry->key;
}

static size_t scan(struct pool *pool, const char *text, bool with_headers, size_t room,
                   git_entries *out)
{
    struct git_entry entry = {.section = ""};
    size_t header = 0;
    const char *at = after_prefix(text, "\ufeff") ? text + 3 : text;
    while (*(at += strspn(at, " \t\r\n"))) {
        entry.start = (size_t)(at - text);
        if (*at == ';' || *at == '#') {
            at += strcspn(at, "\n");
            continue;
        }
        entry.key = NULL;
        entry.is_malformed = false;
        if (!(*at == '[' ? take_header : take_entry)(pool, &at, &entry))
            return entry.start;
        entry.end = (size_t)(at - text);
        header = entry.key ? header : entry.end - entry.start;
        if (header > room)
            return entry.start;
        room -= header;
        if (entry.key || with_headers)
            vec_push(pool, out, entry);
    }
    return (size_t)(at - text);
}

/* Each entry's name repeats its header, so reading stops once those repeats add up to 16 MiB. */
size_t git_config_scan(struct pool *pool, const char *text, git_entries *out)
{
    return scan(pool, text, false, 16 << 20, out);
}

size_t git_config_outline(struct pool *pool, const char *text, git_entries *out)
{
    return scan(pool, text, true, SIZE_MAX, out);
}

git_entries git_config_parse(struct pool *pool, const char *text)
{
    git_entries entries = {0};
    (void)scan(pool, text, false, SIZE_MAX, &entries);
    return entries;
}

const char *git_config_get(const git_entries *entries, const char *section, const char *key)
{
    const char *value = NULL;
    vec_each (entry, entries)
        if (!entry->subsection && same(entry->section, section) && same(entry->key, key))
            value = entry->value;
    return value;
}

const char *git_entry_name(struct pool *pool, const struct git_entry *entry)
{
    return pool_printf(pool, "%s.%s%s%s", entry->section,
                       entry->subsection ? entry->subsection : "", entry->subsection ? "." : "",
                       entry->key);
}

bool git_entry_is(const struct git_entry *entry, const char *section, const char *key)
{
    return same(entry->section, section) && fnmatch(key, entry->key, 0) == 0;
}

/* An entry that has its line to itself takes the line with it. */
const char *git_config_without(struct pool *pool, const char *text, const git_entries *unwanted)
{
    buffer rest = {0};
    size_t done = 0;
    vec_each (entry, unwanted) {
        size_t start = entry->start, end = entry->end + strcspn(text + entry->end, "\n");
        /* A key with no value may have others beside it, which must not run together. */
        bool ends_line = strchr("\n#;", text[entry->end + strspn(text + entry->end, "\r")]);
        while (ends_line && start > done && strchr(" \t", text[start - 1]))
            start--;
        if (!ends_line)
            end = entry->end;
        else if (text[end] && (!start || text[start - 1] == '\n'))
            end++;
        buffer_add(pool, &rest, text + done, start - done);
        done = end;
    }
    buffer_add(pool, &rest, text + done, strlen(text + done));
    return rest.items;
}

/* Git trims the end of the file, and only then stops at a NUL. */
const char *git_pointer_parse(struct pool *pool, const buffer *text, const char *prefix)
{
    const char *path = after_prefix(buffer_text(text), prefix);
    size_t length = path ? text->count - strlen(prefix) : 0;
    while (length && (path[length - 1] == '\r' || path[length - 1] == '\n'))
        length--;
    return length ? pool_strndup(pool, path, length) : NULL;
}
