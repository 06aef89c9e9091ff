/* Where a run takes place: its names, its policy, its roots and its workspace. Every verb finds
 * them here, so all agree, and finding them changes nothing. */
#pragma once

#include "base/resolve.h"
#include "cache/choose.h"
#include "git/repository.h"
#include "policy/policy.h"

enum purpose {
    PURPOSE_RUN,
    PURPOSE_WARM,  /* the cache is a new base */
    PURPOSE_PROBE, /* the command is crewrt itself, sent by doctor */
};

struct request {
    const char *repo, *agent; /* NULL for the default */
    const char *name;         /* of the run, or NULL */
    bool die_with_parent;
    struct policy_sources sources;
    strings command;
    bool learn;
};

struct host_facts {
    const struct caller *caller;
    struct policy policy; /* resolved as far as STAGE_PLACES */
    const char *repo, *agent;
    const char *name; /* these two as in the request */
    bool die_with_parent;
    struct resolved home, data_root, cache_root, workspace; /* the last is not yet checked */
    struct origin data_root_from, cache_root_from, workspace_from;
    struct repository git;
    const char *state;
    struct cache_id cache;
    strings command;
    bool learn;

    /* host_facts_complete adds these, and resolves the policy as far as STAGE_RULES. */
    enum purpose purpose;
    const char *run; /* its ID */
    struct cache_choice cache_choice;
    VEC(uint16_t) spare_ports; /* free on the host's loopback, for host mode's credentials */
};

int host_facts_gather(struct pool *pool, const struct caller *caller, const struct request *request,
                      struct host_facts *out, struct error *err);

/* Adds what only a run needs. It refuses a workspace that is missing, or that is or contains the
 * home or a root. */
int host_facts_complete(struct pool *pool, struct host_facts *facts, enum purpose purpose,
                        struct error *err);
