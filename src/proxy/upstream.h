/* The company proxy: which connections go through it, and what to tell it. */
#pragma once

#include "base/json.h"
#include "proxy/proxy.h"

struct upstream {
    const char *problem; /* why it cannot be used, or NULL */
    struct host server;
    const char *authorization; /* a whole header line, or "" */
};

/* Reads the configuration's "upstream". */
void upstream_read(const json_t *given);
/* The proxy that leads to `target`, or NULL to go straight there. */
const struct upstream *upstream_choose(const struct host *target, bool plain_http);
