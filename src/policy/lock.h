/* Locked policies. */
#pragma once

#include "policy/policy.h"

/* Refuses what the layers after a lock do, with the keys of one stage, that is not narrowing. */
int policy_check_lock(struct pool *pool, struct policy *policy, enum stage stage,
                      struct error *err);
/* Makes the admin's deny and protect under ~ hold for the account's home too, wherever HOME is. */
void policy_extend_lock(struct pool *pool, struct policy *policy);
