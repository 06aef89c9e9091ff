/* Private homes: homes/KEY/AGENT in the state folder, or homes/+all/AGENT for every repo. */
#pragma once

#include "state/folders.h"

/* `repo` is NULL for the home that an agent has in every repo. */
const char *home_path(struct pool *pool, const char *state, const char *repo, const char *agent);
int home_make(struct pool *pool, const char *path, struct error *err);
