/* The state that the parts of the network helper share, and its limits. */
#pragma once

#include <event2/event.h>
#include <sys/queue.h>

#include "proxy/config.h"

enum { /* crewrt-network(7) states these */
    CONNECTION_LIMIT = 2048,
    HEAD_LIMIT = 64 * 1024,
    HEADER_LIMIT = 256,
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
    struct journal *journal;
    struct resolver *resolver;
    struct names *names;
    struct pipes *pipes;
    struct tls *tls;
    LIST_HEAD(, dial) dials;
    LIST_HEAD(, session) sessions; /* the newest first */
    size_t large_heads;            /* that are being read */
    int routes;                    /* netlink, to ask which addresses are the host's own */
    size_t connections, connection_limit;
    size_t sending; /* connections that may still hold bytes from inside */
};
