/* What works on this host, and what would mend the rest. */
#pragma once

#include "base/json.h"
#include "plan/host_facts.h"

/* Adds a name, a status and a detail to the list for each check. Returns whether runs can work. */
bool doctor_check(struct pool *pool, const struct caller *caller, const struct request *request,
                  json_t *list);
