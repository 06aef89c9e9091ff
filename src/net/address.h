/* What kind of place an IP address is. IPv4 is held as ::ffff:a.b.c.d throughout. */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>

#include "base/pool.h"

/* From the most open to the most guarded. Only routes_classify() returns ATTACHED and OWN. */
enum address_class {
    ADDRESS_PUBLIC,
    ADDRESS_PRIVATE,
    ADDRESS_ATTACHED, /* on a network that this host reaches without a router */
    ADDRESS_OWN,      /* this host's */
    ADDRESS_LOOPBACK,
    ADDRESS_LINK_LOCAL,
    ADDRESS_METADATA,
    ADDRESS_RESERVED,
};

bool address_parse(const char *text, struct in6_addr *out);
const char *address_format(struct pool *pool, const struct in6_addr *address);
struct in6_addr address_from_ipv4(const void *four_bytes);

/* The IPv4 address that a NAT64, 6to4 or Teredo address leads to. Any other comes back as it is. */
struct in6_addr address_unwrap(const struct in6_addr *address);
enum address_class address_classify(const struct in6_addr *address);
/* The first or, with `ones`, the last address that shares its first `bits` of the 128. */
struct in6_addr address_fill(const struct in6_addr *address, unsigned bits, bool ones);
/* Whether the address lies in a range written ADDRESS or ADDRESS/BITS. Other text gives false. */
bool address_within(const struct in6_addr *address, const char *range);
