/* Verified TLS to a server. */
#pragma once

#include <event2/bufferevent.h>

#include "net/hosts.h"

/* Reads the trusted certificates, so it comes before confinement. */
struct tls *tls_new(struct pool *pool);
/* Takes over a connected socket. Nothing that is written leaves before the server has proved to be
 * `server`. NULL if TLS cannot be set up. */
struct bufferevent *tls_connect(struct tls *tls, struct event_base *base, int fd,
                                const struct host *server);
/* Why the connection failed, as static text, or NULL if TLS has nothing to say. */
const char *tls_problem(struct bufferevent *connection);
