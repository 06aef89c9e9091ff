/* From a facts to a finished run: what run, cache warm and doctor share. */
#pragma once

#include "cache/evict.h"
#include "plan/plan.h"
#include "supervise/supervise.h"

struct launch {
    struct plan plan;
    struct folder state;
    struct cache_lease lease;
    struct init_process init;
};

#define AUTO_LAUNCH __attribute__((cleanup(launch_close)))
#define NO_LAUNCH ((struct launch){.state = NO_FOLDER, .lease = NO_LEASE, .init = NO_INIT})

/* Makes the plan, and then what it needs on disk. */
int launch_prepare(struct pool *pool, struct host_facts *facts, const struct plan_request *request,
                   struct launch *launch, struct error *err);
/* Runs it, with the daily housekeeping, and reports how it ended. Returns the exit status. */
int launch_run(struct pool *pool, struct launch *launch);
void launch_close(struct launch *launch);

/* An eviction by the policy's limits. */
struct eviction eviction_by_policy(struct pool *pool, const struct policy *policy);
/* Evicts old logs and records. */
void state_tidy(struct pool *pool, const struct host_facts *facts);
