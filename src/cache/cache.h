/* A run's package cache: the repo's lasting one, or one that is thrown away. */
#pragma once

#include "cache/store.h"
#include "plan/planner.h"

extern const struct feature cache_feature;

/* The feature's part of a run. */
struct cache_use {
    struct cache_lease lease;
    const char *warning; /* why the planned cache could not be leased, or NULL */
};

struct cache_id cache_of(struct pool *pool, const struct host_facts *facts);

/* The feature's part of a plan is a list of NAME=PATH, for each cache.alias that holds. */
int plan_aliases(struct planner *p);
int plan_cache_variables(struct planner *p);
value_parser cache_parse;
