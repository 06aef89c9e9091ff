/* Removing the records and logs of runs that are long past. */
#pragma once

#include "base/folders.h"

/* Also ends the records of killed runs. It can be killed at any moment. */
void runs_tidy(struct pool *pool, const struct folder *state);
/* False for a day after a tidying that had many files to look at. */
bool runs_tidy_is_due(const struct folder *state);
