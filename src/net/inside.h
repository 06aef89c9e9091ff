/* The sockets through which the sandbox's network is served from outside. */
#pragma once

#include "sandbox/reaper.h"

/* Listens in the caller's network namespace. Returns -1 with errno set. */
int port_open(const struct port *port);
/* Like port_open(), but takes over a new socket of any namespace, or -1 with errno set. */
int port_bind(int socket, const struct port *port);

/* These two run inside; see base/feature.h. The first hands the plan's ports to the launcher. */
int open_ports(const struct plan *plan, int channel, struct error *err);
/* Init answers each byte from the helper, '4' or '6', with a new TCP socket of that family. */
void serve_sockets(struct reaper *reaper, const struct channel_message *message, int *fd);
