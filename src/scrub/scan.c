/* Finds the secrets within a text: a URL's login and query, what follows a telling name, and words
 * that look like tokens. judge.c decides whether the rest of the text may stay. */
#include <ctype.h>

#include "scrub/scrubber.h"

#define URL_END SPACE "\"'<>,|"
#define WORD_END SPACE "\"'`;&|()<>\\"

struct scan {
    struct scrubber *s;
    const char *start, *at;
    unsigned flags;
    buffer out;
    struct findings found;
    const char *host, *path_end, *url_end, *query; /* of the last URL */
    size_t scheme_out, host_out;                   /* where those parts of it lie in `out` */
    const char *registry_option;                   /* the end of the last word such as --registry */
    bool in_registry, in_path;
    bool in_mysql; /* whose password follows -p without a space */
};

static void put(struct scan *x, const char *text)
{
    buffer_add(x->s->pool, &x->out, text, strlen(text));
}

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

static bool in_query(const struct scan *x)
{
    return x->query && x->at > x->query && x->at < x->url_end;
}

/* An empty word keeps the place, or else an option would take the next word for its value. */
static void drop_word(struct scan *x, size_t length)
{
    x->found.word_went |= !in_query(x);
    drop(x, length);
    put(x, x->out.count && *vec_last(&x->out) == ' ' && *x->at == ' ' ? "''" : "");
}

/* After a bar, Go would turn to the next registry of its list when this one fails. */
static void drop_url(struct scan *x)
{
    size_t length = (size_t)(x->url_end - x->at);
    while (strchr(");`\\", x->at[length - 1]))
        length--;
    x->query = NULL;
    x->out.count = x->in_registry ? x->host_out : x->scheme_out;
    if (x->in_registry) {
        drop(x, x->at[length] == '|' ? strcspn(x->at, SPACE "\"'") : length);
        put(x, NO_REGISTRY);
    } else {
        drop_word(x, length);
    }
    *(x->in_registry ? &x->found.registry_went : &x->found.url_went) = true;
}

/* People leave / and @ in passwords unescaped, so a host that cannot be one is part of a login. */
static void scan_url(struct scan *x)
{
    struct pool *pool = x->s->pool;
    bool is_ssh = x->at - x->start >= 3 && after_prefix(x->at - 3, "ssh");
    size_t scheme = 0;
    while (scheme < x->out.count && strchr(LETTERS "+", x->out.items[x->out.count - scheme - 1]))
        scheme++;
    x->scheme_out = x->out.count - scheme;
    x->in_registry = (x->flags & SCAN_REGISTRY) ||
                     (x->registry_option && (size_t)(x->at - x->registry_option) <= scheme + 2);
    keep(x, strlen("://"));
    x->host_out = x->out.count;
    size_t whole = strcspn(x->at, SPACE "\""), authority = strcspn(x->at, SPACE "\"/?#");
    const char *colon = memchr(x->at, ':', authority);
    const char *sign = memrchr(x->at, '@', authority);
    if (!sign && colon && *x->at != '[' &&
        !strchr(URL_END "/?#:", colon[1 + strspn(colon + 1, DIGITS)]))
        sign = memrchr(x->at, '@', whole);
    const char *host = sign ? sign + 1 : x->at;
    size_t length = sign ? (size_t)(sign - x->at) : 0;
    const char *login = pool_strndup(pool, x->at, length);
    x->host = pool_strndup(pool, host, strspn(host, WORD ".:[]"));
    x->url_end = host + strcspn(host, URL_END);
    x->path_end = host + strcspn(host, URL_END "?#;=");
    x->query = memchr(host, '?', (size_t)(x->url_end - host));
    vec_push(pool, &x->s->all_hosts, x->host);
    bool is_user = !strchr(login, ':') && !is_known_token(login, length) &&
                   (x->flags & SCAN_PATTERN ? is_plain_setting("", login) : is_ssh);
    if (!tells_nothing("", login) && !is_user)
        drop(x, (size_t)(host - x->at));
    keep(x, (size_t)(host - x->at) + strlen(x->host));
}

/* The length of USER:PASSWORD@ before a host, as proxies and databases are often written. */
static size_t login_length(const char *word)
{
    const char *text = word + strspn(word, WORD ".%+\\");
    if (*text != ':' || text[1] == '/')
        return 0;
    const char *sign = memrchr(text, '@', strcspn(text, URL_END));
    if (!sign || sign == text + 1)
        return 0;
    size_t host = strspn(sign + 1, WORD ".");
    const char *dot = memrchr(sign, '.', host + 1), *end = sign + 1 + host;
    bool is_host = (dot && isalpha((unsigned char)dot[1])) || *end == '(' ||
                   (*end == ':' && !after_prefix(sign, "@sha"));
    return is_host ? (size_t)(sign + 1 - word) : 0;
}

/* In a query, a name of a letter or two says too little to let even a plain word stay. */
static bool is_secret_value(const struct scan *x, const char *name, const char *value)
{
    if (same(name, "-u") || same(name, "--user"))
        return strchr(value, ':') && !strchr(value, '/');
    bool is_plain = strlen(name) > 2 && !name_ends_with(name, "code session sid") &&
                    isalpha((unsigned char)*value);
    enum guard guard = !in_query(x) ? GUARD_NONE : is_plain ? GUARD_VARIABLES : GUARD_ALL;
    /* A script computes these, as in token=$token or a status line's "tokens: $n". */
    bool is_computed = after_prefix(value, "$(") ||
                       (strspn(value, "$\\%") && name_ends_with(name, "tokens")) ||
                       (*value == '$' && strcasecmp(value + 1, name) == 0);
    return !is_computed && must_go(name, guard, value);
}

/* After NAME, takes out the value of NAME=VALUE, "NAME": "VALUE" or --NAME VALUE. */
static void scan_assignment(struct scan *x, const char *name)
{
    const char *at = x->at + strspn(x->at, "\\\"'");
    at += strspn(at, " ");
    bool may_tell = name_is_telling(name) || same(name, "-u") || same(name, "--user");
    if (after_prefix(at, "://") || !(in_query(x) || (may_tell && !(x->flags & SCAN_NAME))))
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
    if (is_secret_value(x, name, pool_strndup(x->s->pool, at, length))) {
        keep(x, (size_t)(at - x->at));
        drop_word(x, length);
    }
}

/* Commits, digests and the names of folders look random too, and are no secrets. A conda channel
 * takes its token as /t/TOKEN. */
static bool is_token(const struct scan *x, const char *word)
{
    size_t length = strlen(word);
    if (is_known_token(word, length))
        return true;
    if (x->at < x->url_end) {
        bool ids_stay = (x->in_registry || (x->flags & SCAN_PATTERN)) && x->at < x->path_end;
        bool is_uuid = !word[strspn(word, DIGITS "abcdefABCDEF-")] && length == 36 &&
                       word[8] == '-' && word[23] == '-';
        return (length >= 8 && after_prefix(x->at - 3, "/t/")) ||
               (is_uuid && !ids_stay && !in_query(x) && !(x->flags & SCAN_NAME)) ||
               looks_random(word, length, 16, ids_stay);
    }
    bool is_digest =
        x->at > x->start && strchr("@#:", x->at[-1]) && !word[strspn(word, DIGITS "abcdef")];
    return !x->in_path && !is_digest && looks_random(word, length, 20, x->flags & SCAN_IDS);
}

static void scan_word(struct scan *x, const char *word)
{
    bool starts = x->at == x->start || strchr(SPACE "\"'=", x->at[-1]);
    if (starts && login_length(x->at)) {
        drop(x, login_length(x->at));
    } else if (starts && x->in_mysql && after_prefix(word, "-p") && word[2]) {
        keep(x, 2);
        drop_word(x, strcspn(x->at, SPACE "\"':)"));
    } else if (!is_token(x, word)) {
        x->in_mysql |= starts_with_any(word, "mysql mariadb");
        keep(x, strlen(word));
        if (x->at > x->url_end && name_is_registry(word))
            x->registry_option = x->at;
        scan_assignment(x, word);
    } else if (x->at < x->url_end && !in_query(x)) {
        drop_url(x);
    } else {
        while (x->out.count && !strchr(WORD_END "=:?", *vec_last(&x->out)))
            x->out.count--;
        drop_word(x, strcspn(x->at, in_query(x) ? WORD_END "," : WORD_END));
    }
}

struct findings scrub_scan(struct scrubber *s, const char *text, unsigned flags)
{
    struct scan x = {s, text, text, flags, .url_end = text};
    /* Each word is searched to its end more than once, so a long one would take too long. */
    for (const char *word = text; *word; word += strspn(word, SPACE)) {
        if (strcspn(word, SPACE) > WORD_LIMIT)
            return (struct findings){"", .word_went = true};
        word += strcspn(word, SPACE);
    }
    while (*x.at) {
        size_t length = strspn(x.at, WORD);
        if (x.at == text || strchr(SPACE "=", x.at[-1]))
            x.in_path = *x.at == '/' || after_prefix(x.at, "~/");
        if (after_prefix(x.at, "://"))
            scan_url(&x);
        else if (reference_length(x.at))
            keep(&x, reference_length(x.at));
        else if (length)
            scan_word(&x, pool_strndup(s->pool, x.at, length));
        else
            keep(&x, 1);
    }
    x.found.left = buffer_text(&x.out);
    return x.found;
}
