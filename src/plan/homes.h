/* Private homes: homes/KEY/AGENT in the state folder, or homes/+all/AGENT for every repo. */
#pragma once

#include "base/folders.h"

/* Private copies lie in private/KEY/AGENT, private/+all/AGENT or private/+run/RUN. */
const char *private_path(struct pool *pool, const char *state, const char *repo, const char *agent);
const char *private_path_for_run(struct pool *pool, const char *state, const char *run);

/* `repo` is NULL for the home that an agent has in every repo. */
const char *home_path(struct pool *pool, const char *state, const char *repo, const char *agent);
int home_make(struct pool *pool, const char *path, struct error *err);
