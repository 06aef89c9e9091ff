/* Finding the run whose log somebody means, and reading that log. */
#pragma once

#include "records/runs.h"

struct history {
    json_t *lines;     /* an array of objects, which is empty if the run had nothing to log */
    strings warnings;  /* one for each damaged line */
    const char *doubt; /* why refusals may be missing from the lines, or NULL */
};

/* The run that last started, ended or logged something, or NULL. `repo` and `agent` may be NULL for
 * any. */
struct run *history_latest(runs *all, const char *repo, const char *agent);
int history_read(struct pool *pool, const char *state, struct run *run, struct history *out,
                 struct error *err);
/* Whether a path's disk has no room left for a new file of this user's. */
bool disk_is_full(const char *path);
