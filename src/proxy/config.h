/* What the launcher asks of the helper: the JSON object of net/protocol.h, checked. */
#pragma once

#include "net/hosts.h"
#include "net/protocol.h"

struct lent_key {
    const char *name, *prefix;
    struct url url;             /* its path has no last slash */
    const char *header, *value; /* the value includes the scheme */
};

struct service {
    enum listener_kind kind;
    int fd;
    uint16_t port;
    struct lent_key credential;
};

struct upstream {
    const char *problem; /* why it cannot be used, or NULL */
    struct host server;
    const char *authorization; /* for Proxy-Authorization, or NULL */
};

struct config {
    struct host_rules rules;
    const struct upstream *http, *https;
    strings no_proxy;
    int log, reports, sockets;
    VEC(struct service) listeners;
};

/* Reads standard input. Sets `reports` as early as it can, so that a failure can be reported. */
int config_read(struct pool *pool, struct config *config, struct error *err);
