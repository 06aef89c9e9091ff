/* A run from the request to its report. Nothing is created until the whole plan has been made, so
 * bad input leaves no trace. */
#include "run/launch.h"

#include <unistd.h>

#include "base/fd.h"
#include "base/report.h"
#include "plan/homes.h"
#include "plan/planner.h"
#include "plan/writable.h"
#include "policy/lock.h"

int launch_announce(struct launch *launch, enum run_moment moment)
{
    size_t count = 0;
    while (features[count])
        count++;
    for (size_t i = 0; i < count; i++) {
        const struct feature *feature = features[moment < RUN_ENDED ? i : count - 1 - i];
        if (feature->run[moment] && feature->run[moment](launch) < 0 && moment < RUN_STARTED)
            return -1;
    }
    return 0;
}

/* Through a folder, the command would reach the host's whole tree. */
int check_standard_descriptors(struct error *err)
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

static int make_write_paths(struct launch *l)
{
    vec_each (rule, &l->plan->layout.rules) {
        AUTO_FOLDER struct folder made = NO_FOLDER;
        if (rule->kind == MOUNT_WRITE && (rule->flags & (RULE_MADE | RULE_WITHHELD)) == RULE_MADE &&
            folder_make_path(rule->at.path, &made, l->err) < 0)
            return fail_within(l->err, "%s: ", origin_text(l->pool, &rule->origin));
    }
    return 0;
}

static int prepare_mounts(struct launch *l)
{
    const struct layout *layout = &l->plan->layout;
    l->sources = pool_alloc(l->pool, layout->mounts.count * sizeof(*l->sources));
    vec_each (mount, &layout->mounts) {
        report_step("%s %s", mount_kind_name(mount->kind, mount->text), mount->path);
        l->sources[mount - layout->mounts.items] = (struct mount_source){
            mount->source, mount->lower, mount->work, mount->device, mount->inode};
        if ((mount->kind == MOUNT_HOME && mount->source &&
             home_make(l->pool, mount->source, l->err) < 0) ||
            (mount->kind == MOUNT_WRITE &&
             writable_record(l->pool, &l->state, mount->path, l->err) < 0))
            return -1;
    }
    return 0;
}

int launch_prepare(struct pool *pool, const struct plan *plan, struct launch *l, struct error *err)
{
    const struct host_facts *facts = plan->facts;
    l->pool = pool;
    l->plan = plan;
    l->err = err;
    l->parts = parts_new(pool, run_part);
    report_set_run(plan->run);
    if (check_standard_descriptors(err) < 0 || launch_announce(l, RUN_CHECK) < 0)
        return -1;
    int opened = folder_open(pool, facts->state, true, &l->state, err);
    if (opened < 0 && environment_get(&facts->caller->environment, "CREWRT_RUN"))
        return fail(err,
                    "crewrt was called again inside its own sandbox, to run %s; if a wrapper on "
                    "PATH has called itself, give the real program's path in it; to nest on "
                    "purpose, name another --data-root (%s)",
                    plan->command.items[0], pool_strdup(pool, err->text));
    if (opened < 0)
        return fail(err, "the data root cannot be used: %s; %s", pool_strdup(pool, err->text),
                    policy_advice(pool, &facts->policy, KEY_DATA_ROOT, NULL,
                                  "mend that, or name another with --data-root"));
    report_step("run %s: repo %s, agent %s", plan->run, facts->repo, facts->agent);
    if (launch_announce(l, RUN_CLAIM) < 0)
        return -1;
    vec_each (warning, &plan->warnings)
        report_warning("%s", *warning);
    if (make_write_paths(l) < 0 || prepare_mounts(l) < 0)
        return -1;
    return launch_announce(l, RUN_PREPARE);
}

static void report_exit(const struct launch *l)
{
    const struct outcome *outcome = &l->outcome;
    const struct policy *policy = &l->plan->facts->policy;
    const struct rusage *used = &l->init.usage;
    double cpu_seconds = (double)(used->ru_utime.tv_sec + used->ru_stime.tv_sec) +
                         (double)(used->ru_utime.tv_usec + used->ru_stime.tv_usec) / 1e6;
    if (outcome->timed_out)
        report_note("the command ran out of time (%s); %s", policy_get(policy, KEY_TIMEOUT)->text,
                    policy_advice(l->pool, policy, KEY_TIMEOUT,
                                  pool_printf(l->pool, "%llu", l->plan->timeout + 1ULL),
                                  "raise --timeout if it needs more"));
    if (report_status_fd() >= 0)
        report_event("exited",
                     json_pack("{si so sb sf sf sI sb}", "status", outcome->status, "signal",
                               outcome->signal ? json_integer(outcome->signal) : json_null(),
                               "timed_out", outcome->timed_out, "seconds", outcome->seconds,
                               "cpu_seconds", cpu_seconds, "max_rss",
                               (json_int_t)used->ru_maxrss * 1024, "out_of_memory",
                               outcome->out_of_memory));
}

int launch_run(struct launch *l)
{
    int result = launch_supervise(l);
    const char *failure = result < 0 ? pool_strdup(l->pool, l->err->text) : NULL;
    l->outcome.failed = result < 0;
    launch_announce(l, RUN_CONCLUDE);
    if (failure)
        report_failure(l->outcome.status, failure);
    else
        report_exit(l);
    report_drain(l->outcome.interrupted || l->outcome.timed_out);
    return l->outcome.status;
}

int launch_request(struct pool *pool, const struct caller *caller, const struct request *request,
                   struct launch *launch, struct error *err)
{
    struct host_facts *facts = pool_alloc(pool, sizeof(*facts));
    struct plan *plan = pool_alloc(pool, sizeof(*plan));
    /* Init starts early to save time. If that fails, it is tried again once the plan is good. */
    (void)init_spawn(caller, true, &launch->init);
    if (host_facts_gather(pool, caller, request, facts, err) < 0 ||
        host_facts_complete(pool, facts, request->purpose, err) < 0)
        return -1;
    struct planner planner = planner_begin(pool, facts, plan, err);
    if (plan_gather_core(&planner) < 0)
        return -1;
    init_send_first_rows(pool, &launch->init, plan);
    if (plan_gather_rest(&planner) < 0 || plan_decide(&planner) < 0)
        return -1;
    init_send_unprepared(pool, &launch->init, plan);
    return launch_prepare(pool, plan, launch, err) < 0 ? -1 : launch_run(launch);
}

void launch_close(struct launch *l)
{
    init_end(&l->init);
    if (l->parts)
        launch_announce(l, RUN_CLOSE);
    array_each (fd, l->view)
        fd_close(fd);
    folder_close(&l->state);
}
