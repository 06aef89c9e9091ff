/* The state that the parts of the network helper share, and its limits. */
#pragma once

#include <event2/event.h>
#include <sys/queue.h>

#include "proxy/config.h"

enum { /* crewrt-network(7) states these */
    CONNECTION_LIMIT = 2048,
    REQUEST_HEAD_LIMIT = 64 * 1024,
    REQUEST_HEADER_LIMIT = 256,
    RESPONSE_HEAD_LIMIT = 300 * 1024, /* this and the next are curl's */
    RESPONSE_HEADER_LIMIT = 5000,
    NAME_TABLE_SIZE = 8192,
    HEAD_SECONDS = 30,
    DIAL_SECONDS = 30,
    HALF_CLOSED_SECONDS = 300,
    LOG_LIMIT = 4 * 1024 * 1024,
};

struct proxy {
    struct pool pool;
    struct config config;
    struct event_base *base;
    struct event *additions;
    struct journal *journal;
    struct resolver *resolver;
    struct names *names;
    struct pipes *pipes;
    struct tls *tls;
    LIST_HEAD(, dial) dials;
    LIST_HEAD(, session) sessions; /* the newest first */
    size_t large_heads;            /* that are being read */
    int routes; /* netlink, to ask which addresses are the host's own or its neighbours' */
    size_t connections;
    size_t descriptors; /* that are left for connections */
    bool ended;         /* the launcher has said so */
    size_t sending;     /* connections that may still hold bytes from inside */
};

/* Calls `ready` whenever the descriptor can be read, for as long as the helper runs. */
static inline struct event *proxy_watch(struct proxy *proxy, int fd, event_callback_fn ready,
                                        void *context)
{
    struct event *event =
        allocated(event_new(proxy->base, fd, EV_READ | EV_PERSIST, ready, context));
    event_add(event, NULL);
    return event;
}
