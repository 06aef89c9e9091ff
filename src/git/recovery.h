/* A run that is killed has no audit at its end. So each run lists what it watches in guards/RUN,
 * and holds that file locked, and a later run audits the lists that nobody holds. By then the user
 * may have worked there, so it only moves a commondir aside, and reports the rest. */
#pragma once

#include "base/folders.h"
#include "plan/plan.h"

/* Returns the locked list. */
int recovery_begin(struct pool *pool, const struct folder *state, const struct plan *plan,
                   struct error *err);
void recovery_end(const struct folder *state, const char *run);
void recovery_finish_others(const struct folder *state, const char *home);
