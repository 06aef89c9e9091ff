/* Removes caches or their stale parts, and the cache.remakable folders of homes. From a cache that
 * is in use, only temporary entries are removed. */
#pragma once

#include "cache/list.h"

#define LOOK_FOR_OTHERS "look for a mount or another user's files in it"

struct evicted {
    const char *what, *why;
    uint64_t bytes;
    const struct folder *trash;
    const char *name; /* in the trash */
    const char *key;  /* the entry's key, if it was a whole entry */
};

struct eviction {
    /* What to remove: `all`, else `repo`'s caches, else what is past the limits. */
    bool all;
    const char *repo, *agent; /* with no agent, every agent's */
    uint64_t max_idle, max_temp_age, max_size;
    strings temp;             /* patterns for the folders whose entries are temporary */
    const char *state, *home; /* where the homes are kept, or NULL; and their path inside */
    strings remakable;        /* paths inside */

    bool dry_run;
    /* A daily eviction goes on from the cursor, unless another is under way or none is due. */
    bool daily;

    /* Results. */
    VEC(struct evicted) removed;
    strings in_use, warnings;
    uint64_t left; /* the size of all that stays, if there is a max-size */
};

int evict(struct pool *pool, const char *store_at, struct eviction *job, struct error *err);
/* Whether a run should start the eviction without delay, because runs have been too short to finish
 * the daily one, or max-size calls for one. In a store that has seen none, it falls due now. */
bool eviction_is_late(const struct folder *store, uint64_t max_size);
/* How much of a home's entry can be made again. */
uint64_t remakable_bytes(struct pool *pool, const struct eviction *limits,
                         const struct cache_entry *entry);
/* Removes every temporary entry of a leased folder. */
int evict_temporary(struct pool *pool, const struct cache_lease *lease, const strings *temp,
                    struct error *err);
