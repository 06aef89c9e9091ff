/* Asks the features what is forbidden, and words the answer. */
#include "policy/lock.h"

#include "base/feature.h"

const struct setting *lock_against(const struct policy *policy, const struct plan *plan,
                                   enum key key, const char *value)
{
    const struct setting wish = {key, .raw = value, .literal = true, .origin = {"", LAYER_FLAG, 0}};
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

/* A home for each agent is shared by all repos, so it is wider than one for each repo. */
static uint64_t rank(const struct setting *setting)
{
    static const uint64_t homes[] = {[SCOPE_AGENT] = 0, [SCOPE_REPO] = 1, [SCOPE_RUN] = 2};
    if (!setting)
        return 0;
    return setting->key == KEY_HOME_SCOPE ? homes[setting->number] : setting->number;
}

bool setting_is_stricter(const struct policy *policy, const struct setting *setting,
                         enum layer last)
{
    enum narrowing way = key_table[setting->key].narrowing;
    uint64_t standing = setting->key == KEY_NET_MODE
                            ? policy_network_mode(policy, last, NULL)
                            : rank(policy_find(policy, setting->key, NULL, last));
    if (!setting->text)
        return false;
    if (setting->key == KEY_LOCKED)
        return setting->number;
    /* A credential with no method line serves every method, so its first one narrows it. */
    if (setting->key == KEY_METHOD)
        return policy_find(policy, KEY_URL, setting->group, last) &&
               !policy_find(policy, KEY_METHOD, setting->group, last);
    return way == NARROW_DOWN ? rank(setting) <= standing
                              : way == NARROW_UP && rank(setting) >= standing;
}
