/* The launcher's side of the network helper; see net/protocol.h. */
#pragma once

#include "base/json.h"
#include "net/network.h"
#include "run/launch.h"

/* What the keys feature gives the helper, and where that one's reports about keys go. */
struct helper_lending {
    json_t *(*describe)(const struct launch *launch);
    void (*note)(struct launch *launch, const struct helper_report *report);
};

/* The feature's part of a run. */
struct helper {
    int sockets; /* for ADD_SOCKETS, until the helper has it */
    int resets;  /* see refused.c */
    int network; /* the sandbox's network namespace, once the helper has started */
    int channel; /* our end of the helper's socket, or -1 */
    struct helper_lending lending;
    struct launch *launch; /* NULL before RUN_BEGIN */
    int *listeners; /* as the plan's; each -1 until it is opened, and once the helper has it */
    pid_t pid;
    bool holds_ports; /* the kernel cannot redirect, so the helper holds each port for names */
    hosts granted;
    VEC(struct listener) published; /* each with the port that it really has */
    strings refused;                /* the first different HOST:PORTs */
    VEC(uint16_t) named_ports;      /* of the host's, for which a grant has been advised */
};

static inline struct helper *helper_of(const struct launch *launch)
{
    return launch_part(launch, &net_feature);
}

/* The helper starts at the first connection. This starts it now, and fails if it does not run. */
int helper_require(struct helper *helper, struct error *err);
/* Has a helper of its own, to which no rule applies, carry one request of HTTP/1.0 for an absolute
 * URL. It is for crewrt's own requests, and returns the whole response. */
const char *helper_request(struct pool *pool, const struct network *network, const char *request,
                           struct error *err);
/* refused.c. Names the servers of the host's that the command has tried to reach as localhost. */
void name_refused_ports(void *launch);

/* ports.c. Opens a listener on the host or, once the helper runs, inside. */
int ports_listen(struct helper *helper, struct listener *listener, struct error *err);
/* Counts it among the published ones, if it is one. */
void ports_note(struct helper *helper, const struct listener *listener);
/* {"address": "127.0.0.1:4000", "host_port": 4000, "port": 3000} */
json_t *port_json(const struct listener *published);
json_t *ports_json(const struct helper *helper); /* a list of all of them */
/* Writes the published ports to the run's record. */
void helper_record_ports(const struct helper *helper);

/* Sends the helper an addition. `text` may be NULL, and `fd` -1. */
int channel_add(int channel, enum addition_kind what, const char *text, int fd, struct error *err);
/* When the helper is about to give the first name an address: makes such addresses lead to it. */
void ports_open_names(struct helper *helper);
/* These two widen what the running helper does. */
int ports_add_listener(struct helper *helper, const struct listener *listener, int fd,
                       struct error *err);
int ports_add_entry(struct helper *helper, const struct host *entry, struct error *err);
