/* The forms of the values in [credential]. */
#include "keys/values.h"

#include "base/json.h"
#include "base/path.h"
#include "base/text.h"
#include "net/hosts.h"
#include "policy/values.h"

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

static int parse_command_line(struct pool *pool, struct setting *setting, struct error *err)
{
    return command_split(pool, setting->text, "/", &(strings){0}, err);
}

static int parse_user(struct pool *pool, struct setting *setting, struct error *err)
{
    if (strchr(setting->text, ':') || !same(text_printable(pool, setting->text), setting->text))
        return fail(err, "write the user's name alone, without a colon or a password");
    return 0;
}

static int parse_placeholder(struct pool *pool, struct setting *setting, struct error *err)
{
    if (setting->text[strspn(setting->text, LETTERS DIGITS "._-")])
        return fail(err, "write a made-up token, with letters, digits, '.', '_' and '-'");
    return 0;
}

static int parse_home_file(struct pool *pool, struct setting *setting, struct error *err)
{
    if (!path_stays_below(setting->text))
        return fail(err, "name a file relative to the home, without . or ..");
    return 0;
}

static int parse_agent(struct pool *pool, struct setting *setting, struct error *err)
{
    return name_is_valid(setting->text) ? 0 : fail(err, "write the NAME of a [login NAME]");
}

static int parse_object(struct pool *pool, struct setting *setting, struct error *err)
{
    json_auto_t *value = json_loads(setting->text, 0, NULL);
    return json_is_object(value) ? 0 : fail(err, "write one JSON object");
}

int parse_credential_url(struct pool *pool, struct setting *setting, struct error *err)
{
    struct url url;
    if (url_parse(pool, setting->text, &url, err) < 0)
        return -1;
    if (url.login || strchr(url.path, '?'))
        return fail(err, "write the URL without a login or a query");
    if (has_suffix(url.path, "*"))
        return fail(err, "write the URL without the *; it covers every path under it already");
    return 0;
}

static int parse_header(struct pool *pool, struct setting *setting, struct error *err)
{
    char *rest = pool_strdup(pool, setting->text);
    const char *name = text_trim(strsep(&rest, ":")), *scheme = rest ? text_trim(rest) : "";
    if (!made_of(name, NAME_BYTES) || (*scheme && !made_of(scheme, NAME_BYTES)))
        return fail(err, "write a header's name, such as x-api-key, or a name and a scheme, such "
                         "as Authorization: Bearer");
    setting->text = *scheme ? pool_printf(pool, "%s: %s", name, scheme) : name;
    return 0;
}

int keys_parse(struct pool *pool, struct setting *setting, struct error *err)
{
    static value_parser *const parsers[KEY_COUNT] = {
        [KEY_URL] = parse_credential_url,         [KEY_HEADER] = parse_header,
        [KEY_FROM_COMMAND] = parse_command_line,  [KEY_USER] = parse_user,
        [KEY_PLACEHOLDER] = parse_placeholder,    [KEY_HOME_LOGIN] = parse_home_file,
        [KEY_FROM_LOGIN] = parse_agent,           [KEY_PLACEHOLDER_JSON] = parse_object,
        [KEY_LOGIN_COMMAND] = parse_command_line, [KEY_LOGIN_TOKEN_URL] = parse_credential_url,
    };
    return parsers[setting->key] ? parsers[setting->key](pool, setting, err) : 0;
}
