/* Relays bytes both ways between two sockets, keeping none in the helper's memory. */
#pragma once

#include <event2/buffer.h>

#include "proxy/proxy.h"

/* Opens the pipes that all tunnels share. With fewer, or none, tunnels are only slower. */
void tunnels_open_pipes(void);

/* Takes over both sockets and the client's place among `connections`. `early`, which may be NULL,
 * holds bytes that were already read from the sandbox's side. */
void tunnel_start(int inner, int outer, struct evbuffer *early);
/* Frees a place among `connections`, if any tunnel is closed on one side and silent. */
bool tunnel_drop_abandoned(void);
/* Whether any tunnel may still hold bytes from inside. */
bool tunnels_are_sending(void);
/* Like tunnel_start(), but first dials a target that is already known. A refusal is a reset. */
void tunnel_dial(const struct service *listener, int client, const struct host *target);
