/* Brings the host's changes to a config file into the command's copy of it. */
#pragma once

#include "scrub/git_config.h"

/* `base` is the host's text at the last merge. A key that the host has changed since gets the
 * host's values, and every other keeps the copy's. `clashed` is set if that loses a change. */
const char *git_config_merge(struct pool *pool, const char *base, const char *host,
                             const char *copy, bool *clashed);
