/* What the verbs that deal with drafts share. */
#pragma once

#include "cli/verbs.h"
#include "draft/store.h"
#include "plan/plan.h"

/* The options and the name that find the same draft from the same folder. */
const char *draft_address(const struct invocation *in, const struct host_facts *facts,
                          const struct draft *draft);

/* The line at the end of a run. */
void draft_print_summary(const struct invocation *in, const struct plan *plan);

/* git-remote-crewrt, which is a link to crewrt. */
#define REMOTE_HELPER "git-remote-crewrt"
int remote_helper(struct invocation *in, struct error *err);
