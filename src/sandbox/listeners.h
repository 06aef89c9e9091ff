/* The sockets that the network helper serves. */
#pragma once

#include "plan/plan.h"

/* In the network namespace of the caller. */
int listener_open(const struct listener *listener, struct error *err);
int loopback_up(struct error *err);
/* Answers one request on the "sockets" channel of net/protocol.h. False once it has closed. */
bool serve_socket(int channel);
