/* The name server inside. It gives each name that may be reached a loopback address of its own, by
 * which a connection later tells where it wants to go. It asks nothing outside. */
#pragma once

#include <arpa/nameser.h>

#include "proxy/proxy.h"

struct dns_packet {
    HEADER header;
    unsigned char body[NS_PACKETSZ - NS_HFIXEDSZ];
};

struct names *names_new(struct proxy *proxy, const struct service *listener);
/* Turns a query into its reply, and returns that one's size, or 0 if it is no query. */
size_t names_reply(struct names *names, struct dns_packet *packet, size_t size);
/* A new one that answers on the listener's socket. */
struct names *names_serve(struct proxy *proxy, const struct service *listener);
/* The name that was given this address, or NULL. `names` may be NULL. */
const char *names_find(const struct names *names, struct in_addr address);
