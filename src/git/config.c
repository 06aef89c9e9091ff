/* The formats are those of git-config(1), gitrepository-layout(5) and gitformat-index(5). */
#include "git/config.h"

#include <ctype.h>
#include <limits.h>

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
        entry->subsection = buffer_text(&name);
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

static const char *take_value(struct pool *pool, const char **at)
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
    return pool_strndup(pool, buffer_text(&value), solid);
}

static bool take_entry(struct pool *pool, const char **at, struct git_entry *entry)
{
    entry->key = take_lower(pool, at, WORD);
    entry->value = "";
    *at += strspn(*at, " \t");
    if (**at == '=') {
        ++*at;
        entry->value = take_value(pool, at);
    }
    return *entry->key;
}

bool git_config_parse_all(struct pool *pool, const char *text, git_entries *out)
{
    struct git_entry entry = {.section = ""};
    const char *at = after_prefix(text, "\ufeff") ? text + 3 : text;
    while (*(at += strspn(at, " \t\r\n"))) {
        if (*at == ';' || *at == '#') {
            at += strcspn(at, "\n");
        } else if (*at == '[') {
            if (!take_header(pool, &at, &entry))
                return false;
        } else {
            if (!take_entry(pool, &at, &entry))
                return false;
            vec_push(pool, out, entry);
        }
    }
    return true;
}

git_entries git_config_parse(struct pool *pool, const char *text)
{
    git_entries entries = {0};
    (void)git_config_parse_all(pool, text, &entries);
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

const char *git_pointer_parse(struct pool *pool, const char *text, const char *prefix)
{
    const char *path = after_prefix(text, prefix);
    size_t length = path ? strlen(path) : 0;
    while (length && strchr("\r\n", path[length - 1]))
        length--;
    return length ? pool_strndup(pool, path, length) : NULL;
}

enum {
    INDEX_HEADER = 12,
    ENTRY_STAT = 40,
    FLAG_UNCHECKED = 0x80, /* assume-valid, in the first byte of the flags */
    FLAG_EXTENDED = 0x40,
    FLAG_SKIP_WORKTREE = 0x40, /* in the first byte of the extended flags */
};

/* Version 4 starts a path with the number of bytes to drop from the one before. */
static size_t take_offset(const unsigned char *bytes, size_t length, size_t *at)
{
    size_t offset = 0;
    while (*at < length && offset < PATH_MAX) {
        unsigned char c = bytes[(*at)++];
        offset = offset << 7 | (c & 0x7f);
        if (!(c & 0x80))
            return offset;
        offset++;
    }
    return SIZE_MAX;
}

strings git_index_parse(struct pool *pool, const unsigned char *bytes, size_t length,
                        size_t hash_size)
{
    strings paths = {0};
    buffer path = {0};
    if (length < INDEX_HEADER || memcmp(bytes, "DIRC", 4) != 0)
        return paths;
    size_t count =
        (size_t)bytes[8] << 24 | (size_t)bytes[9] << 16 | (size_t)bytes[10] << 8 | bytes[11];
    bool packed = bytes[7] == 4;
    for (size_t at = INDEX_HEADER; count-- && at + ENTRY_STAT + hash_size + 4 < length;) {
        size_t start = at;
        const unsigned char *flags = bytes + at + ENTRY_STAT + hash_size;
        bool extended = flags[0] & FLAG_EXTENDED;
        at += ENTRY_STAT + hash_size + (extended ? 4 : 2);
        size_t drop = packed ? take_offset(bytes, length, &at) : path.count;
        size_t size = strnlen((const char *)bytes + at, length - at);
        if (drop > path.count || path.count - drop + size >= PATH_MAX)
            break;
        path.count -= drop;
        buffer_add(pool, &path, (const char *)bytes + at, size);
        if (!(flags[0] & FLAG_UNCHECKED) && !(extended && (flags[2] & FLAG_SKIP_WORKTREE)))
            vec_push(pool, &paths, pool_strdup(pool, path.items));
        at = packed ? at + size + 1 : start + ((at + size - start + 8) & ~(size_t)7);
    }
    return paths;
}
