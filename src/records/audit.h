/* audit.syslog: one record, as a line of JSON, for each thing that an admin would ask about. Each
 * call does nothing unless the key is set. */
#pragma once

#include "base/json.h"
#include "plan/plan.h"

/* Logs an event, and releases `members`. It fails if the record is lost and audit.syslog =
 * required, and the event must then not take place. */
int audit_event(const struct host_facts *facts, const char *event, json_t *members,
                struct error *err);
int audit_start(struct launch *launch);
/* Logs a run that was refused at any step, perhaps before its policy was known. */
void audit_refusal(struct pool *pool, const struct caller *caller, const struct request *request,
                   const char *reason);
/* A program's base name. */
json_t *audit_name(const char *program);
/* SECTION.KEY = VALUE, without a value that may be a secret. */
json_t *audit_setting(const struct setting *setting);
/* Why records would be lost, or NULL. */
const char *audit_problem(void);
