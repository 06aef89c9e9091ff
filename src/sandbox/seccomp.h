/* The seccomp filters. Both need no-new-privs. */
#pragma once

#include "plan/plan.h"

/* What every sandbox refuses, less what the plan allows. `notifier` is init's outbox, or -1. */
int filter_load(struct pool *pool, const struct plan *plan, int notifier, struct error *err);
/* The plan's deny-syscall, if it has any. */
int filter_load_denials(struct pool *pool, const struct plan *plan, struct error *err);
