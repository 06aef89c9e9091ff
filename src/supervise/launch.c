/* Nothing is created until the whole plan has been made, so bad input leaves no trace. */
#include "supervise/launch.h"

#include <unistd.h>

#include "base/fd.h"
#include "base/report.h"
#include "cache/base.h"
#include "state/homes.h"
#include "state/logs.h"
#include "state/quarantine.h"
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

static void housekeeping(const struct plan *plan)
{
    AUTO_POOL struct pool pool = {0};
    struct eviction job = eviction_by_policy(&pool, &plan->facts->policy);
    struct error ignored;
    job.daily = true;
    (void)evict(&pool, plan->facts->cache.store, &job, &ignored);
    state_tidy(&pool, plan->facts); /* last, since it cannot go on from where it was killed */
}

/* Through a folder, the command would reach the host's whole tree. */
static int check_standard_descriptors(struct error *err)
{
    static const char *const names[] = {"input", "output", "error"};
    for (int fd = 0; fd <= STDERR_FILENO; fd++) {
        struct stat st;
        if (fstat(fd, &st) < 0 || S_ISDIR(st.st_mode))
            return fail(err,
                        "standard %s is a folder, which would open the host's files to the "
                        "command; redirect it to a file",
                        names[fd]);
    }
    return 0;
}

static int lease_cache(struct pool *pool, struct host_facts *facts,
                       const struct plan_request *request, struct launch *launch, struct error *err)
{
    if (request->warming)
        return base_begin(pool, facts->cache.store, &launch->lease, err);
    if (!launch->plan.cache_is_kept || cache_acquire(pool, &facts->cache, &launch->lease, err) == 0)
        return 0;
    struct plan_request again = *request;
    again.cache_problem = pool_strdup(pool, err->text);
    return plan_make(pool, facts, &again, &launch->plan, err);
}

/* The sandbox opens the folder again in its own namespace, and must find the very same one. */
static int bind_to(struct mount *mount, const struct folder *folder, struct error *err)
{
    struct stat st;
    if (fstat(folder->fd, &st) < 0)
        return fail(err, "cannot examine %s: %m", folder->path);
    mount->source = folder->path;
    mount->device = st.st_dev;
    mount->inode = st.st_ino;
    return 0;
}

static int prepare_mount(struct pool *pool, struct launch *launch, struct mount *mount,
                         struct error *err)
{
    if (mount->kind == MOUNT_CACHE) {
        launch->plan.cache_base = launch->lease.base;
        launch->plan.cache_work = launch->lease.work;
        return bind_to(mount, &launch->lease.files, err);
    }
    if (mount->kind == MOUNT_HOME && mount->source)
        return home_make(pool, mount->source, err);
    if (mount->kind == MOUNT_WRITE && mount->is_folder)
        return writable_record(pool, &launch->state, mount->path, err);
    return 0;
}

static int prepare_mounts(struct pool *pool, struct launch *launch, struct error *err)
{
    vec_each (rule, &launch->plan.layout.rules) {
        AUTO_FOLDER struct folder made = NO_FOLDER;
        if (rule->kind == MOUNT_WRITE && (rule->flags & (RULE_MADE | RULE_WITHHELD)) == RULE_MADE &&
            folder_make_path(pool, rule->at.path, &made, err) < 0)
            return fail_within(err, "%s: ", origin_text(pool, &rule->origin));
    }
    vec_each (mount, &launch->plan.layout.mounts) {
        report_step("%s %s", mount_kind_name(mount->kind), mount->path);
        if (prepare_mount(pool, launch, mount, err) < 0)
            return -1;
    }
    return 0;
}

int launch_prepare(struct pool *pool, struct host_facts *facts, const struct plan_request *request,
                   struct launch *launch, struct error *err)
{
    if (check_standard_descriptors(err) < 0)
        return -1;
    /* First, or the plan would protect what a killed run left behind. */
    if (folder_open(pool, facts->state, false, &launch->state, err) == 0)
        guard_lists_recover(pool, &launch->state);
    if (plan_make(pool, facts, request, &launch->plan, err) < 0)
        return -1;
    if (launch->state.fd < 0 && folder_open(pool, facts->state, true, &launch->state, err) < 0)
        return fail(err,
                    "the data root cannot be used: %s; mend that, or name another with --data-root",
                    pool_strdup(pool, err->text));
    report_step("run %s: repo %s, agent %s", launch->plan.run, facts->repo, facts->agent);
    if (lease_cache(pool, facts, request, launch, err) < 0)
        return -1;
    vec_each (warning, &launch->plan.warnings)
        report_warning("%s", *warning);
    return prepare_mounts(pool, launch, err);
}

int launch_run(struct pool *pool, struct launch *launch)
{
    const struct run_context context = {&launch->state, housekeeping,
                                        eviction_is_late(&launch->lease.store), &launch->init};
    struct outcome outcome;
    struct error err;
    if (supervise_run(pool, &launch->plan, &context, &outcome, &err) < 0) {
        report_failure(outcome.status, err.text);
        return outcome.status;
    }
    if (outcome.timed_out)
        report_note("the command ran out of time (%s); raise --timeout if it needs more",
                    policy_get(&launch->plan.facts->policy, KEY_TIMEOUT)->text);
    if (report_status_fd() >= 0)
        report_event("exited",
                     json_pack("{si so sb}", "status", outcome.status, "signal",
                               outcome.signal ? json_integer(outcome.signal) : json_null(),
                               "timed_out", outcome.timed_out));
    return outcome.status;
}

void launch_close(struct launch *launch)
{
    init_end(&launch->init);
    cache_release(&launch->lease);
    folder_close(&launch->state);
}
