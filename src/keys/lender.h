/* The launcher's side of credentials: their values, their renewal, and the authority. */
#pragma once

#include "keys/fetch.h"
#include "net/helper.h"

/* A credential that this run lends. */
struct loan {
    const struct credential *credential;
    const char *value;
    struct fetch fetch;
    time_t not_before; /* the earliest next fetch; wall clock, as tokens age during suspend */
    time_t forced_at;  /* when a server's refusal last led to a renewal */
    unsigned failures; /* in a row */
};

/* The feature's part of a run. */
struct lender {
    VEC(struct loan) loans;
    const char *identity; /* for the helper, as in net/protocol.h */
    long long next_poll;
    bool has_advised;
    VEC(struct helper_report) tokenless;
};

static inline struct lender *lender_of(const struct launch *launch)
{
    return launch_part(launch, &keys_feature);
}

/* authority.c. Fills in the bundles and the helper's identity, if any TLS is terminated. */
int authority_install(struct launch *launch);

/* advice.c. Remembers a HELPER_UNAUTHORIZED or HELPER_TUNNELLED report for advise_after(). */
void advice_note(struct launch *launch, const struct helper_report *report);
/* On a home's first run, says so if the agent has neither a key nor a login. */
int advise_before(struct launch *launch);
/* Once the command has ended: says how to lend the keys that it seems to have lacked. */
int advise_after(struct launch *launch);
