/* Removing the records and logs of runs that are long past. */
#pragma once

#include "state/folders.h"

/* Also ends the records of killed runs. It can be killed at any moment. */
void runs_tidy(struct pool *pool, const struct folder *state);
