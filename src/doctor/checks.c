/* Each check adds one entry to the list. Most are read from a real sandbox, which runs probe.c. */
#include "doctor/checks.h"

#include <errno.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/landlock.h"
#include "base/path.h"
#include "base/text.h"
#include "base/tree.h"
#include "cache/cache.h"
#include "cache/evict.h"
#include "doctor/diagnose.h"
#include "doctor/probe.h"
#include "net/network.h"
#include "policy/lock.h"
#include "records/audit.h"
#include "records/records.h"
#include "run/launch.h"

enum {
    STATE_ROOM = 256 << 10 /* a new home and a log need about this much */
};

struct doctor {
    struct pool *pool;
    json_t *list;
    bool failed;
};

/* `otherwise` is "failed" for what runs need, and "limited" for what they can do without. */
static bool add_result(struct doctor *d, const char *name, bool works, const char *detail,
                       const char *otherwise, const char *problem)
{
    d->failed |= !works && same(otherwise, "failed");
    json_array_append_new(d->list,
                          json_pack("{ss ss so}", "name", name, "status", works ? "ok" : otherwise,
                                    "detail", json_text(works ? detail : problem)));
    return works;
}

static void check_kernel(struct doctor *d)
{
    struct kernel_facts facts = kernel_facts_gather(d->pool);
    int abi = landlock_abi();
    add_result(d, "kernel", facts.has_mount_calls && !facts.lacks_openat2, facts.release, "failed",
               diagnose(d->pool, &facts, STEP_OTHER, ENOSYS));
    add_result(
        d, "landlock", abi >= LANDLOCK_ABI_SCOPES, pool_printf(d->pool, "ABI %d", abi), "limited",
        abi >= LANDLOCK_ABI_REFER
            ? pool_printf(
                  d->pool,
                  "ABI %d: in host mode, abstract sockets stay open; Linux 6.12 closes them", abi)
            : "no second layer behind the mounts; boot Linux 5.19 or later with landlock in lsm=");
}

static void note_cache(struct doctor *d, const struct launch *launch, int works)
{
    const struct plan *plan = launch->plan;
    const struct cache_use *use = launch_part(launch, &cache_feature);
    const char *warning = use->warning ? use->warning : plan->facts->cache_choice.warning;
    const char *problem =
        works & PROBE_CACHE ? warning : "it cannot be written; check the disk's free space";
    add_result(d, "cache", (works & PROBE_CACHE) && !warning,
               pool_printf(d->pool, "written, in %s",
                           plan->facts->cache_choice.is_kept ? plan->facts->cache_root.path
                                                             : "the private /tmp"),
               works & PROBE_CACHE ? "limited" : "failed", problem);
    if (use->lease.record >= 0)
        add_result(
            d, "overlayfs", works & PROBE_OVERLAY, "caches can share a base", "limited",
            "the cache root cannot hold an overlay, so cache warm has no effect; put it on ext4, "
            "XFS or Btrfs, which in a container takes a volume");
}

/* The probe's home is thrown away, so the probe would not notice that the state's disk is full. */
static void note_state(struct doctor *d, const struct folder *state)
{
    const char *name = pool_printf(d->pool, "doctor-%s", random_word(d->pool));
    AUTO_FD int fd = open_direct(state->fd, name, O_WRONLY | O_CREAT | O_EXCL);
    bool written = fd >= 0 && unlinkat(state->fd, name, 0) == 0 &&
                   fd_write_all(fd, pool_alloc(d->pool, STATE_ROOM), STATE_ROOM) == 0 &&
                   fsync(fd) == 0;
    const char *problem =
        pool_printf(d->pool,
                    "cannot write in %s: %m; make room on that disk, for example with "
                    "crewrt cache gc or crewrt forget",
                    state->path);
    add_result(d, "state", written, pool_printf(d->pool, "written, in %s", state->path), "failed",
               problem);
}

static void note_sockets(struct doctor *d, const struct plan *plan)
{
    bool can = landlock_abi() >= LANDLOCK_ABI_RESOLVE_UNIX;
    add_result(
        d, "sockets", can && plan->nesting != NESTING_YES,
        "the host's Unix sockets are closed, but for a run with nesting = yes", "limited",
        can ? "with nesting = yes, the host's Unix sockets are open wherever they can be seen; "
              "set process.nesting = user, or deny their folders"
            : "the host's Unix sockets are open wherever they can be seen; boot a kernel with "
              "Landlock ABI 9, or deny their folders");
}

static void note_probe(struct doctor *d, const struct launch *launch, int works)
{
    const struct plan *plan = launch->plan;
    enum network_mode mode = network_of(plan)->rules.mode;
    add_result(d, "privileges", works & PROBE_UNPRIVILEGED, "no capabilities, no new privileges",
               "failed", "the command kept a privilege; report this as a bug");
    add_result(d, "seccomp", works & PROBE_SECCOMP, "the filter is loaded", "failed",
               "no filter; report this as a bug");
    note_sockets(d, plan);
    note_cache(d, launch, works);
    if (mode == NETWORK_NONE || mode == NETWORK_HOST)
        add_result(d, "network", network_of(plan)->helper,
                   "the helper is installed; this mode does not use it", "limited",
                   "the helper crewrt-proxy is missing; install it for the other modes");
    else
        add_result(d, "network", works & PROBE_NETWORK, "the helper answers", "failed",
                   "the helper crewrt-proxy does not answer; check its libraries with ldd, or use "
                   "--network none");
}

/* Gives the cache a base with a mark for the probe to find. No other run uses its work-0. */
static int add_base(struct pool *pool, struct launch *launch, struct error *err)
{
    AUTO_FOLDER struct folder mark = NO_FOLDER, work = NO_FOLDER;
    const char *entry = path_parent(pool, launch->plan->cache);
    const struct cache_use *use = launch_part(launch, &cache_feature);
    if (use->lease.record < 0)
        return 0;
    if (folder_make_path(path_join(pool, entry, "base/" PROBE_MARK), &mark, err) < 0 ||
        folder_make_path(path_join(pool, entry, "work-0"), &work, err) < 0)
        return -1;
    const struct layout *layout = &launch->plan->layout;
    struct mount_source *cache =
        &launch->sources[layout_mount_at(layout, launch->plan->cache) - layout->mounts.items];
    cache->lower = path_parent(pool, mark.path);
    cache->work = work.path;
    return 0;
}

static int try_sandbox(struct doctor *d, struct host_facts *facts, struct error *err)
{
    struct plan plan;
    AUTO_LAUNCH struct launch launch = NO_LAUNCH;
    const char *words[] = {read_link(d->pool, AT_FDCWD, "/proc/self/exe"), "doctor", "--probe"};
    if (!words[0])
        return fail(err, "cannot read /proc/self/exe: %m; mount /proc");
    array_each (word, words)
        vec_push(d->pool, &facts->command, *word);
    if (host_facts_complete(d->pool, facts, PURPOSE_PROBE, err) < 0 ||
        plan_make(d->pool, facts, &plan, err) < 0)
        return -1;
    int prepared = launch_prepare(d->pool, &plan, &launch, err);
    if (launch.state.fd >= 0)
        note_state(d, &launch.state);
    if (prepared < 0 || add_base(d->pool, &launch, err) < 0)
        return -1;
    int result = launch_supervise(&launch);
    (void)unlink(log_path(d->pool, launch.state.path, facts->repo, plan.run, facts->agent));
    if (result < 0)
        return -1;
    if (launch.outcome.status >= PROBE_LIMIT || !(launch.outcome.status & PROBE_RAN))
        return fail(err,
                    "the sandbox started, but its probe ended with status %d; check the policy's "
                    "deny and deny-syscall lines",
                    launch.outcome.status);
    add_result(d, "sandbox", true, "namespaces and mounts work", "failed", NULL);
    note_probe(d, &launch, launch.outcome.status);
    return 0;
}

/* A write rule may name a folder that a real repo has, and doctor's empty workspace lacks. */
static void drop_writes_of_the_run(struct pool *pool, struct policy *policy)
{
    settings kept = {0};
    setting_each (setting, policy, KEY_WRITE)
        if (!setting_uses(setting, USES_RUN))
            vec_push(pool, &kept, *setting);
    policy->values[KEY_WRITE] = kept;
}

/* Lists the host's other obstacles, since an attempt ends at the first, which `said` names. */
static void note_obstacles(struct doctor *d, const struct policy *policy, const char *said)
{
    struct kernel_facts facts = kernel_facts_gather(d->pool);
    facts.proc_lock = policy ? policy_forbids(policy, KEY_PROC, "host") : NULL;
    obstacles found =
        diagnose_host(d->pool, &facts, policy && policy_number(policy, KEY_PROC) != PROC_HOST);
    vec_each (obstacle, &found)
        if (!strstr(said, obstacle->remedy))
            add_result(d, obstacle->name, false, NULL, "failed", obstacle->remedy);
}

/* Uses the real roots and policy, with a workspace and a cache that are removed afterwards. */
static void check_sandbox(struct doctor *d, struct host_facts *facts)
{
    struct error err;
    const char *name = pool_printf(d->pool, "crewrt-doctor-%s", random_word(d->pool));
    const char *workspace = path_join(d->pool, "/tmp", name);
    int result = mkdir(workspace, 0700) < 0
                     ? fail(&err, "cannot make %s: %m", workspace)
                     : path_resolve(d->pool, workspace, &facts->workspace, &err);
    drop_writes_of_the_run(d->pool, &facts->policy);
    facts->git = (struct repository){0};
    facts->policy.variables.workspace = facts->workspace.path;
    if (result < 0 || try_sandbox(d, facts, &err) < 0) {
        diagnose_kernel(d->pool, &err);
        add_result(d, "sandbox", false, NULL, "failed", err.text);
        note_obstacles(d, &facts->policy, err.text);
    }
    if (policy_number(&facts->policy, KEY_AUDIT_SYSLOG))
        add_result(d, "audit", !audit_problem(), "syslog listens", "failed", audit_problem());
    (void)tree_discard(AT_FDCWD, workspace);
    (void)evict(d->pool, cache_of(d->pool, facts).store, &(struct eviction){.repo = name}, &err);
}

bool doctor_check(struct pool *pool, const struct caller *caller, const struct request *request,
                  json_t *list)
{
    struct doctor d = {pool, list};
    struct host_facts facts;
    struct error err;
    check_kernel(&d);
    bool located = host_facts_gather(pool, caller, request, &facts, &err) == 0;
    if (add_result(&d, "policy", located, "no errors", "failed", located ? NULL : err.text))
        check_sandbox(&d, &facts);
    else
        note_obstacles(&d, NULL, "");
    return !d.failed;
}
