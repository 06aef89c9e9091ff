/* What the verbs that deal with drafts share. */
#pragma once

#include "cli/verbs.h"
#include "draft/store.h"
#include "plan/plan.h"

/* Finds a draft that has been made. */
int draft_in_repo(struct pool *pool, const struct host_facts *facts, const char *name,
                  struct draft *out, struct error *err);
/* The same, and the facts of a run in its workspace, wherever the caller stands. */
int draft_named(const struct invocation *in, const char *name, struct host_facts *facts,
                struct draft *out, struct error *err);
/* The same, for the first operand. */
int draft_named_first(const struct invocation *in, struct host_facts *facts, struct draft *out,
                      struct error *err);
/* The options and the name that find the same draft from the same folder. */
const char *draft_address(const struct invocation *in, const struct host_facts *facts,
                          const struct draft *draft);
const char *counted(struct pool *pool, size_t count, const char *thing);
/* Completes the facts for a plan that has no network and no credentials. `draft` may be NULL. */
int complete_offline(struct pool *pool, struct host_facts *facts, const char *draft,
                     struct error *err);
/* Puts a value in place of all that the policy says for a key. It must only narrow. */
int policy_replace(struct pool *pool, struct policy *policy, enum key key, const char *value,
                   struct error *err);

/* The line at the end of a run. */
void draft_print_summary(const struct invocation *in, const struct plan *plan);

/* git-remote-crewrt, which is a link to crewrt. */
#define REMOTE_HELPER "git-remote-crewrt"
int remote_helper(struct invocation *in, struct error *err);
