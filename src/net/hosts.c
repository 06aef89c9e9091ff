/* Reads hosts, a policy's entries, and URLs. */
#include "net/hosts.h"

#include <ctype.h>
#include <strings.h>

#include "base/text.h"

enum {
    NAME_LIMIT = 253,
    LABEL_LIMIT = 63,
};

static bool has_only(const char *text, const char *characters)
{
    return text[strspn(text, characters)] == '\0';
}

/* This function and the read_ functions that return text give what is wrong, or NULL. */
static const char *check_name(const char *name)
{
    if (!*name)
        return "the name is empty";
    if (strchr(name, '*'))
        return "a * stands alone or as in *.example.com";
    if (!has_only(name, LETTERS DIGITS "-_.") || *name == '-')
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
    if (has_only(label, DIGITS) || (hex && has_only(hex, DIGITS "abcdef")))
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

static bool read_port(const char *text, uint16_t *out)
{
    uint64_t port;
    if (!has_only(text, DIGITS) || !parse_count(text, &port) || port < 1 || port > UINT16_MAX)
        return false;
    *out = (uint16_t)port;
    return true;
}

bool ports_parse(const char *text, uint16_t *first, uint16_t *more)
{
    AUTO_POOL struct pool pool = {0};
    char *end = pool_strdup(&pool, text);
    const char *start = strsep(&end, "-");
    uint16_t last;
    if (!read_port(start, first) || !read_port(end ? end : start, &last) || last < *first)
        return false;
    *more = (uint16_t)(last - *first);
    return true;
}

const char *ports_format(struct pool *pool, uint16_t first, uint16_t more)
{
    return more ? pool_printf(pool, "%u-%d", first, first + more) : pool_printf(pool, "%u", first);
}

static const char *read_ports(const char *text, bool is_entry, struct host *host)
{
    if (!text || (is_entry ? ports_parse(text, &host->port, &host->more_ports)
                           : read_port(text, &host->port)))
        return NULL;
    return is_entry ? "a port is a number from 1 to 65535, or a range such as 8000-8010"
                    : "a port is a number from 1 to 65535";
}

/* ADDRESS/BITS[:PORT]. Brackets may stand round an IPv6 address, or round its whole range. */
static const char *read_range(struct pool *pool, char *text, struct host *host)
{
    char *port = text + (*text == '[');
    char *address = strsep(&port, "/"), *length = strsep(&port, ":");
    char *bracketed = has_suffix(address, "]") ? address : length;
    if (*text == '[' && has_suffix(bracketed, "]"))
        bracketed[strlen(bracketed) - 1] = '\0';
    uint64_t width = strchr(address, ':') ? 128 : 32, bits;
    if (!address_parse(address, &host->address))
        return "give a host or a range such as 10.0.0.0/8, not a URL";
    if (!has_only(length, DIGITS) || !parse_count(length, &bits) || bits > width)
        return "a range ends in its number of bits, up to /32 for IPv4 and /128 for IPv6";
    host->bits = (uint8_t)(bits + 128 - width);
    struct in6_addr first = address_fill(&host->address, host->bits, false);
    host->kind = host->bits == 128 ? HOST_ADDRESS : HOST_RANGE;
    host->name = address_format(pool, &first);
    if (!IN6_ARE_ADDR_EQUAL(&first, &host->address))
        return pool_printf(pool, "a range starts with its first address; write %s",
                           host_format(pool, host));
    return read_ports(port, true, host);
}

static const char *read_host(struct pool *pool, char *text, bool is_entry, struct host *host)
{
    char *port = NULL, *colon = strchr(text, ':');
    if (strchr(text, '/'))
        return is_entry ? read_range(pool, text, host) : "give one host, not a URL or a range";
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
    return problem ? problem : read_ports(port, is_entry, host);
}

static int parse(struct pool *pool, const char *text, bool is_entry, struct host *out,
                 struct error *err)
{
    struct host host = {0};
    const char *problem = read_host(pool, pool_strdup(pool, text), is_entry, &host);
    if (problem)
        return fail(err, "'%s' is not a host: %s", text, problem);
    *out = host;
    return 0;
}

int host_parse(struct pool *pool, const char *text, struct host *out, struct error *err)
{
    return parse(pool, text, false, out, err);
}

int host_parse_entry(struct pool *pool, const char *text, struct host *out, struct error *err)
{
    return parse(pool, text, true, out, err);
}

const char *host_format(struct pool *pool, const struct host *host)
{
    const char *name = host->name;
    if (host->kind == HOST_SUFFIX)
        name = pool_printf(pool, "*.%s", name);
    if (host->kind == HOST_RANGE)
        name = pool_printf(pool, "%s/%d", name, host->bits - (strchr(name, ':') ? 0 : 96));
    if (strchr(name, ':') && (host->kind != HOST_RANGE || host->port))
        name = pool_printf(pool, "[%s]", name);
    if (!host->port)
        return name;
    return pool_printf(pool, "%s:%s", name, ports_format(pool, host->port, host->more_ports));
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
    const char *problem = read_host(pool, server, false, &url.server);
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
