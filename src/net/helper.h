/* The launcher's side of the network helper; see net/protocol.h. */
#pragma once

#include "keys/lender.h"
#include "net/ports.h"

struct helper {
    struct pool *pool;
    const struct plan *plan;
    const struct folder *state;
    int *listeners; /* as the plan's; each -1 until it is opened, and once the helper has it */
    int sockets, reports;
    struct ports ports;
    pid_t pid;
    struct lender *lender;
    size_t refusals;
    strings refused; /* the first different HOST:PORTs */
};

/* Opens the listeners on the host. `init_sockets` gets init's end of `sockets`, or -1. */
int helper_prepare(struct helper *helper, int *init_sockets, struct error *err);
/* At the first connection. If it cannot start, the network closes, with a warning. */
void helper_start(struct helper *helper);
/* Starts it now, unless it has been started; fails if it does not run. */
int helper_require(struct helper *helper, struct error *err);
/* When `reports` is readable. */
void helper_read(struct helper *helper);
/* Lets it finish, and sums up what it refused. */
void helper_end(struct helper *helper, bool command_ran);
