/* The launcher's side of the network helper; see net/protocol.h. */
#pragma once

#include "base/json.h"
#include "net/network.h"
#include "run/launch.h"

/* The keys feature's callbacks: for the helper's "lending", and for its reports about keys. */
struct helper_lending {
    json_t *(*describe)(const struct launch *launch);
    void (*note)(struct launch *launch, const struct helper_report *report);
};

/* The feature's part of a run. */
struct helper {
    int sockets; /* the socket for ADD_SOCKETS, until the helper has it */
    int resets;  /* the raw socket that sees TCP resets inside; see refused.c */
    int network; /* the sandbox's network namespace, once the helper has started */
    int channel; /* our end of the helper's socket, or -1 */
    struct helper_lending lending;
    struct launch *launch; /* NULL before RUN_BEGIN */
    int *listeners;        /* one for each of the plan's; -1 unless the launcher holds it open */
    pid_t pid;
    bool holds_ports; /* the kernel cannot redirect, so the helper holds each port for names */
    hosts granted;
    VEC(struct listener) published; /* each with the port that it really has */
    strings refused;                /* the first distinct HOST:PORTs that were refused */
    VEC(uint16_t) named_ports;      /* the host's ports for which --forward has been advised */
};

static inline struct helper *helper_of(const struct launch *launch)
{
    return launch_part(launch, &net_feature);
}

/* The helper starts at the first connection. This starts it now, and fails if it does not run. */
int helper_require(struct helper *helper, struct error *err);
/* Sends one HTTP/1.0 request of crewrt's own, for an absolute URL, and returns the whole response.
 * A separate helper process carries it, and no rule applies. */
const char *helper_request(struct pool *pool, const struct network *network, const char *request,
                           struct error *err);
/* refused.c. Names the servers of the host's that the command has tried to reach as localhost. */
void name_refused_ports(void *launch);

/* ports.c. Opens a listener on the host or, once the helper runs, inside. */
int ports_listen(struct helper *helper, struct listener *listener, struct error *err);
/* Adds the listener to `published`, if it is a LISTEN_PUBLISH. */
void ports_note(struct helper *helper, const struct listener *listener);
/* {"address": "127.0.0.1:4000", "host_port": 4000, "port": 3000} */
json_t *port_json(const struct listener *published);
json_t *ports_json(const struct helper *helper); /* a list of all of them */
/* Writes the published ports to the run's record. */
void helper_record_ports(const struct helper *helper);

/* Sends the helper an addition. `text` may be NULL, and `fd` -1. */
int channel_add(int channel, enum addition_kind what, const char *text, int fd, struct error *err);
/* Routes the addresses that the helper gives to names back to it. Answers HELPER_WANTS_NAMES. */
void ports_open_names(struct helper *helper);
/* These two give the running helper one more listener, or one more allow entry. */
int ports_add_listener(struct helper *helper, const struct listener *listener, int fd,
                       struct error *err);
int ports_add_entry(struct helper *helper, const struct host *entry, struct error *err);
