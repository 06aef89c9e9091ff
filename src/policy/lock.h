/* Asks what a lock forbids, so that no message advises a remedy that would be refused. */
#pragma once

#include "policy/policy.h"

struct plan;

/* The lock that would refuse this value in a flag, or NULL if the user may give it. With a NULL
 * value: the lock that leaves the user no free choice for the key. */
const struct setting *policy_forbids(const struct policy *policy, enum key key, const char *value);
/* The same, and with a plan also for a path that leads into what a locked rule covers. */
const struct setting *lock_against(const struct policy *policy, const struct plan *plan,
                                   enum key key, const char *value);
/* `remedy` if the user may give that value, and otherwise "ask the admin, since ...". */
const char *policy_advice(struct pool *pool, const struct policy *policy, enum key key,
                          const char *value, const char *remedy);
/* Whether a single value is at least as strict as the one that the layers up to `last` give. */
bool setting_is_stricter(const struct policy *policy, const struct setting *setting,
                         enum layer last);
/* "ask the admin, since FILE:LINE locks SECTION.KEY" */
const char *lock_advice(struct pool *pool, const struct setting *lock, enum key key);
