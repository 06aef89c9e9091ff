/* Removing all that is kept for a repo, or for one of its agents. */
#pragma once

#include "base/json.h"
#include "plan/host_facts.h"

struct forgetting {
    const char *agent; /* NULL for all */
    bool dry_run;

    /* Results. */
    json_t *removed; /* an object of the caller's, which gets the bytes of each part */
    strings drafts, kept_drafts;
    size_t failures; /* each has been reported */
};

/* Removes the repo's state, and leaves this process confined for good. */
int repo_forget(struct pool *pool, const struct host_facts *facts, struct forgetting *f,
                struct error *err);
