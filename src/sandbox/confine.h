/* What a process inside gives up, besides system calls. */
#pragma once

#include "plan/plan.h"

/* For good: no exec can bring a privilege back. What the process holds now, it keeps. */
int confine_future(struct error *err);
int confine_capabilities(struct error *err);
/* Landlock, for a process whose root is the sandbox's. */
int confine_writes(const struct plan *plan, struct error *err);
int confine_resources(const struct plan *plan, struct error *err);
