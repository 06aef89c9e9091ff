/* The merged policy: the settings of every file that matches this run, by key. */
#pragma once

#include "policy/expand.h"
#include "policy/load.h"

struct policy {
    struct policy_files files;
    settings values[KEY_COUNT]; /* first layer first, after the key's default */
    struct variables variables;
    enum stage stage;                       /* the last that has been worked out */
    const struct setting *lock;             /* locked = yes, or NULL */
    const struct setting *locks[KEY_COUNT]; /* that, or the lock line that names the key */
    strings warnings;
};

/* Chooses the files that match `variables`, which hold the caller, the repo, the agent and the
 * command. */
int policy_select(struct pool *pool, const struct policy_files *files,
                  const struct variables *variables, struct policy *out, struct error *err);
/* Works out the values of one stage, whose variables must be set. It can be done again. */
int policy_resolve(struct pool *pool, struct policy *policy, enum stage stage, struct error *err);
/* The last step of policy_resolve: features expand their values, and locks refuse theirs. */
int policy_refine(struct pool *pool, struct policy *policy, struct error *err);

#define setting_each(setting, policy, key) vec_each (setting, &(policy)->values[key])

/* The last setting of a key, or NULL. A key with a default always has one. */
const struct setting *policy_get(const struct policy *policy, enum key key);
/* The same, among the layers up to `last` and for one group, which may be NULL. */
const struct setting *policy_find(const struct policy *policy, enum key key, const char *group,
                                  enum layer last);
uint64_t policy_number(const struct policy *policy, enum key key);
/* The mode that the layers up to `last` give. `decided_by`, if given, gets NULL for the default. */
enum network_mode policy_network_mode(const struct policy *policy, enum layer last,
                                      const struct setting **decided_by);
