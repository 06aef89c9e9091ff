/* Policy lines that would admit what was refused, and the reasons to think twice about one. */
#pragma once

#include "base/json.h"
#include "plan/plan.h"

/* Prints the policy for a log's lines, and returns whether there was anything to print. */
bool suggest_policy(struct pool *pool, const struct host_facts *facts, const json_t *lines);
/* Quotes a path for a policy, so that no part is taken for a variable, a pattern or a comment. */
const char *path_as_value(struct pool *pool, const char *path);

/* caution.c. Why showing the path, or letting it be written, may be unwise; or NULL. */
const char *caution_about(struct pool *pool, const struct host_facts *facts, const char *path,
                          bool writes);
/* The deepest deny or protect over the path that is not built in, or a root. The rules are
 * searched, since one in a place that is hidden anyway has no mount. */
const struct rule *deliberate_rule(const struct layout *layout, const char *path, bool writes);
