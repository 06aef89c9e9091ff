/* Removing caches, or their stale parts. What is in use is never touched. */
#pragma once

#include "cache/list.h"

struct evicted {
    const char *what, *why;
    uint64_t bytes;
};

struct eviction {
    /* What to remove: `all`, else `repo`'s caches, else what is past the limits. */
    bool all;
    const char *repo, *agent; /* with no agent, every agent's */
    uint64_t max_idle, max_temp_age, max_size;
    strings temp; /* patterns for the folders whose entries are temporary */

    bool dry_run;
    /* Go on from the cursor, unless another eviction is under way or one ended within a day. */
    bool daily;

    /* Results. */
    VEC(struct evicted) removed;
    strings in_use, warnings;
};

int evict(struct pool *pool, const char *store_at, struct eviction *job, struct error *err);
/* Whether the daily eviction has been due for an hour, which means that runs are too short for it.
 * In a store that has seen none, it falls due now. */
bool eviction_is_late(const struct folder *store);
/* Removes every temporary entry of a leased folder. */
int evict_temporary(struct pool *pool, const struct cache_lease *lease, const strings *temp,
                    struct error *err);
