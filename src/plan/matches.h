/* The paths that a line of [filesystem] names. */
#pragma once

#include "plan/glob.h"
#include "policy/policy.h"

/* What a policy's patterns match. The first lookup fills it in, in one walk. */
struct matches {
    strings patterns; /* sorted */
    struct glob_result *found;
};

/* The literal path, and the pattern's matches but for those that its file excepts. With `covers`,
 * also the folders that could hide a match. With no `known`, it walks the disk afresh. */
int setting_matches(struct pool *pool, const struct policy *policy, const struct setting *setting,
                    bool covers, struct matches *known, strings *out, struct error *err);
/* Whether the line would name this path or a folder above it, if they existed. */
bool setting_covers(const struct policy *policy, const struct setting *setting, const char *path);
