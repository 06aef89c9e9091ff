/* The places that `log --suggest` never proposes, and that `explain --path` warns of. */
#pragma once

#include "plan/host_facts.h"

/* Why a rule for this path is left to the user, or NULL if there is no such reason. */
const char *caution_about(struct pool *pool, const struct host_facts *facts, const char *path,
                          bool writes);
