/* Removing drafts that have been made. */
#pragma once

#include "draft/store.h"

/* Removes it whatever it holds, unless it is running. */
int draft_drop(struct pool *pool, struct draft *draft, struct error *err);
/* Removes the repo's drafts that are not running, and hold no change, not even an ignored one, and
 * no commit of their own. Both lists get names. */
int drafts_forget(struct pool *pool, const char *state, const char *repo, bool dry_run,
                  strings *removed, strings *kept, struct error *err);
