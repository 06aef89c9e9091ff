/* Finds the secrets within a text: a URL's login and query, what follows a telling name, and words
 * that look like tokens. judge.c decides whether the rest of the text may stay. */
#include <ctype.h>

#include "scrub/scrubber.h"

#define URL_END SPACE "\"'<>,|"
#define WORD_END SPACE "\"'`;&|()<>\\"

#define COMMIT_VERBS                                                                           \
    "show diff difftree diffindex log checkout switch restore reset revert cherrypick rebase " \
    "merge mergebase revlist revparse catfile lstree blame"

struct scan {
    struct scrubber *s;
    const char *start, *at;
    unsigned flags;
    buffer out;
    struct scan_result found;
    const char *host, *path_end, *url_end, *query; /* of the last URL */
    size_t scheme_out, host_out;                   /* where those parts of it lie in `out` */
    const char *registry_option;                   /* the end of the last word such as --registry */
    bool has_url, in_registry, in_path;
    bool in_mysql; /* in a mysql command, where a password follows -p without a space */
    bool in_git, takes_commits;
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

/* A dropped word leaves '' behind, or else its option would take the next word as its value. */
static void drop_word(struct scan *x, size_t length)
{
    x->found.word_went |= !in_query(x);
    drop(x, length);
    put(x, x->out.count && *vec_last(&x->out) == ' ' && *x->at == ' ' ? "''" : "");
}

/* The URLs after a | go too, or Go would turn to the next registry when this one fails. */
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
    x->found.warning = x->in_registry
                           ? REGISTRY_FAILS
                           : "loses a URL inside, because its path seems to hold a token";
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
    /* A comma in a query is the value's, unless the next URL of a list follows. */
    while (x->query && *x->url_end == ',' &&
           !after_prefix(x->url_end + 1 + strspn(x->url_end + 1, LETTERS "+"), "://"))
        x->url_end += 1 + strcspn(x->url_end + 1, URL_END);
    vec_push(pool, &x->s->all_hosts, x->host);
    bool is_user = !strchr(login, ':') && !is_known_token(login, length) &&
                   (x->flags & SCAN_PATTERN ? is_plain_value(login) : is_ssh);
    if (!tells_nothing(0, login) && !is_user)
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

/* Plain words stay, also a list of them, unless the name could be short for a secret's. Any other
 * value may have been a filter, without which a server offers more. */
static bool is_secret_in_query(struct scan *x, const char *name, const char *value)
{
    AUTO_POOL struct pool pool = {0};
    unsigned traits = name_traits(x->s->policy, name, ~0U);
    bool tells = (traits & NAME_SECRET) ||
                 (strlen(name) <= 2 && strchr("ackpst", tolower((unsigned char)*name))) ||
                 name_ends_with(name, "code session sid");
    if (tells)
        return must_go(traits, GUARD_ALL, value);
    bool goes = false;
    strings items = text_split(&pool, value, ',');
    vec_each (item, &items)
        goes = goes ||
               must_go(traits, isalpha((unsigned char)**item) ? GUARD_VARIABLES : GUARD_ALL, *item);
    if (goes && !x->found.warning && !looks_random(value, strlen(value), 16, false))
        x->found.warning = "loses a value of its URL's query inside, because that may be a secret";
    return goes;
}

static bool is_secret_value(struct scan *x, const char *name, const char *value)
{
    if (same(name, "-u") || same(name, "--user"))
        return strchr(value, ':') && !strchr(value, '/');
    /* A script computes these, as in token=$token or a status line's "tokens: $n". */
    if (after_prefix(value, "$(") || (*value == '$' && strcasecmp(value + 1, name) == 0) ||
        (strspn(value, "$\\%") && name_ends_with(name, "tokens")))
        return false;
    return in_query(x) ? is_secret_in_query(x, name, value)
                       : must_go(name_traits(x->s->policy, name, NAME_SECRET | NAME_COUNT),
                                 GUARD_NONE, value);
}

/* After NAME, takes out the value of NAME=VALUE, "NAME": "VALUE" or --NAME VALUE. */
static void scan_assignment(struct scan *x, const char *name)
{
    const char *at = x->at + strspn(x->at, "\\\"'");
    at += strspn(at, " ");
    if (after_prefix(at, "://") || (!in_query(x) && (x->flags & SCAN_NAME)))
        return;
    /* Unlike the header X-Api-Key:VALUE, a script's name such as auth:test holds no value. */
    if (*x->at == ':' && islower((unsigned char)x->at[1]) && same(name, "auth"))
        return;
    if (*at == '=' || *at == ':')
        at += 1 + strspn(at + 1, " ");
    else if (at == x->at || *at == '-' || (*name != '-' && strcasecmp(name, "bearer") != 0))
        return;
    if (!in_query(x) && !same(name, "-u") && !same(name, "--user") &&
        !name_traits(x->s->policy, name, NAME_SECRET))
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

/* Commits, digests and the names of folders look random too, and are no secrets. A well-known way
 * to put a token in a URL is /t/TOKEN. */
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
    bool is_commit = x->takes_commits && (length == 40 || length == 64) && strchr(" .^", x->at[-1]);
    bool is_digest = x->at > x->start && (is_commit || strchr("@#:", x->at[-1])) &&
                     !word[strspn(word, DIGITS "abcdef")];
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
        x->takes_commits |= starts && x->in_git && name_is(word, COMMIT_VERBS);
        x->in_git |= same(word, "git");
        keep(x, strlen(word));
        if (x->at > x->url_end && x->has_url && name_traits(x->s->policy, word, NAME_REGISTRY))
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

struct scan_result scrub_scan(struct scrubber *s, const char *text, unsigned flags)
{
    struct scan x = {s,
                     text,
                     text,
                     flags,
                     .url_end = text,
                     .has_url = strstr(text, "://"),
                     .in_git = flags & SCAN_GIT};
    /* Each word is searched to its end more than once, so a long one would take too long. */
    for (const char *word = text; *word; word += strspn(word, SPACE)) {
        if (strcspn(word, SPACE) > WORD_LIMIT)
            return (struct scan_result){"", .word_went = true};
        word += strcspn(word, SPACE);
    }
    while (*x.at) {
        size_t length = strspn(x.at, WORD);
        if (x.at == text || strchr(SPACE "=", x.at[-1]))
            x.in_path = *x.at == '/' || after_prefix(x.at, "~/");
        if (strchr(";&|\n`()", *x.at))
            x.in_git = x.takes_commits = false;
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
