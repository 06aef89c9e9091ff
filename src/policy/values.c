/* One parser for each form of value. A message says what to write; the caller adds where. */
#include "policy/values.h"

#include <ctype.h>
#include <limits.h>
#include <seccomp.h>
#include <sys/param.h>

#include "base/feature.h"
#include "base/path.h"
#include "base/text.h"

bool made_of(const char *text, const char *bytes)
{
    return *text && !text[strspn(text, bytes)];
}

bool id_is_valid(const char *id)
{
    return strlen(id) <= ID_MAX && made_of(id, NAME_BYTES "/") && *id != '-' &&
           path_stays_below(id) && !strstr(id, "//") && !has_suffix(id, "/");
}

bool name_is_valid(const char *name)
{
    return id_is_valid(name) && !strchr(name, '/');
}

const char *name_from(struct pool *pool, const char *text, size_t limit)
{
    char *name = pool_strndup(pool, text, MIN(strlen(text), limit));
    for (char *c = name; *c; c++)
        if (!strchr(NAME_BYTES, *c) || (c == name && *c == '-'))
            *c = '_';
    return name_is_valid(name) ? name : "_";
}

int parse_text(struct pool *pool, struct setting *setting, struct error *err)
{
    return 0;
}

int parse_by_feature(struct pool *pool, struct setting *setting, struct error *err)
{
    feature_each (feature)
        if ((*feature)->parse && (*feature)->parse(pool, setting, err) < 0)
            return -1;
    return 0;
}

int parse_draft_name(struct pool *pool, struct setting *setting, struct error *err)
{
    if (name_is_valid(setting->text))
        return 0;
    return fail(err,
                "name a draft with at most %d letters, digits, '.', '_' and '-', but not . or .. "
                "and with no '-' first",
                ID_MAX);
}

/* A pattern that can never match would switch its file off without a word. */
int parse_name_pattern(struct pool *pool, struct setting *setting, struct error *err)
{
    bool is_id = setting->key == KEY_MATCH_REPO || setting->key == KEY_MATCH_AGENT;
    if (strpbrk(setting->text, ", \t|"))
        return fail(err, "write one pattern a line, and ? for a space in a name");
    if (setting->key != KEY_MATCH_REPO && strchr(setting->text, '/'))
        return fail(err, "a name has no /; for a command, write its base name");
    if (is_id && (!made_of(setting->text, NAME_BYTES "/*?[]!^:") || has_suffix(setting->text, "/")))
        return fail(err, "no ID can match; write letters, digits, '.', '_', '-' and wildcards, as "
                         "in acme/*");
    return 0;
}

int keyword_index(const char *keywords, const char *text)
{
    for (int index = 0; *keywords; index++) {
        size_t length = strcspn(keywords, "|");
        if (length == strlen(text) && strncasecmp(keywords, text, length) == 0)
            return index;
        keywords += length + (keywords[length] ? 1 : 0);
    }
    return -1;
}

int parse_switch(struct pool *pool, struct setting *setting, struct error *err)
{
    int index = keyword_index("no|yes|false|true|off|on|0|1", setting->text);
    if (index < 0)
        return fail(err, "write yes or no");
    setting->number = (uint64_t)index % 2;
    setting->text = setting->number ? "yes" : "no";
    return 0;
}

int parse_keyword(struct pool *pool, struct setting *setting, struct error *err)
{
    const char *keywords = key_table[setting->key].keywords;
    strings words = text_split(pool, keywords, '|');
    if (strings_contain(&words, "yes")) /* true, on and 1 then mean yes too */
        (void)parse_switch(pool, setting, err);
    int index = keyword_index(keywords, setting->text);
    if (index < 0)
        return fail(err, "choose from %s", text_join(pool, &words, ", "));
    setting->number = (uint64_t)index;
    setting->text = words.items[index];
    return 0;
}

int parse_path(struct pool *pool, struct setting *setting, struct error *err)
{
    if (*setting->text != '/')
        return fail(err, "the path is not absolute; start it with /, ~/ or a variable such as "
                         "${workspace}");
    setting->text = path_clean(pool, setting->text);
    return 0;
}

int parse_folder_pattern(struct pool *pool, struct setting *setting, struct error *err)
{
    if (*setting->text == '*')
        setting->text = path_clean(pool, setting->text);
    return parse_path(pool, setting, err);
}

int parse_device(struct pool *pool, struct setting *setting, struct error *err)
{
    if (parse_path(pool, setting, err) < 0)
        return -1;
    const char *name = path_below(setting->text, "/dev");
    return name && path_stays_below(name) ? 0 : fail(err, "name a device or a folder under /dev");
}

const char *as_subfolder(struct pool *pool, const char *text)
{
    return path_stays_below(text) ? path_clean(pool, text) + 1 : NULL;
}

int parse_relative(struct pool *pool, struct setting *setting, struct error *err)
{
    const char *path = as_subfolder(pool, setting->text);
    if (!path)
        return fail(err, "write a relative path, without . or ..");
    setting->text = path;
    return 0;
}

bool parse_limit(struct setting *setting, bool (*parse)(const char *, uint64_t *))
{
    setting->number = NO_LIMIT;
    return keyword_index("off|no|false|none", setting->text) >= 0 ||
           parse(setting->text, &setting->number);
}

/* A bare "30" is refused: it could mean days, and would be taken for seconds. */
int parse_age(struct pool *pool, struct setting *setting, struct error *err)
{
    if (made_of(setting->text, DIGITS) || !parse_limit(setting, parse_duration))
        return fail(err, "write a duration such as 90s, 15m, 2h or 30d, or off");
    return 0;
}

/* As for timeout(1), a bare number is seconds and 0 is off. */
int parse_timeout(struct pool *pool, struct setting *setting, struct error *err)
{
    if (!parse_limit(setting, parse_duration))
        return fail(err, "write a duration such as 90s, 15m or 2h, or off");
    if (!setting->number)
        setting->number = NO_LIMIT;
    return 0;
}

int parse_grace(struct pool *pool, struct setting *setting, struct error *err)
{
    if (!parse_duration(setting->text, &setting->number))
        return fail(err, "write a duration such as 0s, 20s or 2m");
    return 0;
}

int parse_room(struct pool *pool, struct setting *setting, struct error *err)
{
    if (!parse_limit(setting, parse_size) || !setting->number)
        return fail(err, "write a size above zero, such as 512M or 10G, or off");
    return 0;
}

int parse_amount(struct pool *pool, struct setting *setting, struct error *err)
{
    if (!parse_limit(setting, parse_count) || !setting->number)
        return fail(err, "write a whole number above zero, or off");
    return 0;
}

size_t variable_length(const char *text)
{
    return isdigit((unsigned char)*text) ? 0 : strspn(text, VARIABLE_BYTES);
}

int parse_variable(struct pool *pool, struct setting *setting, struct error *err)
{
    if (setting->text[variable_length(setting->text)])
        return fail(err, "write the name of one variable: letters, digits and _");
    return 0;
}

int parse_variable_pattern(struct pool *pool, struct setting *setting, struct error *err)
{
    if (!made_of(setting->text, VARIABLE_BYTES "*?[]!-"))
        return fail(err, "write one variable's name a line, or a pattern such as LC_*");
    return 0;
}

int parse_assignment(struct pool *pool, struct setting *setting, struct error *err)
{
    size_t length = variable_length(setting->text);
    if (!length || setting->text[length] != '=')
        return fail(err, "write NAME=VALUE, with letters, digits and _ in the name");
    return 0;
}

int parse_syscall(struct pool *pool, struct setting *setting, struct error *err)
{
    char *name = pool_strdup(pool, setting->text);
    for (char *c = name; *c; c++)
        *c = (char)(*c == '-' ? '_' : tolower((unsigned char)*c));
    if (seccomp_syscall_resolve_name(name) == __NR_SCMP_ERROR)
        return fail(err, "libseccomp knows no such system call; write one name a line, as in "
                         "syscalls(2)");
    setting->text = name;
    return 0;
}
