/* Parsers in the manner of values.c. */
#include "policy/credential_values.h"

#include "base/path.h"
#include "base/text.h"

#define BLANKS " \t"

static int read_word(struct pool *pool, const char **at, buffer *word, struct error *err)
{
    const char *c = *at;
    char quote = 0;
    for (; *c && (quote || !strchr(BLANKS, *c)); c++) {
        if (!quote && strchr("|&;<>`", *c))
            return fail(
                err, "no shell runs it, so %c means nothing; quote it, or write sh -c '...'", *c);
        if (quote ? *c == quote : *c == '"' || *c == '\'') {
            quote = (char)(quote ? 0 : *c);
            continue;
        }
        if (*c == '\\' && c[1] && (!quote || (quote == '"' && strchr("\"\\", c[1]))))
            c++;
        buffer_add(pool, word, c, 1);
    }
    *at = c;
    return quote ? fail(err, "a %c is not closed", quote) : 0;
}

int command_split(struct pool *pool, const char *line, const char *home, strings *out,
                  struct error *err)
{
    *out = (strings){0};
    while (*(line += strspn(line, BLANKS))) {
        buffer word = {0};
        if (after_prefix(line, "~/")) {
            buffer_add(pool, &word, home, strlen(home));
            line++;
        }
        if (read_word(pool, &line, &word, err) < 0)
            return -1;
        vec_push(pool, out, buffer_text(&word));
    }
    if (!out->count || !*out->items[0])
        return fail(err, "write a program, and then its arguments");
    if (*out->items[0] != '/' && strchr(out->items[0], '/'))
        return fail(err, "the program's path is not absolute; start it with / or ~/");
    return 0;
}

int parse_command_line(struct pool *pool, struct setting *setting, struct error *err)
{
    return command_split(pool, setting->text, "/", &(strings){0}, err);
}

int parse_user(struct pool *pool, struct setting *setting, struct error *err)
{
    if (strchr(setting->text, ':') || !same(text_printable(pool, setting->text), setting->text))
        return fail(err, "write the user's name alone, without a colon or a password");
    return 0;
}

int parse_placeholder(struct pool *pool, struct setting *setting, struct error *err)
{
    if (setting->text[strspn(setting->text, LETTERS DIGITS "._-")])
        return fail(err, "write a made-up token, with letters, digits, '.', '_' and '-'");
    return 0;
}

int parse_home_file(struct pool *pool, struct setting *setting, struct error *err)
{
    if (!path_stays_below(setting->text))
        return fail(err, "name a file relative to the home, without . or ..");
    return 0;
}
