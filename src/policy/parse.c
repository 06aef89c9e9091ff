/* inih finds each line's key, and a reader of our own keeps it from its traps. The reader hands
 * over only as much of a line as fits, without indentation, so nothing is split or taken for a
 * continuation. It keeps comments and sections to itself, because inih cuts long section names and
 * is silent about empty sections. A value is read from the reader's copy of the line, so it may be
 * longer than inih's 200 bytes, and have a " ;" inside quotes. */
#include "policy/parse.h"

#include <ctype.h>
#include <ini.h>
#include <sys/param.h>

#include "base/text.h"
#include "policy/expand.h"

enum {
    LINE_LIMIT = 8192
};

struct parser {
    struct pool *pool;
    struct policy_file *file;
    const char *next, *end;
    unsigned number;
    char *line;      /* the current one, trimmed */
    bool unanswered; /* inih got a line and has not called back */
    struct section section;
    bool section_bad;
    struct error err;
};

void finding_add(struct pool *pool, findings *list, struct origin at, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    vec_push(pool, list, (struct finding){at, pool_vprintf(pool, format, args)});
    va_end(args);
}

const char *finding_text(struct pool *pool, const struct finding *finding)
{
    return pool_printf(pool, "%s: %s", origin_text(pool, &finding->at), finding->message);
}

static void complain(struct parser *p, const char *message)
{
    finding_add(p->pool, &p->file->errors,
                (struct origin){p->file->path, p->file->layer, p->number}, "%s", message);
}

static bool is_comment(const char *text)
{
    return *text == ';' || *text == '#';
}

static bool ends_line(const char *rest)
{
    rest += strspn(rest, " \t");
    return !*rest || is_comment(rest);
}

/* Takes off quotes or a trailing comment, in place. `after_space`: a comment may start at once. */
static char *unquote(char *value, bool after_space, struct error *err)
{
    if (*value == '"' || *value == '\'') {
        char *close = strchr(value + 1, *value);
        if (!close || !ends_line(close + 1)) {
            error_set(err, "the quote does not close at the end of the value; write one value a "
                           "line, and put the other kind of quotes around one that holds quotes");
            return NULL;
        }
        *close = '\0';
        return value + 1;
    }
    for (char *c = value; *c; c++)
        if (is_comment(c) && (c == value ? after_space : c[-1] == ' ' || c[-1] == '\t')) {
            *c = '\0';
            break;
        }
    return text_trim(value);
}

/* NAME = "a value" is what people type for NAME=a value. */
static const char *unquote_assignment(struct pool *pool, char *value, struct error *err)
{
    size_t name = strspn(value, LETTERS DIGITS "_"), gap = strspn(value + name, " \t");
    if (!name || value[name + gap] != '=')
        return unquote(value, true, err);
    char *rest = value + name + gap + 1;
    size_t space = strspn(rest, " \t");
    rest = unquote(rest + space, space > 0, err);
    return rest ? pool_printf(pool, "%.*s=%s", (int)name, value, rest) : NULL;
}

/* Names an invisible or curly character from pasted text, which would make a deny match nothing. */
static const char *lookalike_in(const char *text)
{
    static const char *const marks[][2] = {
        {"\u00a0", "a no-break space"},  {"\u200b", "a zero-width space"},
        {"\ufeff", "a byte order mark"}, {"\u201c", "a curly quote"},
        {"\u201d", "a curly quote"},     {"\u2018", "a curly quote"},
    };
    if (text_is_ascii(text))
        return NULL;
    array_each (mark, marks) {
        const char *at = strstr(text, (*mark)[0]);
        if (at &&
            (at == text || has_suffix(text, (*mark)[0]) || is_comment(at + strlen((*mark)[0]))))
            return (*mark)[1];
    }
    return NULL;
}

/* Taken as one path, "/a, /b" would name nothing, and a deny would be skipped. */
static bool is_path_list(const char *value)
{
    static const char *const starts[] = {"/",       "~/", "${home}", "${workspace}", "${data_root}",
                                         "${cache}"};
    while (*(value += strcspn(value, " \t,"))) {
        value++;
        array_each (start, starts)
            if (after_prefix(value, *start))
                return true;
    }
    return false;
}

static int read_setting(struct parser *p, const char *name, char *value, struct setting *out)
{
    struct error *err = &p->err;
    *out = (struct setting){
        .group = p->section.group,
        .origin = {p->file->path, p->file->layer, p->number},
    };
    if (!p->section.name)
        return fail(err, "'%s' comes before any section; put a line such as [filesystem] above it",
                    name);
    if (lookalike_in(name))
        return fail(err, "the key has %s at its edge; retype it", lookalike_in(name));
    if (key_find(p->section.name, name, &out->key, err) < 0)
        return -1;
    bool quoted = *value == '"' || *value == '\'';
    out->raw = key_table[out->key].flags & KEY_ASSIGNS ? unquote_assignment(p->pool, value, err)
                                                       : unquote(value, true, err);
    if (!out->raw)
        return -1;
    if (!text_is_utf8(out->raw))
        return fail(err, "the value is not UTF-8; save the file as UTF-8");
    if (!quoted && (key_table[out->key].flags & KEY_GLOBS) && is_path_list(out->raw))
        return fail(err, "write one path a line; if this is one path, put it in quotes");
    const char *lookalike = lookalike_in(out->raw);
    return lookalike ? fail(err, "the value has %s at its edge; retype it", lookalike) : 0;
}

static int on_setting(void *context, const char *section, const char *name, const char *value)
{
    struct parser *p = context;
    struct setting setting;
    p->unanswered = false;
    if (p->section_bad)
        return 1;
    char *typed = p->line + strcspn(p->line, "=:");
    typed += *typed ? 1 : 0;
    if (read_setting(p, name, typed + strspn(typed, " \t"), &setting) < 0 ||
        (p->file->layer != LAYER_BUILT_IN && setting_check_value(&setting, &p->err) < 0))
        complain(p, p->err.text);
    else
        vec_push(p->pool, &p->file->settings, setting);
    return 1;
}

static void read_section(struct parser *p)
{
    char *close = strchr(p->line, ']');
    p->section_bad = true;
    if (!close || !ends_line(close + 1)) {
        complain(p, "write a section as [name], alone on its line");
        return;
    }
    *close = '\0';
    if (section_find(p->pool, p->line + 1, &p->section, &p->err) < 0)
        complain(p, p->err.text);
    else
        p->section_bad = false;
}

/* Skips at least all that inih would, or inih would take the line for a continuation. */
static const char *skip_indentation(const char *start, const char *stop)
{
    for (;;) {
        if (stop - start >= 3 && memcmp(start, "\ufeff", 3) == 0)
            start += 3;
        else if (stop - start >= 2 && memcmp(start, "\u00a0", 2) == 0)
            start += 2;
        else if (start < stop && isspace((unsigned char)*start))
            start++;
        else
            return start;
    }
}

/* The next line, or NULL if it is a comment or has been complained of. */
static char *take_line(struct parser *p)
{
    const char *start = p->next, *newline = memchr(start, '\n', (size_t)(p->end - start));
    const char *stop = newline ? newline : p->end;
    p->next = newline ? newline + 1 : p->end;
    p->number++;
    start = skip_indentation(start, stop);
    while (start < stop && isspace((unsigned char)stop[-1]))
        stop--;

    size_t length = (size_t)(stop - start);
    if (memchr(start, '\0', length))
        complain(p, "the line holds a NUL byte; save the file as plain UTF-8 text");
    else if (memchr(start, '\r', length))
        complain(p, "a carriage return stands alone; save the file with LF or CRLF line ends");
    else if (length && !is_comment(start))
        return pool_strndup(p->pool, start, length);
    return NULL;
}

static char *next_line(char *into, int room, void *context)
{
    struct parser *p = context;
    if (p->unanswered)
        complain(p, "expected KEY = VALUE, a [section] or a comment; a list takes one KEY = VALUE "
                    "a line");
    p->unanswered = false;
    while (p->next < p->end) {
        if (!(p->line = take_line(p)))
            continue;
        size_t length = strlen(p->line);
        if (*p->line == '[') {
            read_section(p);
        } else if (length > LINE_LIMIT) {
            complain(p, "the line is longer than 8192 bytes; shorten it");
        } else {
            p->unanswered = true;
            length = MIN(length, (size_t)room - 3);
            into[length] = '\0';
            return memcpy(into, p->line, length);
        }
    }
    return NULL;
}

static bool is_utf16(const char *text, size_t length)
{
    return length >= 2 &&
           (memcmp(text, "\xff\xfe", 2) == 0 || memcmp(text, "\xfe\xff", 2) == 0 ||
            (length >= 4 && !text[0] == !text[2] && !text[1] == !text[3] && !text[0] != !text[1]));
}

void policy_parse(struct pool *pool, struct policy_file *file, const char *text, size_t length)
{
    struct parser p = {.pool = pool, .file = file, .next = text, .end = text + length};
    if (is_utf16(text, length)) {
        p.number = 1;
        complain(&p, "the file is UTF-16; save it as UTF-8");
    } else if (ini_parse_stream(next_line, &p, on_setting, &p) != 0 && !file->errors.count) {
        complain(&p, "inih could not read the file");
    }
}

int policy_parse_option(struct pool *pool, const char *option, struct setting *out,
                        struct error *err)
{
    char *value = pool_strdup(pool, option), *name = strsep(&value, "=");
    char *dot = strrchr(name, '.');
    struct setting setting = {.origin = {pool_printf(pool, "-o %s", name), LAYER_FLAG, 0}};
    struct section section;
    if (!value || !dot)
        return fail(err, "%s: write -o SECTION.KEY=VALUE", setting.origin.file);
    *dot = '\0';
    if (section_find(pool, name, &section, err) < 0 ||
        key_find(section.name, text_trim(dot + 1), &setting.key, err) < 0)
        return fail_within(err, "%s: ", setting.origin.file);
    if (setting.key <= KEY_MATCH_USER)
        return fail(err, "%s: flags always apply; put [match] in a file", setting.origin.file);
    setting.group = section.group;
    setting.raw = value + strspn(value, " \t");
    if (setting_check(&setting, err) < 0)
        return -1;
    *out = setting;
    return 0;
}
