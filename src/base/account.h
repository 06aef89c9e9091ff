/* What the user database says about an account. */
#pragma once

#include "base/caller.h"
#include "base/error.h"

/* Whether the name or the number of one of the caller's groups matches the pattern. */
bool account_is_in_group(const struct caller *caller, const char *pattern);
/* Returns a caller as the named user would be just after login, or NULL. Root really becomes that
 * user. Anyone else only takes the name, and still sees files with their own rights. */
const struct caller *account_assume(struct pool *pool, const char *name,
                                    const struct caller *caller, struct error *err);
