/* Globs in path rules. Unlike glob(3), ** crosses folders, and * matches a leading dot. */
#pragma once

#include "base/error.h"

struct glob_result {
    strings matches;
    strings closed; /* the caller's own folders that could hide a match, but cannot be listed */
};

int glob_expand(struct pool *pool, const char *pattern, struct glob_result *out, struct error *err);
