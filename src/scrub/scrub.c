/* Chooses a file's format, and reads the simple ones: lines of KEY=VALUE, git's config, and XML. */
#include <fnmatch.h>

#include "scrub/git_config.h"
#include "scrub/scrubber.h"

struct dialect {
    const char *separators;
    bool comments_trail;   /* outside quotes, # and ; start one after a space */
    bool indent_continues; /* a line that is indented more belongs to the one before */
    bool slash_continues;  /* so does the line after a backslash */
    bool quotes_continue;  /* and every line up to the closing quote */
    enum guard guard;
    bool ignores_bare_keys; /* a line with no value is dropped, where it would be a problem */
};

/* Reads a value, with the lines that continue it and without its comment. */
static char *read_value(struct scrubber *s, size_t indent)
{
    const struct dialect *dialect = s->dialect;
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
            const char *line = memrchr(s->at, '\n', (size_t)(next - s->at));
            if ((size_t)(next - line) <= indent + 1)
                break;
            s->at = line;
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

static void copy_setting(struct scrubber *s, const struct place *section, const char *indent)
{
    const char *start = s->at, *ends = pool_printf(s->pool, "%s\n", s->dialect->separators);
    const char *name = *s->at == '"' ? scrub_read_string(s, s->pool)
                                     : text_trim(scrub_take(s, strcspn(s->at, ends)));
    s->at += strspn(s->at, BLANK);
    bool has_value = !strchr("\n", *s->at);
    s->at += has_value && strchr(s->dialect->separators, *s->at) ? 1 : 0;
    s->at += strspn(s->at, BLANK);
    const char *key = pool_strndup(s->pool, start, (size_t)(s->at - start));
    if (!has_value && s->dialect->ignores_bare_keys)
        return;
    /* A key with no value is a switch, which stands in a section. */
    if (has_value ? strpbrk(name, "\\\n") != NULL
                  : !section->depth || name[strspn(name, LETTERS DIGITS "-")])
        scrub_give_up(s, "a line is not KEY = VALUE");

    name += after_prefix(name, "export ") ? strlen("export ") : 0;
    struct place *place = place_within(s, s->pool, section, name);
    char *value = read_value(s, strlen(indent));
    size_t length = strlen(value);
    bool quoted = length > 1 && strchr("\"'", *value) && value[length - 1] == *value;
    const char *quote = pool_strndup(s->pool, value, quoted);
    value[length - quoted] = '\0';
    const char *left = scrub_entry(s, place) ? scrub_value(s, place, value + quoted) : NULL;
    if (left)
        scrub_put(s, pool_printf(s->pool, "%s%s%s%s%s\n", indent, key, quote, left, quote));
}

/* The first word of a header says what its section holds, as in [credential "URL"]. */
static const struct place *copy_header(struct scrubber *s, const struct place *file,
                                       const char *header, const char *subsection)
{
    const char *word = pool_strndup(s->pool, header + 1, strcspn(header + 1, BLANK "]"));
    struct place *section = place_within(s, s->pool, file, word);
    if (subsection) {
        section = place_within(s, s->pool, section, subsection);
        section->inner_guard = section->guard;
    }
    if (!section->goes)
        scrub_put(s, pool_printf(s->pool, "%s\n", header));
    return section;
}

static void scrub_lines(struct scrubber *s)
{
    const struct place file = {"", "", .inner_guard = s->dialect->guard}, *section = &file;
    while (*s->at && !s->problem) {
        const char *indent = scrub_take(s, strspn(s->at, BLANK));
        if (strchr("#;!\n", *s->at)) {
            s->at += strcspn(s->at, "\n");
            s->at += *s->at ? 1 : 0;
        } else if (*s->at != '[') {
            copy_setting(s, section, indent);
        } else if (s->at[strcspn(s->at, "]\n")] != ']') {
            scrub_give_up(s, "a section's name is not closed");
        } else {
            const char *header = scrub_take(s, strcspn(s->at, "]") + 1);
            const char *rest = strpbrk(header, BLANK);
            section = copy_header(s, &file, header,
                                  rest ? pool_strndup(s->pool, rest + 1, strlen(rest) - 2) : NULL);
        }
    }
}

static void put_git_value(struct scrubber *s, const char *value)
{
    scrub_put(s, " = \"");
    for (const char *c = value; *c; c++) {
        scrub_put(s, strchr("\"\\\n", *c) ? "\\" : "");
        scrub_write(s, *c == '\n' ? "n" : c, 1);
    }
    scrub_put(s, "\"");
}

/* An included file may have any name, so whatever git could read counts as its configuration. */
static bool scrub_git(struct scrubber *s)
{
    git_entries entries = {0};
    if (s->at[git_config_outline(s->pool, s->at, &entries)] || !entries.count || entries.items->key)
        return false;
    vec_each (entry, &entries)
        if (entry->is_malformed)
            return false;
    const char *text = s->at;
    const struct place file = WHOLE_FILE, *section = &file;
    vec_each (entry, &entries) {
        s->at = text + entry->start;
        char *raw = scrub_take(s, entry->end - entry->start);
        if (!entry->key) {
            section = copy_header(s, &file, raw, strchr(raw, '"') ? entry->subsection : NULL);
            continue;
        }
        const char *key = pool_strndup(s->pool, raw, strlen(entry->key));
        struct place *place = place_within(s, s->pool, section, key);
        const char *left = scrub_entry(s, place) ? scrub_value(s, place, entry->value) : NULL;
        if (!left)
            continue;
        size_t indent = 0, length = strlen(raw);
        while (strchr(BLANK, text[entry->start - indent - 1]))
            indent++;
        while (strchr(BLANK, raw[length - 1]) && !strchr(raw, '\\'))
            length--;
        scrub_write(s, text + entry->start - indent,
                    indent + (same(left, entry->value) ? length : strlen(key)));
        if (!same(left, entry->value))
            put_git_value(s, left);
        scrub_put(s, "\n");
    }
    return true;
}

/* A file whose name tells no format. */
static void scrub_unknown(struct scrubber *s)
{
    if (s->at[strspn(s->at, SPACE)] == '{')
        scrub_json(s);
    else if (!scrub_git(s))
        scrub_lines(s);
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

static void copy_xml_text(struct scrubber *s, const struct place *place)
{
    const char *text = read_xml_text(s);
    char *value = text_trim(pool_strdup(s->pool, text));
    bool is_cdata = after_prefix(value, "<![CDATA[") && !s->problem && !strstr(value, "]]>")[3];
    if (is_cdata)
        *strstr(value += strlen("<![CDATA["), "]]>") = '\0';
    const char *left = *value ? scrub_value(s, place, value) : value;
    if (left && same(left, value))
        scrub_put(s, text);
    else if (left)
        scrub_put(s, is_cdata ? pool_printf(s->pool, "<![CDATA[%s]]>", left) : left);
}

static void scrub_xml(struct scrubber *s)
{
    const struct place file = WHOLE_FILE, *top = &file;
    for (copy_xml_text(s, top); *s->at && !s->problem; copy_xml_text(s, top)) {
        const char *tag = read_until(s, ">");
        if (!same(scrub_scan(s, tag, strchr(tag, '=') ? 0 : SCAN_IDS).left, tag))
            scrub_give_up(s, "a tag holds a secret");
        if (strrchr(tag, '<') != tag)
            scrub_give_up(s, "a tag or a comment is not closed");
        scrub_put(s, tag);
        if (tag[1] == '?' || has_suffix(tag, "/>"))
            continue;
        if (tag[1] != '/')
            top = place_within(s, s->pool, top,
                               pool_strndup(s->pool, tag + 1, strcspn(tag + 1, SPACE ">")));
        else if (top->outer)
            top = top->outer;
        else
            scrub_give_up(s, "its tags do not pair up");
    }
    if (top->outer)
        scrub_give_up(s, "its tags do not pair up");
}

/* The rows are in the order of names.format's keywords. Unless that key has a pattern for the path,
 * the first row that has one counts. */
static const struct format {
    const char *patterns[2];
    format_reader *read;
    struct dialect dialect;
} formats[] = {
    {{"*.json", "*.json[c5]"}, scrub_json},
    {{"*.toml"}, scrub_toml},
    {{"*.yaml", "*.yml"}, scrub_yaml},
    {{"*.xml"}, scrub_xml},
    {{0}, scrub_lines, {"=", .comments_trail = true, .ignores_bare_keys = true}}, /* rc */
    {{0}, scrub_lines, {BLANK, .comments_trail = true}},                          /* spaced */
    {{0}, scrub_lines, {"=:", .indent_continues = true}},                         /* indented */
    {{"*.properties"},
     scrub_lines,
     {"=:" BLANK, .slash_continues = true, .ignores_bare_keys = true}},
    {{"*.env", "*/.env.*"},
     scrub_lines,
     {"=", .comments_trail = true, .quotes_continue = true, .guard = GUARD_VARIABLES}},
    {{"*"},
     scrub_unknown,
     {"=", .comments_trail = true, .slash_continues = true, .quotes_continue = true}},
};

static const struct format *format_of(const struct policy *policy, const char *path)
{
    const struct format *stated = NULL;
    setting_each (line, policy, KEY_NAMES_FORMAT)
        if (fnmatch(strchr(line->text, ' ') + 1, path, FNM_CASEFOLD) == 0)
            stated = &formats[line->number];
    for (const struct format *format = formats; !stated; format++)
        array_each (pattern, format->patterns)
            if (*pattern && fnmatch(*pattern, path, FNM_CASEFOLD) == 0)
                return format;
    return stated;
}

bool scrub_knows(const struct policy *policy, const char *path)
{
    return format_of(policy, path)->read != scrub_unknown;
}

void scrub_write(struct scrubber *s, const char *text, size_t length)
{
    if (!s->muted && s->choose_entry && s->out.count + length > SCRUB_LIMIT)
        scrub_give_up(s, "its excerpt is larger than 1 MiB");
    else if (!s->muted)
        buffer_add(s->pool, &s->out, text, length);
}

/* The readers see no byte order mark, and a newline at the end of every line. */
const char *scrub_read(struct scrubber *s, format_reader *read, buffer *file)
{
    if (strlen(file->items) != file->count)
        return "it is binary, or UTF-16";
    char *text = file->items, *end = text;
    for (const char *c = after_prefix(text, "\ufeff") ? text + 3 : text; *c; c++)
        if (*c != '\r' || c[1] != '\n')
            *end++ = (char)(*c == '\r' ? '\n' : *c);
    *end = '\0';
    s->at = text;
    read(s);
    if (!s->problem)
        return NULL;
    size_t line = 1;
    for (const char *c = text; c < s->at && c[1]; c++)
        line += *c == '\n';
    return pool_printf(s->pool, "%s, near line %zu", s->problem, line);
}

static const char *read_copy(struct scrubber *s, const char *path, const char *bytes, size_t length)
{
    const struct format *format = format_of(s->policy, path);
    buffer file = {0};
    buffer_add(s->pool, &file, bytes, length);
    s->dialect = &format->dialect;
    return scrub_read(s, format->read, &file);
}

struct settings_reading {
    settings_visitor *visit;
    void *context;
};

static const char *visit_value(const struct scrubber *s, const struct place *place,
                               const char *value)
{
    const struct settings_reading *reading = s->context;
    const char *items[DEPTH_LIMIT + 1] = {0};
    for (const struct place *at = place; at->depth; at = at->outer)
        items[at->depth - 1] = at->name;
    reading->visit(reading->context, &(strings){items, place->depth}, value);
    return value;
}

const char *settings_visit(struct pool *pool, const struct policy *policy, const char *path,
                           const char *text, settings_visitor *visit, void *context)
{
    AUTO_POOL struct pool scratch = {0};
    struct settings_reading reading = {visit, context};
    struct scrubber s = {&scratch, policy, .choose_value = visit_value, .context = &reading};
    const char *problem = read_copy(&s, path, text, strlen(text));
    return problem ? pool_strdup(pool, problem) : NULL;
}

static strings copy_distinct(struct pool *pool, const strings *list)
{
    strings kept = {0};
    vec_each (text, list)
        if (**text && (!kept.count || !same(*text, *vec_last(&kept))))
            vec_push(pool, &kept, pool_strdup(pool, *text));
    return kept;
}

struct scrubbed scrub(struct pool *pool, const struct policy *policy, const char *path,
                      const char *bytes, size_t length)
{
    if (length > SCRUB_LIMIT)
        return (struct scrubbed){.problem = "it is larger than 1 MiB"};
    AUTO_POOL struct pool scratch = {0};
    struct scrubber s = {&scratch, policy};
    const char *problem = read_copy(&s, path, bytes, length);
    /* A variable that lost its value goes whole, and its other members may have come first. */
    if (!problem && s.spoiled.count) {
        vec_sort(&s.spoiled, compare_strings);
        s = (struct scrubber){&scratch, policy, .known_spoiled = s.spoiled, .hostless = s.hostless};
        problem = read_copy(&s, path, bytes, length);
    }
    if (problem)
        return (struct scrubbed){.problem = pool_strdup(pool, problem)};
    if (s.hostless)
        vec_each (host, &s.all_hosts)
            vec_push(&scratch, &s.hosts, *host);
    vec_sort(&s.hosts, compare_strings);
    return (struct scrubbed){pool_strdup(pool, buffer_text(&s.out)), NULL,
                             copy_distinct(pool, &s.hosts), copy_distinct(pool, &s.removed),
                             copy_distinct(pool, &s.warnings)};
}
