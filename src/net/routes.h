/* Which addresses are the host's own, as its routes have it. */
#pragma once

#include "net/address.h"

int routes_open(void); /* -1 comes with errno */
/* As address_classify(), but ADDRESS_OWN for a public address that the host would deliver to
 * itself, or about which the kernel will not say. */
enum address_class routes_classify(int routes, const struct in6_addr *address);
