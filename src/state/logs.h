/* The network logs: logs/KEY/RUN.jsonl in the state folder, for each run that used the network. */
#pragma once

#include "state/folders.h"

/* Returns a new log, open for appending. */
int log_create(struct pool *pool, const struct folder *state, const char *repo, const char *run,
               struct error *err);
/* Returns a log, open for reading, and its path. With no `run` it is the repo's latest, or with no
 * `repo` either, anyone's. */
int log_open(struct pool *pool, const char *state, const char *repo, const char *run,
             const char **path, struct error *err);
void log_remove(struct pool *pool, const struct folder *state, const char *repo, const char *run);
/* Removes the logs last written more than 30 days ago. */
void logs_tidy(const struct folder *state);
