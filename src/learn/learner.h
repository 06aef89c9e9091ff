/* The process that logs what the host would have given the command. See observe.h. */
#pragma once

#include "plan/plan.h"

/* Takes over init's socket. Returns the learner, or 0 after a warning. */
pid_t learner_start(struct pool *pool, const struct plan *plan, const struct folder *state,
                    int sightings);
/* Once init has ended: waits for the log to be whole, and says how to go on. */
void learner_finish(const struct plan *plan, pid_t *learner);
