/* Making a draft, and holding it for a run. */
#pragma once

#include "plan/plan.h"

/* Makes the plan's draft if this is its first run. While the descriptor that it returns stays open,
 * the draft is not dropped. A snapshot that fails leaves nothing behind. */
int draft_prepare(struct pool *pool, const struct plan *plan, struct error *err);
