/* Where a request from inside may go, and the head that is sent there. */
#pragma once

#include "proxy/message.h"
#include "proxy/upstream.h"

struct route {
    struct url url; /* in the request's pool */
    /* The credential that grants it and is added to it, or else the listener that it came to. */
    const struct service *by;
    const struct lent_key *missed; /* a credential of the same host that is not for it, or NULL */
};

/* `named` is the server that the client believes it is talking to, or NULL if it dialled the proxy
 * or a credential's address. Returns 0, or the status to refuse the request with. */
unsigned request_route(struct http_message *request, const struct service *listener,
                       const struct url *named, struct route *out, struct error *err);
/* `upstream` is the proxy that `out` talks to, or NULL. */
void request_write_head(const struct http_message *request, const struct route *route,
                        const struct upstream *upstream, struct evbuffer *out);
/* A whole response of the helper's own, after which it closes the connection. */
const char *refusal_format(struct pool *pool, unsigned status, const char *text);
