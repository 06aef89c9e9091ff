/* The state that the parts of the network helper share, and its limits. */
#pragma once

#include <event2/event.h>
#include <event2/event_struct.h>
#include <sys/queue.h>

#include "net/hosts.h"
#include "net/protocol.h"

enum { /* crewrt-network(7) states these */
    CONNECTION_LIMIT = 2048,
    REQUEST_HEAD_LIMIT = 64 * 1024,
    REQUEST_HEADER_LIMIT = 256,
    RESPONSE_HEAD_LIMIT = 300 * 1024, /* the response's two limits are curl's */
    RESPONSE_HEADER_LIMIT = 5000,
    NAME_TABLE_SIZE = 8192,
    HEAD_SECONDS = 30,
    DIAL_SECONDS = 30,
    HALF_CLOSED_SECONDS = 300,
    LOG_LIMIT = 4 * 1024 * 1024,
};

struct lent_key {
    const char *name;
    const char *prefix; /* see LISTEN_CREDENTIAL; NULL if it applies at its real URL */
    struct url url;     /* its path has no last slash */
    const char *header, *scheme, *user, *placeholder;
    strings methods; /* none means all */
    int on_demand;   /* at its real URL, lent only to requests with its placeholder */
    int renewable;   /* the launcher can get another value when a server refuses this one */
    char *value;
    unsigned version; /* of the value */
    bool is_final;    /* the value could not be renewed */
};

/* What admits a connection or a request: a listener, or a credential. */
struct service {
    enum listener_kind kind;
    uint16_t port;
    struct lent_key credential;
};

struct scrubbed_host {
    struct host server;
    bool told_refusal, told_tunnel;
};

/* This is global, since one process serves one run. */
extern struct proxy {
    /* What the launcher has given; see net/protocol.h. */
    struct host_rules rules;
    const char *run, *locked, *loopback_locked;
    int launcher, sockets, log; /* the log is -1 if there is none, or a write has failed */
    VEC(struct service) keys;   /* each a LISTEN_CREDENTIAL */
    const char *identity;       /* the certificate for their hosts and its key, as PEM */
    VEC(struct scrubbed_host) scrubbed;

    struct pool pool; /* for what lasts as long as the helper */
    struct event_base *base;
    int routes; /* netlink, to ask which addresses are the host's own or its neighbours' */
    size_t connections;
    bool ended; /* the launcher has shut down its socket */
} proxy;

/* Reads the configuration from standard input. */
int config_read(struct error *err);

/* Has `ready` called at each of the events in `what`. The event is unused or no longer pending. */
static inline void proxy_watch(struct event *event, int fd, int what, event_callback_fn ready,
                               void *context)
{
    event_assign(event, proxy.base, fd, (short)what, ready, context);
    event_add(event, NULL);
}
