/* Removing the records and logs of runs that are long past. */
#pragma once

#include "plan/host_facts.h"

#define QUARANTINE "quarantine"

/* One of the repo's workspaces if all of them are gone, or else NULL. */
const char *repo_lost_workspace(struct pool *pool, const char *state, const char *repo);
/* The first lists the folders in the quarantine, and the second picks those of one run. */
strings quarantine_names(struct pool *pool, const char *state);
strings quarantines_of(struct pool *pool, const strings *names, const char *run);

/* Removes old logs, records and dropped drafts, and ends the records of killed runs. It can be
 * killed at any moment. With `daily`, it does nothing for a day after a pass over many files. */
void state_tidy(struct pool *pool, const struct host_facts *facts, bool daily);
