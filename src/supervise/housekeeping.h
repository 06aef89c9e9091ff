/* Evicting what is old, which runs do on the side once a day. */
#pragma once

#include "cache/evict.h"
#include "plan/plan.h"

/* An eviction by the policy's limits. */
struct eviction eviction_by_policy(struct pool *pool, const struct policy *policy);

/* Evicts old logs and records. */
void state_tidy(struct pool *pool, const struct host_facts *facts);

/* Does both. It can be killed at any moment. */
void housekeeping(const struct plan *plan);
