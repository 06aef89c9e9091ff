/* The launcher's side of credentials: their values, their renewal, and the run's authority. */
#pragma once

#include "keys/credential.h"
#include "net/helper.h"

/* The feature's part of a run. */
struct lender {
    int identity, renewals; /* for the helper, as in net/protocol.h */
    struct pool *pool;
    const struct plan *plan;
    strings values; /* one for each of the plan's credentials; NULL if it is not lent */
    VEC(pid_t) followers;
    VEC(struct helper_report) tokenless;
};

/* advice.c. Takes a HELPER_UNAUTHORIZED or HELPER_TUNNELLED. */
void lender_note(struct launch *launch, const struct helper_report *report);
/* Once the command has ended: says how to lend the keys that it seems to have lacked. */
int lender_advise(struct launch *launch);
