/* The company proxy: which connections go through it, and what to tell it. */
#pragma once

#include "proxy/config.h"

/* NULL for no URL. A bad one is kept, with its problem, to fail the connections that need it. */
const struct upstream *upstream_parse(struct pool *pool, const char *url);
strings upstream_parse_exceptions(struct pool *pool, const char *no_proxy);

/* The proxy that leads to `target`, or NULL to go straight there. */
const struct upstream *upstream_choose(const struct config *config, const struct host *target,
                                       bool plain_http);
/* Sends CONNECT on a socket that has just connected. */
int upstream_ask_for_tunnel(const struct upstream *upstream, const struct host *target, int fd);
