/* Dropping drafts. A dropped one is moved to STATE/dropped/KEY/NAME+TIME, and removed in the
 * background. One that holds work gets a file named dropped, and stays until that is a week old. */
#pragma once

#include "draft/store.h"
#include "plan/host_facts.h"

#define DRAFTS_DROPPED "dropped"

enum drop_fate {
    DROP_REMOVED,
    DROP_KEPT,
    DROP_UNJUDGED, /* it is large, so it is kept until the background finds that it holds no work */
};

/* Drops a draft, and returns its enum drop_fate, or -1. */
int draft_drop(struct pool *pool, const struct host_facts *facts, struct draft *draft,
               bool for_good, struct error *err);
/* The dropped drafts of one repo, or of all, that can be restored, oldest first. */
drafts dropped_list(struct pool *pool, const char *state, const char *repo);
/* The draft of that name that was dropped last and can be restored, or NULL. */
struct draft *dropped_find(struct pool *pool, const struct host_facts *facts, const char *name);
/* Moves a dropped draft back to its old place, and updates `draft` to match. */
int draft_restore(struct pool *pool, const struct host_facts *facts, struct draft *draft,
                  struct error *err);

/* Removes the dropped drafts whose time is up. It can be killed at any moment. */
void dropped_expire(struct pool *pool, const char *state);
/* Runs dropped_expire in a process that nobody waits for. The draft `unjudged`, if given, is
 * removed too if it holds no work. */
void dropped_expire_later(struct pool *pool, const struct host_facts *facts,
                          struct draft *unjudged);

/* Removes the repo's drafts that are not running and hold no work. Both lists get names, and the
 * second also those of dropped drafts that can still be restored. */
int drafts_forget(struct pool *pool, const struct host_facts *facts, bool dry_run, strings *removed,
                  strings *kept, struct error *err);
