/* What the launcher asks of the helper: the JSON object of net/protocol.h, checked. */
#pragma once

#include "net/hosts.h"
#include "net/protocol.h"

struct lent_key {
    const char *name;
    const char *prefix; /* see LISTEN_CREDENTIAL; NULL if it applies at its real URL */
    struct url url;     /* its path has no last slash */
    const char *header, *scheme, *user, *placeholder;
    strings methods; /* none means all */
    bool on_demand;  /* at its real URL, it takes only its placeholder's place */
    bool renewable;  /* the launcher can get another value when a server refuses this one */
    struct key_value *value;
};

struct key_value {
    char text[KEY_VALUE_LIMIT + 1];
    unsigned version;
    bool is_final; /* it could not be renewed */
};

struct scrubbed_host {
    struct host server;
    bool told_refusal, told_tunnel;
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
    const char *authorization; /* a whole header line, or "" */
};

struct config {
    struct host_rules rules;
    const struct upstream *http, *https;
    strings no_proxy;
    const char *run, *locked, *loopback_locked;
    int launcher, sockets;
    VEC(struct service) keys; /* each a LISTEN_CREDENTIAL with no socket */
    const char *identity;     /* the certificate for their hosts and its key, as PEM */
    VEC(struct scrubbed_host) scrubbed;
};

/* Reads standard input. */
int config_read(struct pool *pool, struct config *config, struct error *err);
