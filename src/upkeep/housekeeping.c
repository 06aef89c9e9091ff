/* The work on caches and state that is confined: the daily housekeeping, and `cache warm`. */
#include "upkeep/housekeeping.h"

#include <sys/syscall.h>
#include <unistd.h>

#include "base/child.h"
#include "base/clock.h"
#include "base/fd.h"
#include "base/jail.h"
#include "base/path.h"
#include "base/report.h"
#include "cache/base.h"
#include "cache/cache.h"
#include "draft/drop.h"
#include "records/records.h"
#include "run/launch.h"
#include "upkeep/expiry.h"

/* The feature's part of a run. */
struct housekeeper {
    long long start_at;
    pid_t pid;
    int ended; /* a pidfd, readable once that process has ended */
};

enum {
    START_DELAY_MS = 200
};

int housekeeping_confine(struct pool *pool, const struct host_facts *facts,
                         enum housekeeping_reach reach, struct error *err)
{
    const char *state = facts->state;
    const struct reach list[] = {
        {store_path(pool, facts->cache_root.path), REACH_WRITE},
        {path_join(pool, state, LOGS), REACH_WRITE},
        {path_join(pool, state, RUNS), REACH_WRITE},
        {path_join(pool, state, DRAFTS_DROPPED), REACH_WRITE},
        {path_join(pool, state, "writable"), REACH_WRITE},
        {path_join(pool, state, QUARANTINE),
         reach == TIDY_REPO_STATE ? REACH_WRITE : LANDLOCK_READ_DIR},
        {path_join(pool, state, "private"), REACH_WRITE},
        {path_join(pool, state, "homes"), REACH_WRITE},
        /* A sanitizer reads about its own process at the exit. */
        {pool_printf(pool, "/proc/%d", getpid()), REACH_READ},
    };
    return jail_enter(list, LENGTH(list), JAIL_RENAMES) < 0
               ? fail(err, "cannot set up Landlock: %m")
               : 0;
}

struct eviction eviction_by_policy(struct pool *pool, const struct host_facts *facts)
{
    const struct policy *policy = &facts->policy;
    struct eviction job = {
        .state = facts->state,
        .home = facts->caller->home,
        .max_idle = policy_number(policy, KEY_CACHE_MAX_IDLE),
        .max_temp_age = policy_number(policy, KEY_CACHE_MAX_TEMP_AGE),
        .max_size = policy_number(policy, KEY_CACHE_MAX_SIZE),
    };
    setting_each (setting, policy, KEY_CACHE_TEMP)
        vec_push(pool, &job.temp, setting->text);
    setting_each (setting, policy, KEY_CACHE_REMAKABLE)
        vec_push(pool, &job.remakable, setting->text);
    return job;
}

int cache_warm(struct pool *pool, const struct caller *caller, struct request request,
               struct error *err)
{
    AUTO_LAUNCH struct launch launch = NO_LAUNCH;
    request.purpose = PURPOSE_WARM;
    int status = launch_request(pool, caller, &request, &launch, err);
    if (!launch.parts)
        return -1;
    struct cache_use *use = launch_part(&launch, &cache_feature);
    strings temp = eviction_by_policy(pool, launch.plan->facts).temp;
    if (status > 0)
        report_note("the command failed, so the shared base is unchanged");
    if (status == 0 && (housekeeping_confine(pool, launch.plan->facts, TIDY_EXPIRING, err) < 0 ||
                        base_publish(pool, &use->lease, launch.plan->cache, &temp, err) < 0))
        status = -1;
    if (status != 0)
        base_discard(&use->lease);
    return status;
}

/* The child that does this work is killed when the run ends, however far it has come. */
static void do_daily_work(struct pool *pool, const struct host_facts *facts)
{
    struct eviction job = eviction_by_policy(pool, facts);
    struct error ignored;
    job.daily = true;
    if (housekeeping_confine(pool, facts, TIDY_EXPIRING, &ignored) < 0)
        return;
    (void)evict(pool, store_path(pool, facts->cache_root.path), &job, &ignored);
    /* The state comes last, since its tidying cannot go on from where it was killed. */
    state_tidy(pool, facts, true);
}

/* The child is not made nice: on a busy host it would get nowhere, and be slow to die at the exit.
 */
static void start_child(void *launch)
{
    struct launch *l = launch;
    struct housekeeper *h = launch_part(l, &upkeep_feature);
    if ((h->pid = child_fork()) != 0) {
        h->ended = (int)syscall(SYS_pidfd_open, h->pid, 0);
        return;
    }
    report_setup(VERBOSITY_QUIET, -1);
    if (fd_close_others(NULL, 0) == 0)
        do_daily_work(l->pool, l->plan->facts);
    _exit(0);
}

static void end_child(void *launch)
{
    struct housekeeper *h = launch_part(launch, &upkeep_feature);
    child_end(&h->pid);
    fd_close(&h->ended);
}

static int schedule(struct launch *l)
{
    struct housekeeper *h = launch_part(l, &upkeep_feature);
    const struct cache_use *cache = launch_part(l, &cache_feature);
    if (l->plan->facts->purpose == PURPOSE_PROBE)
        return 0;
    uint64_t max_size = policy_number(&l->plan->facts->policy, KEY_CACHE_MAX_SIZE);
    h->start_at = now_ms() + (eviction_is_late(&cache->lease.store, max_size) ? 0 : START_DELAY_MS);
    launch_await(l, (struct awaited){.at = &h->start_at, .handle = start_child});
    launch_await(l, (struct awaited){&h->ended, .handle = end_child});
    return 0;
}

static int stop(struct launch *l)
{
    end_child(l);
    /* Eviction takes the time of a home for its last use. */
    if (l->plan->home_source)
        (void)utimensat(AT_FDCWD, l->plan->home_source, NULL, AT_SYMLINK_NOFOLLOW);
    return 0;
}

const struct feature upkeep_feature = {
    .run_part = PART(struct housekeeper, .ended = -1),
    .run = {[RUN_STARTED] = schedule, [RUN_ENDED] = stop},
};
