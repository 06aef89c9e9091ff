/* Chains through another proxy. */
#include "proxy/upstream.h"

#include <event2/http.h>
#include <openssl/evp.h>
#include <stdlib.h>

#include "base/text.h"

static const char *basic_authorization(struct pool *pool, const char *login)
{
    size_t length;
    const char *pair = strchr(login, ':') ? login : pool_printf(pool, "%s:", login);
    unsigned char *decoded = allocated(evhttp_uridecode(pair, 0, &length));
    unsigned char *encoded = pool_alloc(pool, 2 * length + 4);
    EVP_EncodeBlock(encoded, decoded, (int)length);
    free(decoded);
    return pool_printf(pool, "Basic %s", encoded);
}

const struct upstream *upstream_parse(struct pool *pool, const char *url)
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
    upstream->authorization = parts.login ? basic_authorization(pool, parts.login) : NULL;
    return upstream;
}

strings upstream_parse_exceptions(struct pool *pool, const char *no_proxy)
{
    char *list = pool_strdup(pool, no_proxy ? no_proxy : "");
    for (char *space = list; (space = strpbrk(space, " \t"));)
        *space = ',';
    return text_split(pool, list, ',');
}

/* As in curl, a name also covers the names under it, with or without a leading dot. */
static bool excepts(const char *item, const struct host *target)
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

const struct upstream *upstream_choose(const struct config *config, const struct host *target,
                                       bool plain_http)
{
    const struct upstream *upstream = plain_http ? config->http : config->https;
    if (!upstream || is_local(target))
        return NULL;
    vec_each (item, &config->no_proxy)
        if (excepts(*item, target))
            return NULL;
    return upstream;
}

void upstream_add_authorization(const struct upstream *upstream, struct evbuffer *out)
{
    if (upstream->authorization)
        evbuffer_add_printf(out, "Proxy-Authorization: %s\r\n", upstream->authorization);
}

int upstream_ask_for_tunnel(const struct upstream *upstream, const struct host *target, int fd)
{
    AUTO_POOL struct pool pool = {0};
    const char *name = host_format(&pool, target);
    struct evbuffer *request = allocated(evbuffer_new());
    evbuffer_add_printf(request, "CONNECT %s HTTP/1.1\r\nHost: %s\r\n", name, name);
    upstream_add_authorization(upstream, request);
    evbuffer_add(request, "\r\n", 2);
    /* An empty socket takes this much at once. */
    bool sent = evbuffer_write(request, fd) > 0 && evbuffer_get_length(request) == 0;
    evbuffer_free(request);
    return sent ? 0 : -1;
}
