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

struct exposure;

/* Resolves a path, which need not exist. Returns false if a run could have planted a link on the
 * way, or if that cannot be told. */
bool follow_unplanted(const struct planner *p, const char *path, struct resolved *at);
void want_aliases(struct exposure *e);
void want_settings_files(struct planner *p);
void want_host_content(struct exposure *e);
/* Gives a row of cache.from-host its source. It returns -1 with errno set. */
int host_content_prepare(struct launch *l, const struct cache_lease *lease,
                         const struct mount *row);
int plan_cache_variables(struct planner *p);
value_parser cache_parse;
