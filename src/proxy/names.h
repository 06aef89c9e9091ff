/* The name server inside. It gives each name that may be reached a loopback address of its own, by
 * which a connection later tells where it wants to go. It asks nothing outside. */
#pragma once

#include <arpa/nameser.h>

#include "proxy/proxy.h"

struct dns_packet {
    HEADER header;
    unsigned char body[NS_PACKETSZ - NS_HFIXEDSZ];
};

/* Turns a query into its reply in place. Returns the reply's size, or 0 if it is no query. */
size_t names_reply(struct dns_packet *packet, size_t size);
/* Answers on this socket from now on. */
void names_serve(int fd);
/* The name that was given this address, or NULL. */
const char *names_find(struct in_addr address);
