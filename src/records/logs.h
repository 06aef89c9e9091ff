/* The network logs: logs/KEY/RUN+AGENT.jsonl in the state folder, one for each run that used the
 * network. */
#pragma once

#include "records/runs.h"

#define LOGS "logs"
#define LOG_SUFFIX ".jsonl"

struct log_name {
    const char *repo, *agent, *run;
};

const char *logs_folder(struct pool *pool, const char *state, const char *repo);
const char *log_of(struct pool *pool, const char *state, const struct run *run);
const char *log_path(struct pool *pool, const char *state, const struct log_name *name);
/* Returns the run's log, made if need be, and open for appending. */
int log_create(struct pool *pool, const struct folder *state, const struct log_name *name,
               struct error *err);
/* Adds the runs that have a log, and are not yet in the list. `repo` may be NULL for all. */
int logs_list(struct pool *pool, const char *state, const char *repo, runs *out, struct error *err);
void log_remove(struct pool *pool, const struct folder *state, const char *repo, const char *run);
