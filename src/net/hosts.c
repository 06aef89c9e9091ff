/* Reads hosts and URLs, and judges hosts against a policy's entries. */
#include "net/hosts.h"

#include <ctype.h>
#include <strings.h>

#include "base/text.h"

enum {
    NAME_LIMIT = 253,
    LABEL_LIMIT = 63,
    HTTP_PORT = 80,
    HTTPS_PORT = 443,
};

static bool only(const char *text, const char *characters)
{
    return text[strspn(text, characters)] == '\0';
}

/* This and the three readers below return what is wrong, or NULL. */
static const char *check_name(const char *name)
{
    if (!*name)
        return "the name is empty";
    if (strchr(name, '*'))
        return "a * stands alone or as in *.example.com";
    if (!only(name, LETTERS DIGITS "-_.") || *name == '-')
        return "a name has only ASCII letters, digits, dots and inner hyphens";
    if (strlen(name) > NAME_LIMIT)
        return "a name has at most 253 characters";
    const char *label = name;
    for (size_t length;; label += length + 1) {
        length = strcspn(label, ".");
        if (length == 0 || length > LABEL_LIMIT)
            return "each part of a name has 1 to 63 characters";
        if (!label[length])
            break;
    }
    /* Resolvers and proxies take 127.1 and 0x7f000001 for addresses. */
    const char *hex = after_prefix(label, "0x");
    if (only(label, DIGITS) || (hex && only(hex, DIGITS "abcdef")))
        return "an IPv4 address is four decimal numbers up to 255, without leading zeros";
    return NULL;
}

static const char *read_name(struct pool *pool, char *text, struct host *host)
{
    for (char *c = text; *c; c++)
        *c = (char)tolower((unsigned char)*c);
    if (has_suffix(text, ".") && !same(text, "*."))
        text[strlen(text) - 1] = '\0';
    if (address_parse(text, &host->address)) {
        host->kind = HOST_ADDRESS;
        host->name = address_format(pool, &host->address);
        return NULL;
    }
    if (strchr(text, ':'))
        return "it is no IPv6 address";
    const char *suffix = after_prefix(text, "*.");
    host->kind = suffix ? HOST_SUFFIX : same(text, "*") ? HOST_ANY : HOST_NAME;
    host->name = suffix ? suffix : text;
    return host->kind == HOST_ANY ? NULL : check_name(host->name);
}

static const char *read_port(const char *text, struct host *host)
{
    uint64_t port;
    if (!only(text, DIGITS) || !parse_count(text, &port) || port < 1 || port > UINT16_MAX)
        return "a port is a number from 1 to 65535";
    host->port = (uint16_t)port;
    return NULL;
}

static const char *read_host(struct pool *pool, char *text, struct host *host)
{
    char *port = NULL, *colon = strchr(text, ':');
    if (strchr(text, '/'))
        return "give one host, not a URL or a range";
    if (*text == '[') {
        char *end = strchr(++text, ']');
        if (!end || !colon || colon > end || (end[1] && end[1] != ':'))
            return "brackets hold an IPv6 address, as in [2001:db8::1]:443";
        port = end[1] ? end + 2 : NULL;
        *end = '\0';
    } else if (colon && !strchr(colon + 1, ':')) {
        port = colon + 1;
        *colon = '\0';
    }
    const char *problem = read_name(pool, text, host);
    return problem || !port ? problem : read_port(port, host);
}

int host_parse(struct pool *pool, const char *text, struct host *out, struct error *err)
{
    struct host host = {0};
    const char *problem = read_host(pool, pool_strdup(pool, text), &host);
    if (problem)
        return fail(err, "'%s' is not a host: %s", text, problem);
    *out = host;
    return 0;
}

const char *host_format(struct pool *pool, const struct host *host)
{
    const char *name = host->name;
    if (host->kind == HOST_SUFFIX)
        name = pool_printf(pool, "*.%s", name);
    else if (strchr(name, ':'))
        name = pool_printf(pool, "[%s]", name);
    return host->port ? pool_printf(pool, "%s:%u", name, host->port) : name;
}

static bool is_localhost(const struct host *host)
{
    return host->kind == HOST_NAME && same(host->name, "localhost");
}

bool host_needs_lookup(const struct host *host)
{
    return host->kind != HOST_ADDRESS && !is_localhost(host);
}

static bool is_localhost_address(const struct in6_addr *address)
{
    return address_within(address, "127.0.0.1") || IN6_IS_ADDR_LOOPBACK(address);
}

/* Whether the entry names this very address, leaving ports aside. */
static bool names_address(const struct host *entry, const struct in6_addr *address)
{
    if (entry->kind == HOST_ADDRESS)
        return IN6_ARE_ADDR_EQUAL(&entry->address, address);
    return is_localhost(entry) && is_localhost_address(address);
}

static bool names_host(const struct host *entry, const struct host *target)
{
    if (entry->kind == HOST_ANY)
        return true;
    if (target->kind == HOST_ADDRESS)
        return names_address(entry, &target->address);
    if (entry->kind == HOST_ADDRESS)
        return is_localhost(target) && is_localhost_address(&entry->address);
    if (entry->kind == HOST_NAME)
        return same(entry->name, target->name);
    size_t length = strlen(target->name), tail = strlen(entry->name);
    return length > tail && has_suffix(target->name, entry->name) &&
           target->name[length - tail - 1] == '.';
}

static bool allows_port(const struct host *entry, uint16_t port)
{
    return entry->port ? entry->port == port : port == HTTP_PORT || port == HTTPS_PORT;
}

static bool denies_port(const struct host *entry, uint16_t port)
{
    return !entry->port || entry->port == port;
}

/* A denial also covers the other ways to write an address. */
static bool denies_address(const struct host *entry, const struct in6_addr *address)
{
    struct in6_addr inner = address_unwrap(address);
    if (is_localhost(entry))
        return address_classify(address) == ADDRESS_LOOPBACK;
    return names_address(entry, address) || names_address(entry, &inner);
}

static const struct host *find_denial(const struct host_rules *rules, const struct host *target,
                                      const struct in6_addr *address)
{
    vec_each (entry, &rules->deny)
        if (denies_port(entry, target->port) &&
            (names_host(entry, target) || (address && denies_address(entry, address))))
            return entry;
    return NULL;
}

static struct host_verdict denied_by(const struct host *entry)
{
    return (struct host_verdict){false, "a deny entry covers it", entry};
}

static struct host_verdict allowed_by(const struct host *entry)
{
    return (struct host_verdict){true, "an allow entry covers it", entry};
}

static struct host_verdict verdict_of_mode(enum network_mode mode)
{
    static const char *const reasons[] = {
        [NETWORK_NONE] = "the network mode is none",
        [NETWORK_ALLOWLIST] = "no allow entry covers it",
        [NETWORK_PUBLIC] = "the network mode is public",
        [NETWORK_HOST] = "the network mode is host",
    };
    return (struct host_verdict){mode >= NETWORK_PUBLIC, reasons[mode], NULL};
}

static bool entries_count(const struct host_rules *rules)
{
    return rules->mode == NETWORK_ALLOWLIST || rules->mode == NETWORK_PUBLIC;
}

/* The further an address is from public, the more exactly an entry has to name it. */
static bool admits(const struct host *entry, const struct host *target,
                   const struct in6_addr *address, enum address_class class)
{
    if (names_address(entry, address))
        return true;
    if (class == ADDRESS_PRIVATE || class == ADDRESS_OWN)
        return entry->kind == HOST_NAME && names_host(entry, target);
    return class == ADDRESS_PUBLIC && names_host(entry, target);
}

struct host_verdict host_judge_address(const struct host_rules *rules, const struct host *target,
                                       const struct in6_addr *address, enum address_class class)
{
    static const char *const reasons[] = {
        [ADDRESS_PRIVATE] = "its address is private",
        [ADDRESS_OWN] = "its address is this host's own",
        [ADDRESS_LOOPBACK] = "its address is the host's loopback",
        [ADDRESS_LINK_LOCAL] = "its address is link-local",
        [ADDRESS_METADATA] = "its address is a cloud's metadata service",
        [ADDRESS_RESERVED] = "its address is reserved",
    };
    if (!entries_count(rules))
        return verdict_of_mode(rules->mode);
    const struct host *denial = find_denial(rules, target, address);
    if (denial)
        return denied_by(denial);
    vec_each (entry, &rules->allow)
        if (allows_port(entry, target->port) && admits(entry, target, address, class))
            return allowed_by(entry);
    if (class == ADDRESS_PUBLIC)
        return verdict_of_mode(rules->mode);
    return (struct host_verdict){false, reasons[class], NULL};
}

static struct host_verdict judge_localhost(const struct host_rules *rules,
                                           const struct host *target)
{
    struct in6_addr ipv4 = address_from_ipv4((uint8_t[]){127, 0, 0, 1});
    struct host_verdict verdict = host_judge_address(rules, target, &ipv4, ADDRESS_LOOPBACK);
    if (verdict.allowed)
        return verdict;
    return host_judge_address(rules, target, &in6addr_loopback, ADDRESS_LOOPBACK);
}

struct host_verdict host_judge(const struct host_rules *rules, const struct host *target)
{
    if (!entries_count(rules))
        return verdict_of_mode(rules->mode);
    if (target->kind == HOST_ADDRESS)
        return host_judge_address(rules, target, &target->address,
                                  address_classify(&target->address));
    if (target->kind != HOST_NAME)
        return (struct host_verdict){false, "a pattern is not a host", NULL};
    if (is_localhost(target))
        return judge_localhost(rules, target);
    const struct host *denial = find_denial(rules, target, NULL);
    if (denial)
        return denied_by(denial);
    vec_each (entry, &rules->allow)
        if (allows_port(entry, target->port) && names_host(entry, target))
            return allowed_by(entry);
    return verdict_of_mode(rules->mode);
}

struct host_verdict host_judge_lookup(const struct host_rules *rules, const struct host *name)
{
    struct host portless = *name;
    portless.port = 0;
    struct host_verdict verdict = host_judge(rules, &portless);
    if (verdict.allowed || verdict.entry || !entries_count(rules))
        return verdict;
    vec_each (entry, &rules->allow)
        if (names_host(entry, name))
            return allowed_by(entry);
    return verdict;
}

const char *host_remedy(struct pool *pool, const struct host *target,
                        const struct in6_addr *address)
{
    struct host entry = *target;
    if (address && address_classify(address) > ADDRESS_OWN && !is_localhost(target))
        entry = (struct host){HOST_ADDRESS, address_format(pool, address), *address, target->port};
    if (entry.port == HTTP_PORT || entry.port == HTTPS_PORT)
        entry.port = 0;
    return host_format(pool, &entry);
}

int url_parse(struct pool *pool, const char *text, struct url *out, struct error *err)
{
    struct url url = {.tls = strncasecmp(text, "https://", strlen("https://")) == 0};
    if (!url.tls && strncasecmp(text, "http://", strlen("http://")) != 0)
        return fail(err, "the URL must start with http:// or https://");
    for (const char *c = text; *c; c++)
        if ((unsigned char)*c <= ' ' || *c == '\x7f')
            return fail(err, "the URL holds a space or a control character");
    const char *start = strchr(text, '/') + 2;
    size_t length = strcspn(start, "/?#");
    char *server = pool_strndup(pool, start, length), *at = strrchr(server, '@');
    url.path = pool_strndup(pool, start + length, strcspn(start + length, "#"));
    if (at) {
        *at = '\0';
        url.login = server;
        server = at + 1;
    }
    /* What looks like the host may be half a password, so it is not repeated. */
    const char *problem = read_host(pool, server, &url.server);
    if (!problem && url.server.kind != HOST_NAME && url.server.kind != HOST_ADDRESS)
        problem = "it is a pattern";
    if (problem)
        return fail(err, "the URL has no valid host: %s", problem);
    if (!url.server.port)
        url.server.port = url.tls ? HTTPS_PORT : HTTP_PORT;
    *out = url;
    return 0;
}

int url_parse_upstream(struct pool *pool, const char *text, struct url *out, struct error *err)
{
    if (!strstr(text, "://"))
        text = pool_printf(pool, "http://%s", text);
    if (strncasecmp(text, "http://", strlen("http://")) != 0)
        return fail(err, "the URL of an upstream proxy must start with http://");
    struct url url;
    if (url_parse(pool, text, &url, err) < 0)
        return -1;
    /* http://name:12/34@proxy would otherwise be a request to name, port 12. */
    if (strchr(strstr(text, "://") + 3 + (url.login ? strlen(url.login) + 1 : 0), '@'))
        return fail(err, "in a proxy's password, write / as %%2F, ? as %%3F and # as %%23");
    *out = url;
    return 0;
}
