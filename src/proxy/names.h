/* The name server inside. It gives each name that may be reached a loopback address of its own, by
 * which a connection later tells where it wants to go. It asks nothing outside. */
#pragma once

#include "proxy/proxy.h"

struct names *names_serve(struct proxy *proxy, const struct service *listener);
/* The name that was given this address, or NULL. `names` may be NULL. */
const char *names_find(const struct names *names, struct in_addr address);
