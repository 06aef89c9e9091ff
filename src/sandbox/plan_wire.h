/* The part of a plan that goes into the sandbox, whose processes start before the plan is made.
 * The policy and the credentials stay outside. */
#pragma once

#include "plan/plan.h"

/* `fd` is an empty file. Both return -1 with errno set. */
int plan_wire_write(struct plan *plan, int fd);
/* What plan_wire.c does not carry is left zero. */
int plan_wire_read(struct pool *pool, int fd, struct plan *out);
