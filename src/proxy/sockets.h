/* TCP sockets on either side of the sandbox. -1 comes with errno. */
#pragma once

#include "proxy/proxy.h"

enum ending {
    END_CLEAN,
    END_UNANNOUNCED, /* a close under TLS without close_notify, which some clients take for a cut */
    END_RESET,
};

/* A non-blocking socket of the host's network, made in the only way that the filter admits. */
int socket_open(int family, int type);
/* Starts connecting, in the host's network or `inside`, and returns a non-blocking socket. */
int socket_connect(const struct in6_addr *address, uint16_t port, bool inside);
/* Sets what a relay wants: no delay for small writes, and notice of a peer that has vanished.
 * Accepted sockets inherit it. */
void socket_tune(int fd);
/* Call this before a loopback socket connects or accepts. Where the host's default is BBR, its
 * pacing only leaves the processors idle. */
void socket_disable_pacing(int fd);
/* Sets TCP_CORK, so that the socket sends only full packets. */
void socket_cork(int fd, bool corked);
/* Sets whether closing sends a reset, which the peer cannot take for the end of the data. */
void socket_reset_on_close(int fd, bool reset);
/* Whether a write's error was a reset that came before the peer's end. The kernel tells that only
 * once, and a later read gives what looks like a clean end. */
bool socket_was_cut(int write_error);
