/* A client that speaks HTTP: to the proxy, to a credential's address, or to a server for
 * which the helper stands in. */
#pragma once

#include "proxy/proxy.h"

/* Whether a client that dialled `target`, by its name or through a forward, needs a session. If
 * not, it is taken to get a tunnel. */
bool session_wants(struct proxy *proxy, const struct service *listener, const struct host *target);
/* Takes over the socket and its place among `connections`. `named` is the host that the client
 * dialled, or NULL if it dialled the proxy or a credential's address. */
void session_start(struct proxy *proxy, const struct service *listener, int client,
                   const struct host *named);
/* Makes room by ending the oldest session whose client has stopped sending, if there is one. */
bool session_drop_abandoned(struct proxy *proxy);
