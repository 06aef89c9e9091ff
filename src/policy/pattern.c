/* Where a pattern can be read in two ways, as app/[id] or {a,b} can, it matches both. */
#include "policy/pattern.h"

#include <fnmatch.h>
#include <limits.h>
#include <locale.h>

#include "base/path.h"
#include "base/resolve.h"
#include "base/text.h"

enum {
    PART_LIMIT = 62,
    WAY_LIMIT = 256,
};

struct pattern_builder {
    struct pool *pool;
    struct pattern *pattern;
    struct error *err;
};

/* The first of these bytes that no backslash precedes, or the end. */
static const char *find_unescaped(const char *text, const char *bytes)
{
    while (*text && !strchr(bytes, *text))
        text += *text == '\\' && text[1] ? 2 : 1;
    return text;
}

/* The comma or the brace that ends a choice, past any braces within it. */
static const char *choice_end(const char *text)
{
    for (size_t depth = 0; *(text = find_unescaped(text, "{,}")); text++)
        if (*text == '{')
            depth++;
        else if (!depth)
            break;
        else if (*text == '}')
            depth--;
    return text;
}

static const char *unescaped(struct pool *pool, const char *text)
{
    char *plain = pool_strdup(pool, text), *end = plain;
    for (; *text; text++)
        *end++ = *(text += *text == '\\' && text[1]);
    *end = '\0';
    return plain;
}

/* A ** within a name stands for *, and also for any number of folders between two. */
static int expand_stars(struct pattern_builder *s, const char *text, const char *from)
{
    for (const char *star = from; *(star = find_unescaped(star, "*"));) {
        const char *end = star + strspn(star, "*");
        bool starts_name = star == text || star[-1] == '/';
        if (end - star == 1 || (end - star == 2 && starts_name && strchr("/", *end))) {
            star = end;
            continue;
        }
        int head = (int)(star - text);
        const char *near = pool_printf(s->pool, "%.*s*%s", head, text, end);
        const char *far = pool_printf(s->pool, "%.*s*/**/*%s", head, text, end);
        if (expand_stars(s, near, near + head + 1) < 0)
            return -1;
        return *end ? expand_stars(s, far, far + head + 6) : 0;
    }
    strings parts = text_split(s->pool, path_clean(s->pool, text), '/');
    if (parts.count > PART_LIMIT)
        return fail(s->err, "the pattern has more than %d components; shorten it", PART_LIMIT);
    if (s->pattern->ways.count >= WAY_LIMIT)
        return fail(s->err, "the pattern has more than %d alternatives; write several lines",
                    WAY_LIMIT);
    /* A rule on a folder covers what is in it, so a last ** needs no walk. */
    while (parts.count > 1 && same(*vec_last(&parts), "**"))
        parts.items[--parts.count] = NULL;
    vec_push(s->pool, &s->pattern->ways, parts);
    return 0;
}

static int expand_braces(struct pattern_builder *s, const char *text, unsigned depth)
{
    if (depth > PART_LIMIT)
        return fail(s->err, "the pattern has too many braces; write several lines");
    for (const char *open = text; *(open = find_unescaped(open, "{")); open++) {
        const char *close = choice_end(open + 1), *dots = strstr(open, "..");
        if (*close == '}' && dots && dots < close && dots < find_unescaped(open, "/"))
            return fail(s->err,
                        "{a..b} is no range here; write {a,b,c} or [a-c], or \\{ for a brace");
        if (*close != ',')
            continue;
        while (*close == ',') {
            if (close[1] == ' ')
                return fail(s->err,
                            "a space follows a comma in {a,b}; remove it, or write \\ before it");
            close = choice_end(close + 1);
        }
        if (!*close)
            return fail(s->err, "a { is not closed; write {a,b}, or \\{ for a brace");
        for (const char *at = open; at < close; at = choice_end(at + 1))
            if (expand_braces(s,
                              pool_printf(s->pool, "%.*s%.*s%s", (int)(open - text), text,
                                          (int)(choice_end(at + 1) - at - 1), at + 1, close + 1),
                              depth + 1) < 0)
                return -1;
        return depth || !*find_unescaped(text, "*?[") ? 0 : expand_stars(s, text, text);
    }
    if (!*find_unescaped(text, "*?["))
        vec_push(s->pool, &s->pattern->plain, path_clean(s->pool, unescaped(s->pool, text)));
    return expand_stars(s, text, text);
}

int pattern_parse(struct pool *pool, const char *text, struct pattern *out, struct error *err)
{
    *out = (struct pattern){0};
    if (has_suffix(text, "\\") && !has_suffix(text, "\\\\"))
        return fail(err, "a line cannot be continued with \\; write one whole path a line");
    return expand_braces(&(struct pattern_builder){pool, out, err}, text, 0);
}

/* In crewrt's C locale, ? matches one byte. Few runs need C.UTF-8, so it is loaded on first use. */
static bool matches_as_utf8(const char *part, const char *name)
{
    static locale_t utf8;
    if (!utf8)
        utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
    locale_t usual = uselocale(utf8);
    bool matches = fnmatch(part, name, 0) == 0;
    uselocale(usual);
    return matches;
}

static bool matches_with_plain_brackets(const char *part, const char *name)
{
    char plain[2 * NAME_MAX], *end = plain;
    for (; *part && end < plain + sizeof(plain) - 2; *end++ = *part++)
        if (*part == '[')
            *end++ = '\\';
    *end = '\0';
    return !*part && fnmatch(plain, name, 0) == 0;
}

bool pattern_part_matches(const char *part, const char *name)
{
    /* Nearly every name differs at one of its ends, and a walk asks about millions. */
    char last = part[strlen(part) - 1];
    if ((!strchr("*?[\\", *part) && *part != *name) ||
        (!strchr("*?]", last) && last != name[strlen(name) - 1]))
        return false;
    return fnmatch(part, name, 0) == 0 ||
           (strchr(name, '[') && matches_with_plain_brackets(part, name)) ||
           (strpbrk(part, "?[") && !text_is_ascii(name) && matches_as_utf8(part, name));
}

static bool is_stars(const char *part)
{
    return same(part, "**");
}

/* A ** may match nothing, so the next state is added too. One pattern's states are adjacent. */
static void add_state(struct pool *pool, pattern_states *set, struct pattern_state state)
{
    for (bool more = true; more; more = *state.part && is_stars(*state.part++)) {
        size_t i = set->count;
        while (i && set->items[i - 1].pattern == state.pattern &&
               set->items[i - 1].part != state.part)
            i--;
        if (!i || set->items[i - 1].part != state.part)
            vec_push(pool, set, state);
    }
}

int pattern_begin(struct pool *pool, const char *text, size_t number, pattern_states *set,
                  struct error *err)
{
    static const char *nothing[] = {NULL};
    struct pattern pattern;
    if (pattern_parse(pool, text, &pattern, err) < 0)
        return -1;
    vec_each (way, &pattern.ways)
        add_state(pool, set, (struct pattern_state){way->count ? way->items : nothing, number});
    return 0;
}

/* No wildcard stands for "..". */
pattern_states pattern_step(struct pool *pool, const pattern_states *set, const char *name,
                            bool is_folder)
{
    pattern_states next = {0};
    bool is_parent = same(name, "..");
    vec_each (state, set) {
        const char *part = *state->part;
        if (part && is_stars(part) && is_folder && !is_parent)
            add_state(pool, &next, *state);
        else if (part && !is_stars(part) &&
                 (is_parent ? same(part, name) : pattern_part_matches(part, name)))
            add_state(pool, &next, (struct pattern_state){state->part + 1, state->pattern});
    }
    return next;
}

bool pattern_covers(const char *text, const char *path)
{
    AUTO_POOL struct pool pool = {0};
    strings names = text_split(&pool, path, '/');
    pattern_states set = {0};
    struct error ignored;
    (void)pattern_begin(&pool, text, 0, &set, &ignored);
    for (size_t i = 0;; set = pattern_step(&pool, &set, names.items[i++], true)) {
        vec_each (state, &set)
            if (!*state->part)
                return true;
        if (i == names.count)
            return false;
    }
}

static bool covers_folder(struct pool *pool, const struct setting *setting, const char *folder)
{
    struct pattern pattern;
    struct error ignored;
    if (!setting->pattern || path_below(folder, setting->text))
        return path_below(folder, setting->text);
    if (pattern_parse(pool, setting->pattern, &pattern, &ignored) == 0)
        vec_each (way, &pattern.ways) {
            const char *text = pool_printf(pool, "/%s", text_join(pool, way, "/"));
            if (fnmatch(text, folder, FNM_LEADING_DIR) == 0)
                return true;
        }
    return pattern_covers(setting->pattern, folder);
}

bool pattern_holds_folder(const struct setting *setting, const char *folder)
{
    AUTO_POOL struct pool pool = {0};
    const char *text = setting->text;
    size_t fixed = setting->pattern ? strcspn(text, PATTERN_BYTES) : strlen(text);
    while (fixed && text[fixed] && text[fixed] != '/')
        fixed--;
    const char *top = fixed ? pool_strndup(&pool, text, fixed) : "/";
    const char *below = path_below(folder, path_real(&pool, top));
    return covers_folder(&pool, setting, folder) ||
           (below && covers_folder(&pool, setting, path_join(&pool, top, below)));
}
