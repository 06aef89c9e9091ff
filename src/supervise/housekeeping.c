/* The daily housekeeping. */
#include "supervise/housekeeping.h"

#include "state/logs.h"
#include "state/writable.h"

struct eviction eviction_by_policy(struct pool *pool, const struct policy *policy)
{
    struct eviction job = {
        .max_idle = policy_number(policy, KEY_CACHE_MAX_IDLE),
        .max_temp_age = policy_number(policy, KEY_CACHE_MAX_TEMP_AGE),
        .max_size = policy_number(policy, KEY_CACHE_MAX_SIZE),
    };
    setting_each (setting, policy, KEY_CACHE_TEMP)
        vec_push(pool, &job.temp, setting->text);
    return job;
}

void state_tidy(struct pool *pool, const struct host_facts *facts)
{
    AUTO_FOLDER struct folder state = NO_FOLDER;
    struct error ignored;
    if (folder_open(pool, facts->state, false, &state, &ignored) == 0) {
        logs_tidy(&state);
        writable_tidy(pool, &state);
    }
}

void housekeeping(const struct plan *plan)
{
    AUTO_POOL struct pool pool = {0};
    struct eviction job = eviction_by_policy(&pool, &plan->facts->policy);
    struct error ignored;
    job.daily = true;
    (void)evict(&pool, plan->facts->cache.store, &job, &ignored);
    state_tidy(&pool, plan->facts); /* last, since it cannot go on from where it was killed */
}
