/* A client that speaks HTTP: to the proxy, to a credential's address, or to a name's port 80. */
#pragma once

#include "proxy/proxy.h"

/* Takes over the socket and its place among `connections`. `named` is NULL but for the last. */
void session_start(struct proxy *proxy, const struct service *listener, int client,
                   const struct host *named);
