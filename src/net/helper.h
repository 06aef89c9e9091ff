/* The launcher's side of the network helper; see net/protocol.h. */
#pragma once

#include "net/ports.h"
#include "run/launch.h"

/* What the keys feature gives the helper, and where that one's reports about keys go. */
struct helper_lending {
    json_t *(*describe)(const struct launch *launch);
    void (*note)(struct launch *launch, const struct helper_report *report);
    int identity, renewals; /* or -1 */
};

/* The feature's part of a run. */
struct helper {
    int sockets, reports;
    struct ports ports;
    struct helper_lending lending;
    struct launch *launch; /* NULL before RUN_BEGIN */
    int *listeners; /* as the plan's; each -1 until it is opened, and once the helper has it */
    pid_t pid;
    strings refused; /* the first different HOST:PORTs */
};

static inline struct helper *helper_of(const struct launch *launch)
{
    return launch_part(launch, &net_feature);
}

/* It starts at the first connection. This starts it now, and fails if it does not run. */
int helper_require(struct helper *helper, struct error *err);
/* Writes the published ports to the run's record. */
void helper_record_ports(const struct helper *helper);
