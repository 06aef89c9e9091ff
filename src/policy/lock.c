/* Asks the features what is forbidden, and words the answer. */
#include "policy/lock.h"

#include "base/feature.h"

const struct setting *lock_against(const struct policy *policy, const struct plan *plan,
                                   enum key key, const char *value)
{
    const struct setting wish = {key, .raw = value, .literal = true, .origin = {LAYER_FLAG, "", 0}};
    const struct setting *lock = NULL;
    feature_each (feature)
        if (!lock && (*feature)->forbids)
            lock = (*feature)->forbids(policy, plan, &wish);
    return lock;
}

const struct setting *policy_forbids(const struct policy *policy, enum key key, const char *value)
{
    return lock_against(policy, NULL, key, value);
}

const char *lock_advice(struct pool *pool, const struct setting *lock, enum key key)
{
    return pool_printf(pool, "ask the admin, since %s locks %s", origin_text(pool, &lock->origin),
                       key_name(pool, key));
}

const char *policy_advice(struct pool *pool, const struct policy *policy, enum key key,
                          const char *value, const char *remedy)
{
    const struct setting *lock = policy_forbids(policy, key, value);
    return lock ? lock_advice(pool, lock, key) : remedy;
}
