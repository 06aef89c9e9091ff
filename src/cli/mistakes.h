/* The likely mistakes in policy files, for check. */
#pragma once

#include "policy/expand.h"
#include "policy/load.h"

/* `run` holds what is known of a run: with a workspace, the rules about it are tried too. */
void find_mistakes(struct pool *pool, const struct policy_files *files, const struct variables *run,
                   findings *warnings);
