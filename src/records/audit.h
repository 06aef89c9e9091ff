/* audit.syslog: one record, as a line of JSON, for each thing that an admin would ask about. Each
 * call does nothing unless the key is set. */
#pragma once

#include "plan/plan.h"

void audit_start(const struct plan *plan);
void audit_exec(const struct plan *plan, const char *program);
void audit_grant(const struct plan *plan, enum key key, const char *value);
void audit_exit(const struct plan *plan, int status);
/* Why records would be lost, or NULL. */
const char *audit_problem(void);
