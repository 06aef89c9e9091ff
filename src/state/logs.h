/* The network logs: logs/KEY/RUN+AGENT.jsonl in the state folder, one for each run that used the
 * network. */
#pragma once

#include "state/folders.h"

struct log_name {
    const char *repo, *agent, *run;
};

const char *log_path(struct pool *pool, const char *state, const struct log_name *name);
/* Returns the run's log, made if need be, and open for appending. */
int log_create(struct pool *pool, const struct folder *state, const struct log_name *name,
               struct error *err);
/* Finds the latest log that fits `name`, in which NULL fits any, and fills in the rest. `path` gets
 * NULL if there is none. */
int log_find(struct pool *pool, const char *state, struct log_name *name, const char **path,
             struct error *err);
void log_remove(struct pool *pool, const struct folder *state, const char *repo, const char *run);
/* Removes the logs last written more than 30 days ago. */
void logs_tidy(const struct folder *state);
