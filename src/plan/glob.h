/* Finds what patterns match on the disk. */
#pragma once

#include "policy/pattern.h"

struct glob_result {
    strings matches; /* sorted */
    strings closed;  /* the caller's own folders that could hide a match, but cannot be listed */
};

int glob_expand(struct pool *pool, const char *pattern, struct glob_result *out, struct error *err);
/* The same for many patterns, in one walk. On failure, `culprit` is the index of one to blame. */
int glob_expand_all(struct pool *pool, const strings *patterns, struct glob_result *out,
                    size_t *culprit, struct error *err);
