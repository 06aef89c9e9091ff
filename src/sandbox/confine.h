/* What a process inside gives up, besides system calls. */
#pragma once

#include "base/landlock.h"
#include "plan/plan.h"

/* Empties the bounding set and sets no-new-privs. The process keeps its current capabilities. */
int confine_future_privileges(struct error *err);
int confine_capabilities(struct error *err);
/* Landlock. Init prepares the rules in the sandbox's root, and each command enforces them. They are
 * one layer, since a second one without file rules would forbid all renames across folders. */
int confine_prepare_writes(const struct plan *plan, struct landlock *rules, struct error *err);
int confine_writes(struct landlock *rules, struct error *err);
int confine_resources(const struct plan *plan, struct error *err);
