/* The sockets that the network helper serves. */
#pragma once

#include "plan/plan.h"

/* In the network namespace of the caller. */
int listener_open(const struct listener *listener, struct error *err);
/* The same with a new socket of any network, which it takes over. It may be -1, with errno set. */
int listener_bind(int socket, const struct listener *listener, struct error *err);
int loopback_up(struct error *err);
/* Answers one request on the "sockets" channel of net/protocol.h. False once it has closed. */
bool serve_socket(int channel);
