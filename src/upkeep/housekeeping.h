/* Eviction and tidying, which runs do in the background once a day. */
#pragma once

#include "cache/evict.h"
#include "plan/plan.h"

extern const struct feature upkeep_feature;

enum housekeeping_reach {
    TIDY_EXPIRING,   /* the caches, homes, private copies, logs and records */
    TIDY_REPO_STATE, /* also the quarantine */
};

/* Confines this process, for good, to the caches and state, and takes away its right to run
 * programs. Commands wrote those trees, so it must be called before they are walked. */
int housekeeping_confine(struct pool *pool, const struct host_facts *facts,
                         enum housekeeping_reach reach, struct error *err);

/* An eviction by the policy's limits. */
struct eviction eviction_by_policy(struct pool *pool, const struct host_facts *facts);

/* Runs a command whose cache becomes the shared base. Returns its status, or -1. */
int cache_warm(struct pool *pool, const struct caller *caller, struct request request,
               struct error *err);
