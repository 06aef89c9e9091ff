/* Routes and rewrites requests. */
#include "proxy/request.h"

#include <ctype.h>
#include <event2/http.h>
#include <openssl/crypto.h>
#include <stdlib.h>

#include "base/text.h"
#include "proxy/lent_keys.h"

#define refuse(err, status, ...) (error_set((err), __VA_ARGS__), (unsigned)(status))

/* Whether any server might read a `..` segment into the path: some decode it twice, take \ for /,
 * or drop what follows a semicolon. */
static bool has_dot_dot_segment(struct pool *pool, const char *target)
{
    char *path = pool_strndup(pool, target, strcspn(target, "?"));
    for (int round = 0; round < 2; round++) {
        size_t length;
        char *decoded = allocated(evhttp_uridecode(path, 0, &length));
        path = pool_strdup(pool, decoded);
        free(decoded);
        if (strlen(path) != length)
            return true;
    }
    while (path)
        if (same(strsep(&path, "/\\;?#"), ".."))
            return true;
    return false;
}

/* Routes a request that came to a credential's base URL. */
static unsigned route_base_url(struct http_message *request, const struct lent_key *key,
                               struct url *out, struct error *err)
{
    const char *target = request->target;
    size_t length = strlen(key->prefix);
    if (*target != '/')
        return refuse(err, HTTP_STATUS_BAD_REQUEST, "this is a credential's address, not a proxy");
    if (strlen(target) < length || CRYPTO_memcmp(target, key->prefix, length) != 0 ||
        !strchr("/?", target[length]))
        return refuse(err, HTTP_STATUS_NOT_FOUND,
                      "the path is not under the credential's base URL");
    if (*key->url.path && has_dot_dot_segment(&request->pool, target))
        return refuse(err, HTTP_STATUS_FORBIDDEN, "the path leads out of the credential's URL");
    if (!lent_key_takes(key, request->method))
        return refuse(err, HTTP_STATUS_FORBIDDEN,
                      "%s is refused. To permit it, add to [credential %s]: method = %s",
                      request->method, key->name, request->method);
    *out = key->url;
    out->path = pool_printf(&request->pool, "%s%s", key->url.path, target + length);
    return 0;
}

static bool has_placeholder(const struct http_message *request, const struct lent_key *key)
{
    vec_each (header, &request->headers)
        if (strstr(header->value, key->placeholder))
            return true;
    return false;
}

/* Of the credentials for this URL and method, the one with the longest path is taken. */
static unsigned choose_key(struct http_message *request, struct route *route, struct error *err)
{
    const struct service *chosen = NULL;
    route->missed = lent_key_on(&route->url.server);
    vec_each (service, &proxy.keys) {
        const struct lent_key *key = &service->credential;
        if (!lent_key_covers(key, &route->url) ||
            (key->on_demand && !has_placeholder(request, key)))
            continue;
        if (*key->url.path && has_dot_dot_segment(&request->pool, route->url.path))
            return refuse(err, HTTP_STATUS_FORBIDDEN, "the path leads out of the credential's URL");
        if (!lent_key_takes(key, request->method))
            route->missed = key;
        else if (!chosen || strlen(key->url.path) >= strlen(chosen->credential.url.path))
            chosen = service;
    }
    if (chosen)
        *route = (struct route){route->url, chosen};
    return 0;
}

static bool names_another_host(struct http_message *request, const struct host *server)
{
    struct error ignored;
    struct host given;
    vec_each (header, &request->headers)
        if (header_is(header, "Host") &&
            (host_parse(&request->pool, header->value, &given, &ignored) < 0 ||
             given.kind != server->kind || !same(given.name, server->name) ||
             (given.port && given.port != server->port)))
            return true;
    return false;
}

static unsigned route_named(struct http_message *request, const struct url *named, struct url *out,
                            struct error *err)
{
    if (*request->target != '/')
        return refuse(err, HTTP_STATUS_BAD_REQUEST, "this address is not a proxy");
    if (lent_key_on(&named->server) && names_another_host(request, &named->server))
        return refuse(err, HTTP_STATUS_MISDIRECTED_REQUEST,
                      "this connection is to %s, and the Host header names another",
                      host_format(&request->pool, &named->server));
    *out = (struct url){.tls = named->tls, .server = named->server, .path = request->target};
    return 0;
}

static unsigned route_tunnel(struct pool *pool, const char *target, struct url *out,
                             struct error *err)
{
    *out = (struct url){.path = ""};
    if (host_parse(pool, target, &out->server, err) < 0 || !out->server.port ||
        (out->server.kind != HOST_NAME && out->server.kind != HOST_ADDRESS))
        return refuse(err, HTTP_STATUS_BAD_REQUEST, "CONNECT takes a valid HOST:PORT");
    return 0;
}

/* The answer to TRACE, and to IIS's TRACK, repeats the request with the secrets that were added to
 * it. Some servers take a method in any letter case. */
static bool is_withheld(const char *method)
{
    return strcasecmp(method, "TRACE") == 0 || strcasecmp(method, "TRACK") == 0 ||
           strcasecmp(method, "CONNECT") == 0;
}

unsigned request_route(struct http_message *request, const struct service *listener,
                       const struct url *named, struct route *out, struct error *err)
{
    unsigned status;
    bool tunnel = method_is(request, "CONNECT");
    *out = (struct route){.by = listener};
    if (tunnel ? named || listener->kind != LISTEN_PROXY : is_withheld(request->method))
        return refuse(err, HTTP_STATUS_METHOD_NOT_ALLOWED, "%s is not passed on", request->method);
    if (strchr(request->target, '\t'))
        return refuse(err, HTTP_STATUS_BAD_REQUEST, "the URL holds a control character");
    if (tunnel)
        return route_tunnel(&request->pool, request->target, &out->url, err);
    if (listener->kind == LISTEN_CREDENTIAL)
        return route_base_url(request, &listener->credential, &out->url, err);
    if (named)
        status = route_named(request, named, &out->url, err);
    else
        status = url_parse(&request->pool, request->target, &out->url, err) < 0
                     ? HTTP_STATUS_BAD_REQUEST
                     : 0;
    return status ? status : choose_key(request, out, err);
}

static strings headers_to_drop(struct pool *pool, const struct http_message *request,
                               const struct route *route)
{
    /* Many servers let these stand for the method. */
    static const char *const overrides[] = {"X-HTTP-Method-Override", "X-HTTP-Method",
                                            "X-Method-Override"};
    const struct lent_key *key = &route->by->credential, *missed = route->missed;
    strings drop = {0};
    vec_push(pool, &drop, "Host");
    if (key->header)
        vec_push(pool, &drop, key->header);
    if (key->methods.count)
        array_each (name, overrides)
            vec_push(pool, &drop, *name);
    /* A server would take the placeholder for a wrong key, and refuse even what is public. */
    vec_each (header, &request->headers)
        if (missed && strstr(header->value, missed->placeholder))
            vec_push(pool, &drop, header->name);
    return drop;
}

void request_write_head(const struct http_message *request, const struct route *route,
                        const struct upstream *upstream, struct evbuffer *out)
{
    AUTO_POOL struct pool pool = {0};
    const struct url *url = &route->url;
    struct host server = url->server;
    if (server.port == (url->tls ? HTTPS_PORT : HTTP_PORT))
        server.port = 0;
    const char *authority = host_format(&pool, &server);
    /* Host names the server that was judged, whatever the client wrote there. */
    evbuffer_add_printf(out, "%s %s%s%s%s HTTP/1.1\r\nHost: %s\r\n%s", request->method,
                        upstream ? "http://" : "", upstream ? authority : "",
                        *url->path == '/' ? "" : "/", url->path, authority,
                        upstream ? upstream->authorization : "");
    if (route->by->kind == LISTEN_CREDENTIAL)
        lent_key_write(&route->by->credential, out);
    message_write_headers(request, headers_to_drop(&pool, request, route).items,
                          !request->keep_alive, out);
}

/* llhttp's own names are those of its constants, such as BAD_REQUEST. */
static const char *status_name(struct pool *pool, unsigned status)
{
    char *name = pool_strdup(pool, llhttp_status_name((llhttp_status_t)status));
    for (size_t i = 1; name[i]; i++)
        if (name[i] == '_')
            name[i] = ' ';
        else if (name[i - 1] != ' ')
            name[i] = (char)tolower(name[i]);
    return name;
}

const char *refusal_format(struct pool *pool, unsigned status, const char *text)
{
    const char *body = pool_printf(pool, "crewrt: %s\n", text);
    /* The text stands in the status line too, which is all that most tools show of a tunnel. */
    return pool_printf(pool,
                       "HTTP/1.1 %u %s (crewrt: %s)\r\nContent-Type: text/plain; charset=utf-8\r\n"
                       "Content-Length: %zu\r\nConnection: close\r\n\r\n%s",
                       status, status_name(pool, status), text_printable(pool, text), strlen(body),
                       body);
}
