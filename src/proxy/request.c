/* Routes and rewrites requests. This is the one place where a credential's value is written. */
#include "proxy/request.h"

#include <ctype.h>
#include <event2/http.h>
#include <openssl/crypto.h>
#include <stdlib.h>

#include "base/text.h"
#include "proxy/upstream.h"

#define refuse(err, status, ...) (error_set((err), __VA_ARGS__), (unsigned)(status))

/* Whether any server might read a `..` segment into the path: some decode it twice, take \ for /,
 * or drop what follows a semicolon. */
static bool climbs(struct pool *pool, const char *target)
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

static unsigned route_credential(struct pool *pool, const struct lent_key *credential,
                                 const char *target, struct url *out, struct error *err)
{
    size_t length = strlen(credential->prefix);
    if (*target != '/')
        return refuse(err, HTTP_STATUS_BAD_REQUEST, "this is a credential's address, not a proxy");
    if (strlen(target) < length || CRYPTO_memcmp(target, credential->prefix, length) != 0 ||
        !strchr("/?", target[length]))
        return refuse(err, HTTP_STATUS_NOT_FOUND,
                      "the path is not under the credential's base URL");
    if (*credential->url.path && climbs(pool, target))
        return refuse(err, HTTP_STATUS_FORBIDDEN, "the path leads out of the credential's URL");
    *out = credential->url;
    out->path = pool_printf(pool, "%s%s", credential->url.path, target + length);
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

unsigned request_route(struct http_message *request, const struct service *listener,
                       const struct host *named, struct url *out, struct error *err)
{
    const char *target = request->target;
    unsigned method = request->parser.method;
    /* The answer to TRACE repeats the request, with the secrets that were added to it. */
    if (method == HTTP_TRACE || (method == HTTP_CONNECT && listener->kind != LISTEN_PROXY))
        return refuse(err, HTTP_STATUS_METHOD_NOT_ALLOWED, "%s is not passed on",
                      llhttp_method_name((llhttp_method_t)method));
    if (strchr(target, '\t'))
        return refuse(err, HTTP_STATUS_BAD_REQUEST, "the URL holds a control character");
    if (method == HTTP_CONNECT)
        return route_tunnel(&request->pool, target, out, err);
    if (listener->kind == LISTEN_CREDENTIAL)
        return route_credential(&request->pool, &listener->credential, target, out, err);
    if (listener->kind == LISTEN_PROXY)
        return url_parse(&request->pool, target, out, err) < 0 ? HTTP_STATUS_BAD_REQUEST : 0;
    *out = (struct url){.server = *named, .path = target};
    return *target == '/' ? 0 : refuse(err, HTTP_STATUS_BAD_REQUEST, "this address is not a proxy");
}

void request_write_head(const struct http_message *request, const struct service *listener,
                        const struct url *url, const struct upstream *upstream,
                        struct evbuffer *out)
{
    AUTO_POOL struct pool pool = {0};
    const struct lent_key *credential = &listener->credential;
    struct host server = url->server;
    if (server.port == (url->tls ? 443 : 80))
        server.port = 0;
    const char *authority = host_format(&pool, &server);
    /* Host names the server that was judged, whatever the client wrote there. */
    evbuffer_add_printf(out, "%s %s%s%s%s HTTP/1.1\r\nHost: %s\r\n",
                        llhttp_method_name((llhttp_method_t)request->parser.method),
                        upstream ? "http://" : "", upstream ? authority : "",
                        *url->path == '/' ? "" : "/", url->path, authority);
    if (upstream)
        upstream_add_authorization(upstream, out);
    if (credential->header)
        evbuffer_add_printf(out, "%s: %s\r\n", credential->header, credential->value);
    message_write_headers(request, (const char *[]){"Host", credential->header, NULL},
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
