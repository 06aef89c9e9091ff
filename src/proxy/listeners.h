/* Accepts connections, up to the limit, and hands each to what its listener stands for. */
#pragma once

#include "proxy/proxy.h"

/* Those of the configuration, and those that the launcher adds later. */
void listeners_start(struct proxy *proxy);
void listener_start(struct proxy *proxy, const struct service *listener);
