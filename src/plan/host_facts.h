/* Where a run takes place: its names, its policy, its roots and its workspace. Every verb finds
 * them here, so all agree, and finding them changes nothing. */
#pragma once

#include "base/resolve.h"
#include "cache/store.h"
#include "git/repository.h"
#include "policy/policy.h"

struct request {
    const char *repo, *agent; /* NULL for the default */
    struct policy_sources sources;
    strings command;
};

struct host_facts {
    const struct caller *caller;
    struct policy policy; /* resolved as far as STAGE_PLACES */
    const char *repo, *agent;
    struct resolved home, data_root, cache_root, workspace; /* the last is not yet checked */
    struct origin data_root_from, cache_root_from, workspace_from;
    struct repository git;
    const char *state;
    struct cache_id cache;
};

int host_facts_gather(struct pool *pool, const struct caller *caller, const struct request *request,
                      struct host_facts *out, struct error *err);
/* Refuses a workspace that is missing, or that is or contains the home or a root. */
int check_workspace(const struct host_facts *facts, struct error *err);
