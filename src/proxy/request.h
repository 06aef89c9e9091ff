/* Where a request from inside may go, and the head that is sent there. */
#pragma once

#include "proxy/config.h"
#include "proxy/message.h"

/* Finds the URL, in the request's pool. `named` is the host that a LISTEN_BY_NAME client dialled.
 * Returns 0, or the status to refuse it with. */
unsigned request_route(struct http_message *request, const struct service *listener,
                       const struct host *named, struct url *out, struct error *err);
/* `upstream` is the proxy that `out` talks to, or NULL. */
void request_write_head(const struct http_message *request, const struct service *listener,
                        const struct url *url, const struct upstream *upstream,
                        struct evbuffer *out);
/* A whole response of the helper's own, after which it closes the connection. */
const char *refusal_format(struct pool *pool, unsigned status, const char *text);
