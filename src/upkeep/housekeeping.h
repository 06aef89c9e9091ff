/* Evicting what is old, which runs do on the side once a day. */
#pragma once

#include "cache/evict.h"
#include "plan/plan.h"

extern const struct feature upkeep_feature;

enum housekeeping_reach {
    TIDY_EXPIRING,   /* the caches, homes, private copies, logs and records */
    TIDY_REPO_STATE, /* also the quarantine */
};

/* Those trees were written by commands. So before it walks them, a process gives up, for good, all
 * other files and the running of programs. */
int housekeeping_confine(struct pool *pool, const struct host_facts *facts,
                         enum housekeeping_reach reach, struct error *err);

/* An eviction by the policy's limits. */
struct eviction eviction_by_policy(struct pool *pool, const struct host_facts *facts);

/* Runs a command whose cache becomes the shared base. Returns its status, or -1. */
int cache_warm(struct pool *pool, const struct caller *caller, struct request request,
               struct error *err);
