/* Where a run takes place: its names, its policy, its roots and its workspace. Every verb finds
 * them here, so all agree, and finding them changes nothing. */
#pragma once

#include "base/resolve.h"
#include "policy/policy.h"

enum purpose {
    PURPOSE_RUN,
    PURPOSE_WARM,  /* the cache is a new base */
    PURPOSE_PROBE, /* the command is crewrt itself, sent by doctor */
};

struct request {
    enum purpose purpose;
    const char *repo, *agent; /* NULL for the default */
    const char *name;         /* of the run, or NULL */
    bool die_with_parent;
    struct policy_sources sources;
    strings command;
    bool learn;
};

/* Where a workspace's git folders are, and whether they can be trusted. */
struct repository {
    const char *dir;    /* the git folder, a real path; NULL if this is no repository */
    const char *common; /* the one that worktrees share; `dir` unless this is a linked worktree */
    const char *main;   /* the folder that gives the default ID */
    bool vouched;       /* `common` lies outside, and its own record points back at the workspace */
};

struct cache_choice {
    const char *path; /* $CREWRT_CACHE */
    bool is_kept;
    const char *warning; /* why it is not kept although the policy asks for that, or NULL */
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
    const char
        *repository_of; /* the folder that `git` is about, which in the end is the workspace */
    const char *state;
    strings command;
    bool learn;

    /* host_facts_complete adds these, and resolves the policy as far as STAGE_RULES. */
    enum purpose purpose;
    const char *run; /* its ID */
    struct cache_choice cache_choice;
};

int host_facts_gather(struct pool *pool, const struct caller *caller, const struct request *request,
                      struct host_facts *out, struct error *err);

/* Adds what only a run needs. It refuses a workspace that is missing, or that is or contains the
 * home or a root. */
int host_facts_complete(struct pool *pool, struct host_facts *facts, enum purpose purpose,
                        struct error *err);
