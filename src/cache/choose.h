/* Which cache a run gets: the repo's lasting one, or one that is thrown away. */
#pragma once

#include "cache/store.h"
#include "policy/policy.h"

struct cache_choice {
    const char *path; /* $CREWRT_CACHE */
    bool is_kept;
    const char *warning; /* why it is not kept although the policy asks for that, or NULL */
};

/* Changes nothing on disk. */
int cache_choose(struct pool *pool, const struct policy *policy, const struct cache_id *id,
                 bool warming, struct cache_choice *out, struct error *err);

/* Takes the problem in `err`. Returns a warning, or NULL and an error if cache.fallback is off. */
const char *cache_fall_back(struct pool *pool, const struct policy *policy, struct error *err);
