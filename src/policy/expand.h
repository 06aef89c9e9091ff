/* Turns a setting as it was typed into its value: ~ and variables first, then the key's parser. */
#pragma once

#include "base/caller.h"
#include "policy/keys.h"

struct variables {
    const struct caller *caller;
    const char *repo, *agent, *data_root, *workspace, *cache; /* known from their stages on */
    strings inside;                                           /* the command's environment */
    strings command;                                          /* with its arguments */
    strings arguments;                                        /* those that can be options */
    const char *fetched;                   /* the agent whose package the command runs, or NULL */
    bool nesting_granted, nesting_refused; /* see struct plan */
};

enum {
    USES_HOME = 1 << 0,
    USES_ENV = 1 << 1,
    USES_DATA_ROOT = 1 << 2,
    USES_RUN = 1 << 3, /* the repo, the agent, the workspace or the cache */
};

/* Whether the value, as typed, has a variable of one of these kinds. */
bool setting_uses(const struct setting *setting, unsigned kinds);
/* Expands and parses a setting. Errors start with FILE:LINE. */
int setting_resolve(struct pool *pool, struct setting *setting, const struct variables *variables,
                    struct error *err);
/* Finds the errors that do not depend on the run. */
int setting_check(const struct setting *setting, struct error *err);
/* As setting_resolve and setting_check, but the errors lack FILE:LINE. */
int setting_evaluate(struct pool *pool, struct setting *setting, const struct variables *variables,
                     struct error *err);
int setting_check_value(const struct setting *setting, struct error *err);
