/* Chooses a run's cache. */
#include "cache/choose.h"

#include "base/path.h"
#include "base/resolve.h"
#include "policy/lock.h"

const char *cache_fall_back(struct pool *pool, const struct policy *policy, struct error *err)
{
    const char *problem = pool_strdup(pool, err->text);
    const char *remedy = policy_forbids(policy, KEY_CACHE_ROOT, NULL)
                             ? "mend or remove that, or tell the admin"
                             : "mend or remove that, or set paths.cache-root";
    if (policy_number(policy, KEY_CACHE_FALLBACK))
        return pool_printf(pool, "using a throwaway cache: %s; %s", problem, remedy);
    error_set(err, "the cache cannot be used, and cache.fallback is off: %s; %s", problem, remedy);
    return NULL;
}

int cache_choose(struct pool *pool, const struct policy *policy, const struct cache_id *id,
                 bool warming, struct cache_choice *out, struct error *err)
{
    struct cache_choice choice = {.is_kept = warming ||
                                             policy_number(policy, KEY_CACHE_MODE) == CACHE_KEEP};
    if (choice.is_kept && !warming && cache_inspect(pool, id, err) < 0) {
        if (!(choice.warning = cache_fall_back(pool, policy, err)))
            return -1;
        choice.is_kept = false;
    }
    choice.path = choice.is_kept ? cache_path(pool, id)
                                 : path_join(pool, path_real(pool, "/tmp"), "crewrt-cache");
    *out = choice;
    return 0;
}
