/* The launcher's side of credentials: their values, their renewal, and the run's authority. */
#pragma once

#include "base/json.h"
#include "plan/plan.h"

struct lender {
    int identity, renewals; /* for the helper, as in net/protocol.h */
    struct pool *pool;
    const struct plan *plan;
    strings values; /* one for each of the plan's credentials; NULL if it is not lent */
    VEC(pid_t) followers;
    VEC(struct helper_report) tokenless;
};

#define NO_LENDER ((struct lender){-1, -1})

/* Fetches the values, and fills in the files of authorities among `sources`. */
int lender_begin(struct lender *lender, struct pool *pool, const struct plan *plan,
                 struct mount_source *sources, struct error *err);
/* The helper's "lending". */
json_t *lender_describe(const struct lender *lender);
/* Takes a HELPER_UNAUTHORIZED or HELPER_TUNNELLED. */
void lender_note(struct lender *lender, const struct helper_report *report);
/* Once the command has ended: says how to lend the keys that it seems to have lacked. */
void lender_advise(const struct lender *lender, int status);
void lender_close(struct lender *lender);
