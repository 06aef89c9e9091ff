/* What counts as a secret: a value with a telling name, any unknown value in a guarded place, and
 * within any text, a URL's login, what follows a telling name, and a word that looks random. */
#include <ctype.h>

#include "base/text.h"
#include "scrub/scrubber.h"

#define ALNUM LETTERS DIGITS
#define WORD ALNUM "_-"
#define SPACE " \t\n"
#define URL_END SPACE "\"'<>,|"

/* Lists of words, in lower case. */
static const char secret_parts[] = "token secret passw passphrase credential apikey accesskey "
                                   "privatekey cookie bearer auth extraheader webhook";
static const char secret_ends[] =
    "key keys pass pwd psw pw pat otp jwt dsn sig signature value sonarlogin";
static const char harmless_ends[] =
    "registry registryserver index url uri endpoint host hosts port proxy file path paths dir home "
    "helper provider providers command cmd args type method mode model region level env envvar "
    "envkey envkeys store format version timeout accept serverid flags rustlog editor pager shell "
    "profile target";
static const char counter_ends[] = "tokens limit budget ms ttl";
static const char guard_ends[] = "env envs envvars environment header headers params";
static const char token_starts[] = "sk- sk_ ghp_ gho_ ghs_ ghu_ github_pat_ glpat- xoxb- xoxp- "
                                   "pypi-ag akia aiza eyj";

enum where {
    AT_START,
    AT_END,
    ANYWHERE,
};

static bool has_word(const char *text, enum where where, const char *list)
{
    size_t size = where == AT_START ? 0 : strlen(text);
    for (size_t n; (n = strcspn(list, " ")); list += n + (list[n] ? 1 : 0))
        if (where == AT_START ? strncasecmp(text, list, n) == 0
            : where == AT_END ? size >= n && memcmp(text + size - n, list, n) == 0
                              : memmem(text, size, list, n) != NULL)
            return true;
    return false;
}

/* The end of a name, as its letters and digits in lower case. */
struct folded {
    char text[128];
};

static struct folded fold(const char *name, size_t length)
{
    struct folded out = {0};
    size_t count = 0;
    for (size_t i = length < sizeof(out) ? 0 : length - sizeof(out) + 1; i < length; i++)
        if (isalnum((unsigned char)name[i]))
            out.text[count++] = (char)tolower((unsigned char)name[i]);
    return out;
}

static bool ends_with(const char *name, const char *list)
{
    return has_word(fold(name, strlen(name)).text, AT_END, list);
}

static bool is_harmless(const char *name)
{
    return ends_with(name, harmless_ends) || same(name, "id") || same(name, "name") ||
           same(name, "username") || same(name, "GOAUTH") || same(name, "CC") ||
           same(name, "CXX") || same(name, "TZ") || same(name, "LANG");
}

static bool is_telling(const char *name)
{
    /* npm's keys begin with the registry, as in //host/:_password. */
    const char *own = after_prefix(name, "//") && strchr(name, ':') ? strrchr(name, ':') : name;
    struct folded folded = fold(own, strlen(own));
    char *author = strstr(folded.text, "author");
    if (author && !after_prefix(author, "authoriz"))
        *author = '-';
    /* git's signingkey names a key, whereas Gradle's signingKey holds one. */
    if (*name == '@' || same(name, "signingkey") || ends_with(name, "compat bypass hotkey") ||
        (is_harmless(name) && !strstr(folded.text, "webhook")))
        return false;
    return has_word(folded.text, ANYWHERE, secret_parts) ||
           has_word(folded.text, AT_END, secret_ends);
}

struct place place_within(struct place outer, const char *name)
{
    bool guards = outer.name && (is_telling(outer.name) || ends_with(outer.name, guard_ends));
    if (outer.name && strcasecmp(outer.name, "user") == 0 && strcasecmp(name, "signingkey") == 0)
        name = "signingkey";
    return (struct place){name, outer.name, NULL, outer.depth + 1, outer.guarded || guards};
}

/* The length of a reference to a variable: $NAME, ${NAME}, ${env.NAME} or {env:NAME}. */
static size_t reference_length(const char *text)
{
    if (text[0] == '$' && (isupper((unsigned char)text[1]) || text[1] == '_'))
        return 1 + strspn(text + 1, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_" DIGITS);
    const char *name = after_prefix(text, "${");
    const char *tagged = name ? name - 1 : text;
    if (has_word(tagged, AT_START, "{env: {input: {file:"))
        name = strchr(tagged, ':') + 1;
    const char *end = name ? name + strspn(name, WORD "./~?") : NULL;
    return end && *end == '}' ? (size_t)(end - text) + 1 : 0;
}

static size_t scheme_length(const char *value)
{
    size_t length = strspn(value, LETTERS);
    return value[length] == ' ' && has_word(value, AT_START, "bearer basic token") && length <= 6
               ? length + strspn(value + length, " ")
               : 0;
}

static bool tells_nothing(const char *name, const char *value)
{
    static const char *const plain[] = {"true", "false", "null", "yes", "no",
                                        "on",   "off",   "0",    "1",   "crewrt-placeholder"};
    const char *rest = value + scheme_length(value);
    while (reference_length(rest))
        rest += reference_length(rest) + (rest[reference_length(rest)] == ':' ? 1 : 0);
    array_each (word, plain)
        if (strcasecmp(value, *word) == 0)
            return true;
    return !rest[strspn(rest, "*")] ||
           (!value[strspn(value, DIGITS)] && ends_with(name, counter_ends));
}

static bool must_go(const char *name, bool guarded, const char *value)
{
    bool small_number = strlen(value) < 6 && !value[strspn(value, DIGITS ".")];
    return (is_telling(name) || (guarded && !is_harmless(name) && !small_number)) &&
           !tells_nothing(name, value);
}

/* Whether a run of letters and digits changes between their kinds as no real word does. */
static bool looks_random(const char *word, size_t length, size_t shortest)
{
    size_t run = 0, changes = 0;
    for (const unsigned char *c = (const unsigned char *)word; length--; c++) {
        if (!isalnum(*c))
            run = changes = 0;
        else if (run++)
            changes += !isdigit(*c) != !isdigit(c[-1]) ? 2U : isupper(*c) && islower(c[-1]);
        if (run >= shortest && changes * 3 >= run)
            return true;
    }
    return false;
}

struct scan {
    struct scrubber *s;
    const char *start, *at;
    buffer out;
    const char *host, *url_end, *query; /* of the last URL */
    bool in_path;
    bool in_mysql; /* whose password follows -p without a space */
    bool is_name;  /* so what looks like an assignment is none, as in @auth0:registry */
};

static void keep(struct scan *x, size_t length)
{
    buffer_add(x->s->pool, &x->out, x->at, length);
    x->at += length;
}

static void drop(struct scan *x, size_t length)
{
    x->at += length;
    if (x->at <= x->url_end)
        vec_push(x->s->pool, &x->s->hosts, x->host);
    else
        x->s->hostless = true;
}

/* People leave / and @ in passwords unescaped, so a host that cannot be one is part of a login. */
static void scan_url(struct scan *x)
{
    struct pool *pool = x->s->pool;
    bool is_ssh = x->at - x->start >= 3 && after_prefix(x->at - 3, "ssh");
    keep(x, 3);
    size_t whole = strcspn(x->at, SPACE "\""), authority = strcspn(x->at, SPACE "\"/?#");
    const char *colon = memchr(x->at, ':', authority);
    const char *sign = memrchr(x->at, '@', authority);
    if (!sign && colon && *x->at != '[' &&
        !strchr(URL_END "/?#:", colon[1 + strspn(colon + 1, DIGITS)]))
        sign = memrchr(x->at, '@', whole);
    const char *host = sign ? sign + 1 : x->at;
    const char *login = pool_strndup(pool, x->at, sign ? (size_t)(sign - x->at) : 0);
    x->host = pool_strndup(pool, host, strspn(host, WORD ".:[]"));
    x->url_end = host + strcspn(host, URL_END);
    x->query = memchr(host, '?', (size_t)(x->url_end - host));
    vec_push(pool, &x->s->all_hosts, x->host);
    if (!tells_nothing("", login) && !(is_ssh && !strchr(login, ':')))
        drop(x, (size_t)(host - x->at));
    keep(x, (size_t)(host - x->at) + strlen(x->host));
}

/* The length of USER:PASSWORD@ before a host, as proxies and databases are often written. */
static size_t login_length(const char *word, size_t length)
{
    if (word[length] != ':' || word[length + 1] == '/')
        return 0;
    const char *text = word + length, *sign = memrchr(text, '@', strcspn(text, URL_END));
    if (!sign || sign == text + 1)
        return 0;
    size_t host = strspn(sign + 1, WORD ".");
    const char *dot = memrchr(sign, '.', host + 1), *end = sign + 1 + host;
    bool is_host = (dot && isalpha((unsigned char)dot[1])) || *end == '(' ||
                   (*end == ':' && !after_prefix(sign, "@sha"));
    return is_host ? (size_t)(sign + 1 - word) : 0;
}

/* After NAME, takes out the value of NAME=VALUE, "NAME": "VALUE" or --NAME VALUE. */
static void scan_assignment(struct scan *x, const char *name)
{
    const char *at = x->at + strspn(x->at, "\\\"'");
    at += strspn(at, " ");
    bool in_query = x->query && x->at > x->query && x->at < x->url_end;
    bool is_login = same(name, "-u") || same(name, "--user");
    if (after_prefix(at, "://") || !(in_query || (!x->is_name && (is_telling(name) || is_login))))
        return;
    /* Unlike the header X-Api-Key:VALUE, a script's name such as auth:test holds no value. */
    if (*x->at == ':' && islower((unsigned char)x->at[1]) && same(name, "auth"))
        return;
    if (*at == '=' || *at == ':')
        at += 1 + strspn(at + 1, " ");
    else if (at == x->at || *at == '-' || (*name != '-' && strcasecmp(name, "bearer") != 0))
        return;
    at += after_prefix(at, "\\\"") ? 1 : 0;
    const char *ends = *at == '"' ? "\"" : *at == '\'' ? "'" : SPACE "\"'&;)";
    at += *at == '"' || *at == '\'' ? 1 : 0;
    at += scheme_length(at);
    size_t length = strcspn(at, ends);
    length -= length && at[length - 1] == '\\' ? 1 : 0;
    const char *value = pool_strndup(x->s->pool, at, length);
    if (is_login ? !strchr(value, ':') || strchr(value, '/')
                 : after_prefix(value, "$(") || !must_go(name, in_query, value))
        return;
    keep(x, (size_t)(at - x->at));
    drop(x, length);
}

/* Commits, digests and the names of folders look random too, and are no secrets. */
static bool is_token(const struct scan *x, size_t length)
{
    if (length >= 16 && has_word(x->at, AT_START, token_starts))
        return true;
    if (x->at < x->url_end)
        return looks_random(x->at, length, 16);
    bool is_digest =
        x->at > x->start && strchr("@#:", x->at[-1]) && strspn(x->at, DIGITS "abcdef") == length;
    return !x->in_path && !is_digest && looks_random(x->at, length, 20);
}

/* The length of /t/TOKEN in the path of a URL, which is how a conda channel takes one. */
static size_t channel_token_length(const struct scan *x)
{
    const char *token = x->at < x->url_end ? after_prefix(x->at, "/t/") : NULL;
    size_t length = token ? strspn(token, WORD) : 0;
    return length >= 8 ? strlen("/t/") + length : 0;
}

static void scan_word(struct scan *x, size_t length)
{
    bool starts = x->at == x->start || strchr(SPACE "\"'=", x->at[-1]);
    size_t login = starts ? login_length(x->at, strspn(x->at, WORD ".%+\\")) : 0;
    if (login) {
        drop(x, login);
    } else if (starts && x->in_mysql && after_prefix(x->at, "-p") && length > 2) {
        keep(x, 2);
        drop(x, strcspn(x->at, SPACE "\"':)"));
    } else if (is_token(x, length)) {
        drop(x, strspn(x->at, x->at < x->url_end ? WORD "." : WORD ".+/="));
    } else {
        const char *name = pool_strndup(x->s->pool, x->at, length);
        x->in_mysql |= has_word(name, AT_START, "mysql mariadb");
        keep(x, length);
        scan_assignment(x, name);
    }
}

static const char *scan(struct scrubber *s, const char *text, bool is_name)
{
    struct scan x = {s, text, text, .url_end = text, .is_name = is_name};
    /* Each word is searched to its end more than once, so a long one would take too long. */
    for (const char *word = text; *word; word += strspn(word, SPACE)) {
        size_t length = strcspn(word, SPACE);
        if (length > 8192) {
            scrub_give_up(s, "it holds a word of more than 8,192 bytes");
            return "";
        }
        word += length;
    }
    while (*x.at) {
        size_t length = strspn(x.at, WORD);
        if (x.at == text || strchr(SPACE "=", x.at[-1]))
            x.in_path = *x.at == '/' || after_prefix(x.at, "~/");
        if (after_prefix(x.at, "://"))
            scan_url(&x);
        else if (channel_token_length(&x))
            drop(&x, channel_token_length(&x));
        else if (reference_length(x.at))
            keep(&x, reference_length(x.at));
        else if (length)
            scan_word(&x, length);
        else
            keep(&x, 1);
    }
    return buffer_text(&x.out);
}

const char *scrub_text(struct scrubber *s, const char *text)
{
    return scan(s, text, false);
}

const char *scrub_name(struct scrubber *s, const char *name)
{
    if (strchr(name, '\n'))
        scrub_give_up(s, "a quote is not closed");
    return scan(s, name, true);
}

/* An item of a list may be the value of the flag before it, or a variable or header itself. */
static const char *scrub_item(struct scrubber *s, struct place place, const char *item)
{
    const char *flag = place.previous;
    size_t length = strspn(item, WORD);
    bool assigns = same(flag, "-e") || same(flag, "-H") ||
                   ends_with(*flag == '-' ? flag : "", guard_ends) ||
                   ends_with(place.name, guard_ends);
    if (assigns && (item[length] == '=' || item[length] == ':')) {
        const char *value = item + length + 1 + strspn(item + length + 1, " ");
        if (must_go(pool_strndup(s->pool, item, length), true, value))
            return pool_strndup(s->pool, item, length + 1);
    } else if (*flag == '-' && !flag[strspn(flag, WORD)] && *item != '-' &&
               (must_go(flag, false, item) || ((same(flag, "-u") || same(flag, "--user")) &&
                                               strchr(item, ':') && !strstr(item, "://")))) {
        return NULL;
    }
    return scrub_text(s, item);
}

/* The user chooses these names, so a tool may well be called 1password, or an alias keys. */
static bool is_version_or_alias(struct place place, const char *value)
{
    if (place.outer && same(place.outer, "overrides"))
        return *place.name == '/'; /* rustup's toolchain for a folder */
    if (place.outer && same(place.outer, "tools"))
        return same(value, "latest") || (strlen(value) < 12 && !value[strspn(value, DIGITS ".")]);
    return place.outer && same(place.outer, "alias") && (*value == '!' || strstr(value, " -"));
}

/* A command that is to fetch a key may simply hold it. */
static bool prints_key(const char *name, const char *value)
{
    return ends_with(name, "keyhelper") && has_word(value, AT_START, "echo printf") &&
           !strchr(value, '$');
}

const char *scrub_value(struct scrubber *s, struct place place, const char *value)
{
    if ((must_go(place.name, place.guarded, value) && !is_version_or_alias(place, value)) ||
        prints_key(place.name, value) || strstr(value, "PRIVATE KEY")) {
        const char *host = after_prefix(place.name, "//");
        if (host)
            vec_push(s->pool, &s->hosts, pool_strndup(s->pool, host, strcspn(host, "/")));
        else
            s->hostless = true;
        return NULL;
    }
    if (same(place.name, "signingkey"))
        return value;
    return place.previous ? scrub_item(s, place, value) : scrub_text(s, value);
}
