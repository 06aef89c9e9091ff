/* What the state folder holds for each repo. Nothing here changes it. */
#pragma once

#include "base/error.h"

#define QUARANTINE "quarantine"

struct workspace_link {
    const char *path, *workspace;
    bool is_gone;
};

typedef VEC(struct workspace_link) workspace_links;

/* The repos that have had a recorded run, and have not been forgotten. */
strings repos_list(struct pool *pool, const char *state);
workspace_links repo_workspaces(struct pool *pool, const char *state, const char *repo);
/* One of the repo's workspaces if all of them are gone, or else NULL. */
const char *repo_lost_workspace(struct pool *pool, const char *state, const char *repo);

/* The folders in the quarantine, and those of them that one run made. */
strings quarantine_names(struct pool *pool, const char *state);
strings quarantines_of(struct pool *pool, const strings *names, const char *run);

enum part_kind {
    PART_HOMES,
    PART_COPIES, /* the private ones */
    PART_QUARANTINE,
    PART_LOGS,
    PART_RECORDS,
};

struct repo_part {
    enum part_kind kind;
    const char *path;
};

typedef VEC(struct repo_part) repo_parts;

/* All of them, or one agent's. The records come last, since they lead to the quarantines. */
int repo_parts_list(struct pool *pool, const char *state, const char *repo, const char *agent,
                    repo_parts *out, struct error *err);
