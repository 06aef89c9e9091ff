/* Nothing is created until the whole plan has been made, so bad input leaves no trace. */
#include "run/launch.h"

#include <unistd.h>

#include "base/fd.h"
#include "base/path.h"
#include "base/report.h"
#include "base/tree.h"
#include "cache/base.h"
#include "draft/snapshot.h"
#include "git/recovery.h"
#include "plan/homes.h"
#include "plan/renamed.h"
#include "plan/writable.h"
#include "policy/agents.h"
#include "policy/lock.h"
#include "run/audit.h"
#include "run/housekeeping.h"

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

/* A cache that fails only now is replaced by an empty folder at the same path. */
static int lease_cache(struct pool *pool, struct launch *launch, struct error *err)
{
    const struct host_facts *facts = launch->plan->facts;
    if (facts->purpose == PURPOSE_WARM)
        return base_begin(pool, facts->cache.store, &launch->lease, err);
    if (!launch->plan->cache_is_kept ||
        cache_acquire(pool, &facts->cache, &launch->lease, err) == 0)
        return 0;
    if (!(launch->cache_warning = cache_fall_back(pool, &facts->policy, err)))
        return -1;
    report_warning("%s", launch->cache_warning);
    return 0;
}

/* The sandbox opens the folder again in its own namespace, and must find the very same one. */
static int use_lease(const struct cache_lease *lease, struct mount_source *source,
                     struct error *err)
{
    struct stat st;
    *source = (struct mount_source){0};
    if (lease->files.fd < 0)
        return 0;
    if (fstat(lease->files.fd, &st) < 0)
        return fail(err, "cannot examine %s: %m", lease->files.path);
    *source =
        (struct mount_source){lease->files.path, lease->base, lease->work, st.st_dev, st.st_ino};
    return 0;
}

static int prepare_mount(struct pool *pool, struct launch *launch, const struct mount *mount,
                         struct error *err)
{
    struct mount_source *source = &launch->sources[mount - launch->plan->layout.mounts.items];
    *source = (struct mount_source){mount->source, mount->lower, mount->work, mount->device,
                                    mount->inode};
    if (mount->kind == MOUNT_CACHE)
        return use_lease(&launch->lease, source, err);
    if (mount->kind == MOUNT_HOME && mount->source)
        return home_make(pool, mount->source, err);
    if (mount->kind == MOUNT_WRITE)
        return writable_record(pool, &launch->state, mount->path, err);
    return 0;
}

static int prepare_mounts(struct pool *pool, struct launch *launch, struct error *err)
{
    vec_each (rule, &launch->plan->layout.rules) {
        AUTO_FOLDER struct folder made = NO_FOLDER;
        if (rule->kind == MOUNT_WRITE && (rule->flags & (RULE_MADE | RULE_WITHHELD)) == RULE_MADE &&
            folder_make_path(pool, rule->at.path, &made, err) < 0)
            return fail_within(err, "%s: ", origin_text(pool, &rule->origin));
    }
    launch->sources =
        pool_alloc(pool, launch->plan->layout.mounts.count * sizeof(*launch->sources));
    vec_each (mount, &launch->plan->layout.mounts) {
        report_step("%s %s", mount_kind_name(mount->kind), mount->path);
        if (prepare_mount(pool, launch, mount, err) < 0)
            return -1;
    }
    return copies_prepare(pool, launch->plan, launch->sources, &launch->copies, err);
}

int launch_prepare(struct pool *pool, const struct plan *plan, struct launch *launch,
                   struct error *err)
{
    const struct host_facts *facts = plan->facts;
    launch->plan = plan;
    report_set_run(plan->run);
    if (check_standard_descriptors(err) < 0 ||
        cgroup_begin(pool, plan, &launch->init, &launch->cgroup, err) < 0)
        return -1;
    if (folder_open(pool, facts->state, true, &launch->state, err) < 0)
        return fail(err, "the data root cannot be used: %s; %s", pool_strdup(pool, err->text),
                    policy_advice(pool, &facts->policy, KEY_DATA_ROOT, NULL,
                                  "mend that, or name another with --data-root"));
    report_step("run %s: repo %s, agent %s", launch->plan->run, facts->repo, facts->agent);
    if (listing_begin(pool, plan, &launch->state, &launch->listing, err) < 0)
        return -1;
    recovery_finish_others(&launch->state, facts->caller->home);
    /* A snapshot can take long, so the run is listed first. */
    if (plan->draft && (listing_announce(pool, plan, &launch->listing, err) < 0 ||
                        (launch->draft_lock = draft_prepare(pool, plan, err)) < 0))
        return -1;
    if (lease_cache(pool, launch, err) < 0)
        return -1;
    vec_each (warning, &launch->plan->warnings)
        report_warning("%s", *warning);
    if (renamed_prepare(pool, plan, &launch->state, &launch->denials_lock, err) < 0 ||
        prepare_mounts(pool, launch, err) < 0)
        return -1;
    return lender_begin(&launch->lender, pool, plan, launch->sources, err);
}

static void note_dropped_key(struct pool *pool, const struct plan *plan)
{
    const char *note = agent_dropped_key(pool, &plan->facts->policy, &plan->environment);
    if (note)
        report_note("%s", note);
}

int launch_run(struct pool *pool, struct launch *launch)
{
    const struct run_context context = {
        &launch->state, launch->sources,  housekeeping,    eviction_is_late(&launch->lease.store),
        &launch->init,  &launch->listing, &launch->lender, &launch->copies};
    struct outcome outcome;
    struct error err;
    audit_start(launch->plan);
    int result = supervise_run(pool, launch->plan, &context, &outcome, &err);
    bool out_of_memory = cgroup_report_kills(&launch->cgroup, launch->plan);
    audit_exit(launch->plan, outcome.status);
    listing_conclude(&launch->listing, outcome.status, outcome.refusals);
    if (result < 0) {
        listing_withdraw(&launch->listing, launch->plan);
        report_failure(outcome.status, err.text);
        report_drain(outcome.interrupted);
        return outcome.status;
    }
    if (!outcome.timed_out)
        lender_advise(&launch->lender, outcome.status);
    if (outcome.timed_out)
        report_note("the command ran out of time (%s); %s",
                    policy_get(&launch->plan->facts->policy, KEY_TIMEOUT)->text,
                    policy_advice(pool, &launch->plan->facts->policy, KEY_TIMEOUT,
                                  pool_printf(pool, "%llu", launch->plan->timeout + 1ULL),
                                  "raise --timeout if it needs more"));
    else if (outcome.status && outcome.status < EXIT_NOT_RUNNABLE &&
             launch->plan->facts->purpose == PURPOSE_RUN)
        note_dropped_key(pool, launch->plan);
    if (report_status_fd() >= 0)
        report_event("exited",
                     json_pack("{si so sb sf sf sI sb}", "status", outcome.status, "signal",
                               outcome.signal ? json_integer(outcome.signal) : json_null(),
                               "timed_out", outcome.timed_out, "seconds", outcome.seconds,
                               "cpu_seconds", outcome.cpu_seconds, "max_rss",
                               (json_int_t)outcome.max_rss, "out_of_memory", out_of_memory));
    report_drain(outcome.interrupted || outcome.timed_out);
    return outcome.status;
}

void launch_close(struct launch *launch)
{
    init_end(&launch->init);
    lender_close(&launch->lender);
    cgroup_end(&launch->cgroup);
    copies_close(&launch->copies);
    cache_release(&launch->lease);
    fd_close(&launch->draft_lock);
    fd_close(&launch->denials_lock);
    AUTO_FD int parent =
        launch->state.fd < 0 ? -1 : open_beneath(launch->state.fd, "private/+run", O_PATH);
    if (parent >= 0)
        (void)tree_remove(parent, path_name(launch->plan->private_for_run), &(uint64_t){0}, NULL);
    listing_end(&launch->listing);
    folder_close(&launch->state);
}
