/* A client that speaks HTTP: to the proxy, to a credential's address, or to a server for
 * which the helper stands in. */
#pragma once

#include "proxy/proxy.h"

/* Takes over the socket and its place among `connections`. `named` is the server that the client
 * believes it is talking to, or NULL if it dialled the proxy or a credential's address. */
void session_start(const struct service *listener, int client, const struct url *named);
/* Whether any session still holds bytes from inside for a server. */
bool sessions_are_sending(void);
/* Makes room by ending the oldest session whose client has stopped sending, if there is one. */
bool session_drop_abandoned(void);
