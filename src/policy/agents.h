/* [agent NAME]: the packages that count as an agent, and the model keys that it takes. These
 * sections count whatever their file's [match] says, because matching depends on them. */
#pragma once

#include "policy/policy.h"

/* The agent whose package a command such as `npx PACKAGE` runs, or NULL. */
const char *agent_fetched_by(const struct policy_files *files, const strings *command);
/* The arguments that can be options: those before a --. The -- that npx or npm exec takes for
 * itself does not end them, and the options that npm keeps from an agent are left out. */
strings command_options(struct pool *pool, const struct policy_files *files,
                        const strings *command);
