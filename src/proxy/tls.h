/* Verified TLS to a server, and TLS from a client that means to reach a credential's host. */
#pragma once

#include <event2/bufferevent.h>

#include "proxy/sockets.h"

struct handshake {
    const char *name;    /* the only one that the client may ask for */
    const char *problem; /* why the helper broke it off, or NULL */
};

/* These must run before confinement, since they read files: the first OpenSSL's configuration, and
 * the second the trusted certificates too. */
void tls_initialize(void);
void tls_read_authorities(void);
/* Takes over a connected socket. Nothing that is written leaves before the server has proved to be
 * `server`. NULL if TLS cannot be set up. */
struct bufferevent *tls_connect(int fd, const struct host *server);
/* Takes over a client's socket. `early`, which may be NULL, holds what was already read from it.
 * `handshake` must last as long as the connection. */
struct bufferevent *tls_accept(int fd, struct evbuffer *early, struct handshake *handshake);
/* Sends close_notify, if the connection uses TLS, so that the peer knows the data is whole. */
void tls_finish(struct bufferevent *connection);
/* How a connection with no more to read has ended. Without TLS, the answer is `otherwise`. */
enum ending tls_ending(struct bufferevent *connection, enum ending otherwise);
/* Why the connection failed, as static text, or NULL if TLS has nothing to say. */
const char *tls_problem(struct bufferevent *connection);
