/* Chains through another proxy. */
#include "proxy/upstream.h"

#include <event2/http.h>
#include <stdlib.h>

#include "base/text.h"
#include "proxy/message.h"

static const struct upstream *for_http, *for_https;
static strings no_proxy;

static const char *basic_authorization(struct pool *pool, const char *login)
{
    size_t length;
    const char *pair = strchr(login, ':') ? login : pool_printf(pool, "%s:", login);
    char *decoded = allocated(evhttp_uridecode(pair, 0, &length));
    const char *encoded = header_base64(pool, decoded, length);
    free(decoded);
    return pool_printf(pool, "Proxy-Authorization: Basic %s\r\n", encoded);
}

/* A bad URL is kept, with its problem, to fail the connections that need it. */
static const struct upstream *parse(struct pool *pool, const char *url)
{
    if (!url || !*url)
        return NULL;
    struct upstream *upstream = pool_alloc(pool, sizeof(*upstream));
    struct url parts;
    struct error err;
    if (url_parse_upstream(pool, url, &parts, &err) < 0) {
        upstream->problem = pool_strdup(pool, err.text);
        return upstream;
    }
    upstream->server = parts.server;
    upstream->authorization = parts.login ? basic_authorization(pool, parts.login) : "";
    return upstream;
}

void upstream_read(const json_t *given)
{
    const char *exceptions = json_field(given, "no_proxy");
    char *rest = exceptions ? pool_strdup(&proxy.pool, exceptions) : NULL;
    while (rest)
        vec_push(&proxy.pool, &no_proxy, strsep(&rest, ", \t"));
    for_http = parse(&proxy.pool, json_field(given, "http"));
    for_https = parse(&proxy.pool, json_field(given, "https"));
}

/* As in curl, a name also covers the names under it, with or without a leading dot. */
static bool no_proxy_covers(const char *item, const struct host *target)
{
    AUTO_POOL struct pool pool = {0};
    struct host entry;
    struct error err;
    if (target->kind == HOST_ADDRESS && address_within(&target->address, item))
        return true;
    if (host_parse(&pool, item + (*item == '.'), &entry, &err) < 0 ||
        (entry.port && entry.port != target->port))
        return false;
    return entry.kind == HOST_ANY || same(entry.name, target->name) ||
           has_suffix(target->name, pool_printf(&pool, ".%s", entry.name));
}

/* Loopback and link-local addresses would mean something else to a proxy on another machine. */
static bool is_local(const struct host *target)
{
    if (target->kind == HOST_ADDRESS)
        return address_classify(&target->address) > ADDRESS_OWN;
    return !host_needs_lookup(target);
}

const struct upstream *upstream_choose(const struct host *target, bool plain_http)
{
    const struct upstream *upstream = plain_http ? for_http : for_https;
    if (!upstream || is_local(target))
        return NULL;
    vec_each (item, &no_proxy)
        if (no_proxy_covers(*item, target))
            return NULL;
    return upstream;
}
