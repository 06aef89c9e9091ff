/* The launcher's side of the network helper; see net/protocol.h. */
#pragma once

#include "net/ports.h"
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
    struct ports ports;
    struct helper_lending lending;
    struct launch *launch; /* NULL before RUN_BEGIN */
    int *listeners; /* as the plan's; each -1 until it is opened, and once the helper has it */
    pid_t pid;
    strings refused;           /* the first different HOST:PORTs */
    VEC(uint16_t) named_ports; /* of the host's, for which a grant has been advised */
};

static inline struct helper *helper_of(const struct launch *launch)
{
    return launch_part(launch, &net_feature);
}

/* It starts at the first connection. This starts it now, and fails if it does not run. */
int helper_require(struct helper *helper, struct error *err);
/* Has a helper of its own, to which no rule applies, carry one request of HTTP/1.0 for an absolute
 * URL. It is for crewrt's own requests, and returns the whole response. */
const char *helper_request(struct pool *pool, const struct network *network, const char *request,
                           struct error *err);
/* refused.c. Names the servers of the host's that the command has tried to reach as localhost. */
void name_refused_ports(void *launch);
/* Writes the published ports to the run's record. */
void helper_record_ports(const struct helper *helper);
