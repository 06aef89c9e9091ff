/* Removing the records and logs of runs that are long past. */
#pragma once

#include "base/folders.h"

#define QUARANTINE "quarantine"

/* One of the repo's workspaces if all of them are gone, or else NULL. */
const char *repo_lost_workspace(struct pool *pool, const char *state, const char *repo);
/* The folders in the quarantine, and those of them that one run made. */
strings quarantine_names(struct pool *pool, const char *state);
strings quarantines_of(struct pool *pool, const strings *names, const char *run);

/* Also ends the records of killed runs. It can be killed at any moment. */
void runs_tidy(struct pool *pool, const struct folder *state);
/* False for a day after a tidying that had many files to look at. */
bool runs_tidy_is_due(const struct folder *state);
