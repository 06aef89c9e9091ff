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

/* The feature's part of a plan. */
struct cache_plan {
    strings aliases; /* NAME=PATH, for each cache.alias that holds */
    bool is_over_host;
};

struct exposure;
typedef VEC(struct rule) wanted_rules;

/* Whether a run could have planted a link on the way, or that cannot be told. */
bool has_planted_link(const struct planner *p, const char *path);
void want_aliases(struct exposure *e, wanted_rules *wanted);
void want_settings_files(struct planner *p, wanted_rules *wanted);
void want_host_content(struct exposure *e, wanted_rules *wanted);
/* Gives a row of cache.from-host its source. It returns -1 with errno set. */
int host_content_prepare(struct launch *l, const struct cache_lease *lease,
                         const struct mount *row);
int plan_cache_variables(struct planner *p);
value_parser cache_parse;
