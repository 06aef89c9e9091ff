/* Brings connections to the addresses of names to one listener, whatever their port. The helper
 * then holds no port that a server inside could want. */
#pragma once

#include <stdint.h>

/* `netfilter` is a NETLINK_NETFILTER socket of the sandbox's network, and `port` the listener's on
 * 127.0.0.1. Returns -1 with errno set, and then nothing has changed. */
int redirect_names(int netfilter, uint16_t port);
