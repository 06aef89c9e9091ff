/* String helpers. */
#include "base/text.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/random.h>
#include <unistd.h>

#include "base/error.h"

const char *after_prefix(const char *text, const char *prefix)
{
    for (; *prefix; prefix++)
        if (*text++ != *prefix)
            return NULL;
    return text;
}

bool has_suffix(const char *text, const char *suffix)
{
    size_t length = strlen(text), tail = strlen(suffix);
    return length >= tail && same(text + length - tail, suffix);
}

int compare_strings(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

bool strings_contain(const strings *list, const char *text)
{
    vec_each (item, list)
        if (same(*item, text))
            return true;
    return false;
}

bool sorted_contain(const strings *sorted, const char *text)
{
    return sorted->count &&
           bsearch(&text, sorted->items, sorted->count, sizeof(text), compare_strings);
}

strings text_split(struct pool *pool, const char *text, char separator)
{
    strings pieces = {0};
    for (char *rest = pool_strdup(pool, text); rest;) {
        const char *piece = strsep(&rest, (char[]){separator, '\0'});
        if (*piece)
            vec_push(pool, &pieces, piece);
    }
    return pieces;
}

strings buffer_pieces(struct pool *pool, const buffer *bytes)
{
    strings pieces = {0};
    for (size_t at = 0; at < bytes->count; at += strlen(bytes->items + at) + 1)
        vec_push(pool, &pieces, bytes->items + at);
    return pieces;
}

const char *text_join(struct pool *pool, const strings *list, const char *separator)
{
    buffer joined = {0};
    vec_each (item, list) {
        if (item != list->items)
            buffer_add(pool, &joined, separator, strlen(separator));
        buffer_add(pool, &joined, *item, strlen(*item));
    }
    return buffer_text(&joined);
}

char *text_trim(char *text)
{
    size_t length = strlen(text);
    while (length && isspace((unsigned char)text[length - 1]))
        text[--length] = '\0';
    return text + strspn(text, " \t\r\n");
}

static bool is_utf8(const char *bytes, size_t length)
{
    json_auto_t *string = json_stringn(bytes, length);
    return string != NULL;
}

bool text_is_ascii(const char *text)
{
    while (*text && isascii((unsigned char)*text))
        text++;
    return !*text;
}

bool text_is_utf8(const char *text)
{
    return text_is_ascii(text) || is_utf8(text, strlen(text));
}

/* The length of the UTF-8 character at `text`, or 0 if there is none. */
static size_t character_length(const char *text)
{
    if ((unsigned char)*text < 0x80)
        return 1;
    for (size_t length = 2; length <= strnlen(text, 4); length++)
        if (is_utf8(text, length))
            return length;
    return 0;
}

/* C0 and C1 controls, and the marks that break a line or turn its direction. */
static bool is_control(const char *character, size_t length)
{
    static const char *const ranges[][2] = {
        {"\x01", "\x1f"},
        {"\x7f", "\xc2\x9f"},
        {"\xe2\x80\xa8", "\xe2\x80\xae"}, /* NOLINT(misc-misleading-bidirectional) */
        {"\xe2\x81\xa6", "\xe2\x81\xa9"}, /* NOLINT(misc-misleading-bidirectional) */
    };
    array_each (range, ranges)
        if (strncmp(character, (*range)[0], length) >= 0 &&
            strncmp(character, (*range)[1], length) <= 0)
            return true;
    return false;
}

static const char *escape(struct pool *pool, const char *text, bool controls)
{
    buffer out = {0};
    while (*text) {
        size_t length = character_length(text);
        if (length && !(controls && is_control(text, length))) {
            buffer_add(pool, &out, text, length);
            text += length;
        } else {
            char code[5];
            (void)snprintf(code, sizeof(code), "\\x%02x", (unsigned char)*text++);
            buffer_add(pool, &out, code, 4);
        }
    }
    return buffer_text(&out);
}

const char *text_printable(struct pool *pool, const char *text)
{
    return escape(pool, text, true);
}

const char *text_as_utf8(struct pool *pool, const char *text)
{
    return escape(pool, text, false);
}

enum {
    WORD_MAX = 40
};

/* The edit distance from a to b, in which swapping two neighbours counts as one edit. */
static size_t distance(const char *a, const char *b)
{
    size_t rows = strlen(a), columns = strlen(b), d[WORD_MAX + 1][WORD_MAX + 1] = {{0}};
    if (rows > WORD_MAX || columns > WORD_MAX)
        return SIZE_MAX;
    for (size_t i = 0; i <= rows; i++)
        for (size_t j = 0; j <= columns; j++) {
            if (!i || !j) {
                d[i][j] = i + j;
                continue;
            }
            d[i][j] = MIN(MIN(d[i - 1][j], d[i][j - 1]) + 1,
                          d[i - 1][j - 1] + (a[i - 1] != b[j - 1] ? 1 : 0));
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                d[i][j] = MIN(d[i][j], d[i - 2][j - 2] + 1);
        }
    return d[rows][columns];
}

const char *text_nearest(const char *word, const strings *candidates)
{
    const char *best = NULL;
    size_t least = strlen(word) / 3 + 2;
    vec_each (candidate, candidates) {
        size_t edits = distance(word, *candidate);
        if (edits < least) {
            least = edits;
            best = *candidate;
        }
    }
    return best;
}

uint64_t hash_add(uint64_t hash, const void *bytes, size_t length)
{
    for (size_t i = 0; i < length; i++)
        hash = (hash ^ ((const unsigned char *)bytes)[i]) * 0x100000001b3;
    return hash;
}

const char *text_hash(struct pool *pool, const char *text)
{
    return pool_printf(pool, "%016" PRIx64, hash_add(HASH_START, text, strlen(text)));
}

const char *random_word(struct pool *pool)
{
    uint64_t bits;
    if (TEMP_FAILURE_RETRY(getrandom(&bits, sizeof(bits), 0)) != sizeof(bits)) {
        perror("crewrt: getrandom");
        _exit(EXIT_REFUSED);
    }
    return pool_printf(pool, "%016" PRIx64, bits);
}

struct unit {
    const char *name;
    uint64_t factor;
};

/* Results stay below 2^53, which JSON readers hold exactly and milliseconds cannot overflow. */
static bool parse_scaled(const char *text, const struct unit *units, size_t count, uint64_t *out)
{
    char *end;
    errno = 0;
    uint64_t number = strtoull(text, &end, 10);
    if (!isdigit((unsigned char)*text) || errno)
        return false;
    end += strspn(end, " ");
    for (size_t i = 0; i < count; i++)
        if (strcasecmp(end, units[i].name) == 0 && number < (1ULL << 53) / units[i].factor) {
            *out = number * units[i].factor;
            return true;
        }
    return false;
}

bool parse_count(const char *text, uint64_t *out)
{
    return parse_scaled(text, &(struct unit){"", 1}, 1, out);
}

bool parse_duration(const char *text, uint64_t *seconds)
{
    static const struct unit units[] = {{"", 1},     {"s", 1},    {"m", 60},
                                        {"min", 60}, {"h", 3600}, {"d", 86400}};
    if (parse_scaled(text, units, LENGTH(units), seconds))
        return true;
    /* The text may be a sum such as 1h30m. Each part needs its unit, since 1h30 is ambiguous. */
    AUTO_POOL struct pool pool = {0};
    uint64_t sum = 0, part;
    do {
        size_t digits = strspn(text, DIGITS), length = digits + strcspn(text + digits, DIGITS);
        bool is_last = !text[length];
        char *piece = pool_strndup(&pool, text, length);
        if (!digits ||
            !parse_scaled(is_last ? piece : text_trim(piece), units + 1, LENGTH(units) - 1,
                          &part) ||
            (sum += part) >= 1ULL << 53)
            return false;
        text += length;
    } while (*text);
    *seconds = sum;
    return true;
}

bool parse_size(const char *text, uint64_t *bytes)
{
    static const struct unit units[] = {
        {"", 1},
        {"B", 1},
        {"K", 1ULL << 10},
        {"KB", 1ULL << 10},
        {"KiB", 1ULL << 10},
        {"M", 1ULL << 20},
        {"MB", 1ULL << 20},
        {"MiB", 1ULL << 20},
        {"G", 1ULL << 30},
        {"GB", 1ULL << 30},
        {"GiB", 1ULL << 30},
        {"T", 1ULL << 40},
        {"TB", 1ULL << 40},
        {"TiB", 1ULL << 40},
    };
    return parse_scaled(text, units, LENGTH(units), bytes);
}

const char *format_size(struct pool *pool, uint64_t bytes)
{
    if (bytes < 1024)
        return pool_printf(pool, "%" PRIu64 "B", bytes);
    const char *unit = "KMGTPE";
    double size = (double)bytes / 1024;
    for (; size >= 1024; unit++)
        size /= 1024;
    return pool_printf(pool, "%.1f%c", size, *unit);
}

const char *format_time(struct pool *pool, time_t when)
{
    char text[64];
    struct tm parts;
    if (!gmtime_r(&when, &parts) || !strftime(text, sizeof(text), "%FT%TZ", &parts))
        return "unknown";
    return pool_strdup(pool, text);
}

const char *text_for_shell(struct pool *pool, const char *text)
{
    if (*text && !text[strspn(text, LETTERS DIGITS "/._-+=:@")])
        return text;
    buffer word = {0};
    for (const char *c = text; *c; c++)
        buffer_add(pool, &word, *c == '\'' ? "'\\''" : c, *c == '\'' ? 4 : 1);
    return pool_printf(pool, "'%s'", buffer_text(&word));
}
