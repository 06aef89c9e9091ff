/* The sockets through which the sandbox's network is served from outside. */
#pragma once

#include "plan/plan.h"

/* Listens in the caller's network namespace. These two return -1 with errno set. */
int port_open(const struct port *port);
/* The same with a new socket of any network, which it takes over. It may be -1, with errno set. */
int port_bind(int socket, const struct port *port);
int loopback_up(struct error *err);
/* Answers one byte, '4' or '6', with a new TCP socket of that family. False once it has closed. */
bool serve_socket(int channel);
