/* Locks: `locked = yes` for every key, and `lock = SECTION.KEY` for some. */
#pragma once

#include "policy/policy.h"

value_parser parse_lock;

/* Fills in `lock` and `locks`, once the files are chosen. It also makes the admin's locked deny
 * and protect under ~ hold for the account's home, wherever HOME is. */
void policy_find_locks(struct pool *pool, struct policy *policy);
/* Whether one of the file's own lines locks the key. */
bool policy_file_locks(const struct policy_file *file, enum key key);
/* Refuses what the layers after a lock do, with the keys of one stage, that is not narrowing. */
int policy_check_lock(struct pool *pool, struct policy *policy, enum stage stage,
                      struct error *err);

/* The lock that would refuse this value in a flag, or NULL if the user may give it. Ask before
 * advising a line, and before a grant. With a NULL value: the lock that leaves the user no free
 * choice for the key. For a path, plan_forbids() knows more. */
const struct setting *policy_forbids(const struct policy *policy, enum key key, const char *value);
/* `remedy` if the user may give that value, and otherwise "ask the admin, since ...". */
const char *policy_advice(struct pool *pool, const struct policy *policy, enum key key,
                          const char *value, const char *remedy);
/* "ask the admin, since FILE:LINE locks SECTION.KEY" */
const char *lock_advice(struct pool *pool, const struct setting *lock, enum key key);
