/* What the command line says about an agent: which one it starts, and with which options. [agent]
 * and [runners] count whatever their file's [match] says, because matching depends on them. */
#pragma once

#include "base/feature.h"
#include "policy/policy.h"

extern const struct feature agents_feature;

/* One value of an option that a line of [options] describes. */
struct option_value {
    const struct setting *line;
    const char *option, *value;
    const char *form; /* as in DIR... or @FILE */
};

typedef VEC(struct option_value) option_values;

/* The values that the command itself would read, if [options] has a section of its name. */
option_values agent_options(struct pool *pool, const struct policy *policy);
/* Whether a space-separated list holds the word. */
bool words_contain(const char *list, const char *word);
