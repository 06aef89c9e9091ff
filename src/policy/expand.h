/* Turns a setting as it was typed into its value: ~ and variables first, then the key's parser. */
#pragma once

#include "base/caller.h"
#include "policy/keys.h"

struct variables {
    const struct caller *caller;
    const char *repo, *agent, *data_root, *workspace, *cache; /* known from their stages on */
    strings inside;                                           /* the command's environment */
};

/* Errors start with FILE:LINE. */
int setting_resolve(struct pool *pool, struct setting *setting, const struct variables *variables,
                    struct error *err);
/* Finds the errors that do not depend on the run. */
int setting_check(const struct setting *setting, struct error *err);
