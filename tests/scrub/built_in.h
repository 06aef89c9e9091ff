/* What the built-in policies tell the scrubber, for the tests that call it directly. */
#pragma once

#include <stdlib.h>

#include "policy/policy.h"

static inline const struct policy *built_in(void)
{
    static struct pool pool;
    static struct policy policy;
    struct error err;
    if (policy_get(&policy, KEY_NAMES_KIND))
        return &policy;
    for (const struct built_in_policy *each = built_in_policies; each->path; each++) {
        struct policy_file file = policy_built_in(&pool, each);
        vec_each (line, &file.settings) {
            if (line->key != KEY_NAMES_FORMAT && line->key != KEY_NAMES_KIND)
                continue;
            if (setting_resolve(&pool, line, &(struct variables){&(struct caller){0}}, &err) < 0)
                abort();
            vec_push(&pool, &policy.values[line->key], *line);
        }
    }
    return &policy;
}
