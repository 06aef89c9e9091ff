/* Finding the run whose log somebody means, and reading that log. */
#pragma once

#include "records/runs.h"

struct history {
    json_t *lines;     /* an array of objects, which is empty if the run had nothing to log */
    strings warnings;  /* one for each damaged line */
    const char *doubt; /* why refusals may be missing from the lines, or NULL */
};

/* Among all runs, running or not. `out` gets NULL if none fits. */
int history_find(struct pool *pool, const char *state, const char *word, struct run **out,
                 struct error *err);
/* The run that last started, ended or logged something. `repo` and `agent` may be NULL for any. */
int history_find_latest(struct pool *pool, const char *state, const char *repo, const char *agent,
                        struct run **out, struct error *err);
int history_read(struct pool *pool, const char *state, struct run *run, struct history *out,
                 struct error *err);
/* Whether the state's disk has no room left for a new file of this user's. */
bool state_is_full(const char *state);
