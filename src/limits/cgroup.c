/* Makes a run's cgroup, and starts init in it. */
#include "limits/cgroup.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/path.h"
#include "base/report.h"
#include "base/text.h"
#include "base/tree.h"
#include "limits/delegation.h"
#include "policy/values.h"
#include "run/launch.h"

#define PREFIX "crewrt-"

enum {
    CPU_PERIOD_US = 100000,
    ATTEMPTS = 20, /* other runs may be moving the same processes at the same time */
};

struct cgroup {
    const char *path; /* of the run's own; NULL if it has no limits */
};

/* As for docker's --cpus or for systemd's CPUQuota. The result is in hundredths of a CPU. */
static bool parse_hundredths(const char *text, uint64_t *out)
{
    size_t whole = strspn(text, DIGITS);
    const char *rest = text + whole;
    size_t places = *rest == '.' && made_of(rest + 1, DIGITS) ? strlen(rest + 1) : 0;
    if (whole + places == 0 || whole > 6 || places > 2 || (*rest && !places && !same(rest, "%")))
        return false;
    *out = strtoull(text, NULL, 10) * (*rest == '%' ? 1 : 100);
    if (places)
        *out += strtoull(rest + 1, NULL, 10) * (places == 1 ? 10 : 1);
    return true;
}

static int parse_cpus(struct pool *pool, struct setting *setting, struct error *err)
{
    if (setting->key == KEY_MAX_CPU &&
        (!parse_limit(setting, parse_hundredths) || !setting->number))
        return fail(err, "write a number of CPUs above zero, such as 2, 0.25 or 150%%, or off");
    return 0;
}

/* Bytes or hundredths of a CPU; or NO_LIMIT. */
static uint64_t limit(const struct plan *plan, enum key key)
{
    return policy_number(&plan->facts->policy, key);
}

static int put(struct pool *pool, const char *folder, const char *name, const char *text,
               struct error *err)
{
    AUTO_FD int fd = open_direct(AT_FDCWD, path_join(pool, folder, name), O_WRONLY);
    if (fd < 0 || fd_write_all(fd, text, strlen(text)) < 0)
        return fail(err, "cannot write '%s' to %s/%s: %m", text, folder, name);
    return 0;
}

static char *get(struct pool *pool, const char *folder, const char *name)
{
    char *text = read_file(pool, AT_FDCWD, path_join(pool, folder, name), 64 << 20);
    return text ? text_trim(text) : pool_strdup(pool, "");
}

static int make(const char *folder, struct error *err)
{
    if (mkdir(folder, 0755) < 0 && errno != EEXIST)
        return fail(err, "cannot make %s: %m", folder);
    return 0;
}

static int enable(struct pool *pool, const char *top, const char *controller, struct error *err)
{
    const char *callers = path_join(pool, top, CGROUP_CALLERS);
    strings offered = text_split(pool, get(pool, top, "cgroup.controllers"), ' ');
    struct error gone;
    if (!strings_contain(&offered, controller))
        return fail(err,
                    "%s was not given the %s controller; add it to Delegate= in the unit (for a "
                    "login, in user@.service), or to the parent's cgroup.subtree_control",
                    top, controller);
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        /* They move first, since the kernel lets cpu alone be enabled over them, but then takes the
         * cgroup for a threaded one. Only the host's root cgroup, which has no type, keeps them. */
        strings processes = text_split(pool, get(pool, top, "cgroup.procs"), '\n');
        if (*get(pool, top, "cgroup.type"))
            vec_each (pid, &processes)
                (void)put(pool, callers, "cgroup.procs", *pid, &gone);
        if (put(pool, top, "cgroup.subtree_control", pool_printf(pool, "+%s", controller), err) ==
            0)
            return 0;
        if (err->code != EBUSY)
            break;
    }
    return -1;
}

/* A killed launcher leaves its cgroup behind, empty. */
static void remove_abandoned(struct pool *pool, const char *top)
{
    strings names = {0};
    (void)dir_list(pool, AT_FDCWD, top, &names);
    vec_each (name, &names) {
        const char *rest = after_prefix(*name, PREFIX);
        pid_t launcher = rest ? (pid_t)strtol(rest, NULL, 10) : 0;
        if (launcher > 0 && kill(launcher, 0) < 0 && errno == ESRCH)
            (void)tree_discard(AT_FDCWD, path_join(pool, top, *name));
    }
}

/* Init forks at once and its child makes the cgroup namespace, so init must be born in place. */
static int spawn_inside(struct pool *pool, const struct plan *plan, const char *top,
                        const char *inside, struct init_process *init, struct error *err)
{
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        init_end(init);
        if (put(pool, inside, "cgroup.procs", "0", err) < 0)
            return -1;
        int result = init_spawn(plan->facts->caller, plan->own_network, init);
        if (result < 0)
            error_set(err, "cannot create the namespaces: %m; see crewrt doctor");
        if (put(pool, path_join(pool, top, CGROUP_CALLERS), "cgroup.procs", "0", err) < 0 ||
            result < 0)
            return -1;
        const char *actual = cgroup_of(pool, init->pid);
        if (actual && same(actual, inside))
            return 0;
    }
    return fail(err, "something keeps moving the sandbox out of %s", inside);
}

static int set_limits(struct pool *pool, const struct plan *plan, const char *folder,
                      struct error *err)
{
    if (limit(plan, KEY_MAX_CPU) != NO_LIMIT &&
        put(pool, folder, "cpu.max",
            pool_printf(pool, "%" PRIu64 " %d", limit(plan, KEY_MAX_CPU) * (CPU_PERIOD_US / 100),
                        CPU_PERIOD_US),
            err) < 0)
        return -1;
    if (limit(plan, KEY_MAX_MEMORY) == NO_LIMIT)
        return 0;
    /* Or what does not fit would go to swap. A kernel that does not count swap has no such file. */
    if (put(pool, folder, "memory.swap.max", "0", err) < 0 && err->code != ENOENT)
        return -1;
    return put(pool, folder, "memory.max",
               pool_printf(pool, "%" PRIu64, limit(plan, KEY_MAX_MEMORY)), err);
}

/* Full nesting allows clone3, which can start a child in any cgroup of the user's that it can see,
 * unless the kernel takes cgroup namespaces for boundaries. */
static int check_boundary(struct pool *pool, const struct plan *plan, struct error *err)
{
    if (plan->nesting != NESTING_YES)
        return 0;
    strings mounts = text_split(pool, get(pool, "/proc/self", "mounts"), '\n');
    vec_each (line, &mounts)
        if (strstr(*line, " " CGROUP_ROOT " cgroup2 ") && strstr(*line, ",nsdelegate"))
            return 0;
    return fail(err, "with nesting, a command could leave its cgroup; mount " CGROUP_ROOT
                     " with nsdelegate, or set process.nesting = no");
}

static int set_up(struct pool *pool, const struct plan *plan, struct init_process *init,
                  struct cgroup *cgroup, struct error *err)
{
    init_end(init);
    const char *top = delegation_obtain(pool, plan->facts->caller, plan->run, err);
    if (!top || check_boundary(pool, plan, err) < 0 ||
        make(path_join(pool, top, CGROUP_CALLERS), err) < 0 ||
        (limit(plan, KEY_MAX_MEMORY) != NO_LIMIT && enable(pool, top, "memory", err) < 0) ||
        (limit(plan, KEY_MAX_CPU) != NO_LIMIT && enable(pool, top, "cpu", err) < 0))
        return -1;
    remove_abandoned(pool, top);
    cgroup->path = pool_printf(pool, "%s/" PREFIX "%d-%s", top, getpid(), plan->run);
    const char *inside = path_join(pool, cgroup->path, "inside");
    report_step("cgroup %s", cgroup->path);
    if (make(cgroup->path, err) < 0 || make(inside, err) < 0 ||
        spawn_inside(pool, plan, top, inside, init, err) < 0)
        return -1;
    return set_limits(pool, plan, cgroup->path, err); /* now that the launcher has left it */
}

/* If the plan has limits, this replaces init with one that is under them. */
static int begin(struct launch *launch)
{
    struct pool *pool = launch->pool;
    const struct plan *plan = launch->plan;
    struct error *err = launch->err;
    bool memory = limit(plan, KEY_MAX_MEMORY) != NO_LIMIT;
    if ((!memory && limit(plan, KEY_MAX_CPU) == NO_LIMIT) ||
        set_up(pool, plan, &launch->init, launch_part(launch, &limits_feature), err) == 0)
        return 0;
    const struct setting *setting =
        policy_get(&plan->facts->policy, memory ? KEY_MAX_MEMORY : KEY_MAX_CPU);
    return fail_within(err,
                       "%s: process.%s cannot be enforced: ", origin_text(pool, &setting->origin),
                       memory ? "max-memory" : "max-cpu");
}

static uint64_t event_count(struct pool *pool, const struct cgroup *cgroup, const char *start)
{
    strings lines = text_split(pool, get(pool, cgroup->path, "memory.events"), '\n');
    uint64_t count;
    vec_each (line, &lines)
        if (after_prefix(*line, start) && parse_count(*line + strlen(start), &count))
            return count;
    return 0;
}

/* oom_kill also counts the victims of a host that ran out, but oom counts only this limit. */
static int report_kills(struct launch *launch)
{
    const struct cgroup *cgroup = launch_part(launch, &limits_feature);
    const struct plan *plan = launch->plan;
    AUTO_POOL struct pool pool = {0};
    if (!cgroup->path || limit(plan, KEY_MAX_MEMORY) == NO_LIMIT ||
        !event_count(&pool, cgroup, "oom "))
        return 0;
    const struct setting *setting = policy_get(&plan->facts->policy, KEY_MAX_MEMORY);
    uint64_t kills = event_count(&pool, cgroup, "oom_kill ");
    if (kills)
        report_notice("the run ran out of memory, and the kernel killed %" PRIu64 " process%s; "
                      "process.max-memory is %s (%s), and counts files in /tmp too",
                      kills, kills == 1 ? "" : "es", setting->text,
                      origin_text(&pool, &setting->origin));
    launch->outcome.out_of_memory = kills;
    return 0;
}

/* The files cannot be removed, but their folders can. */
static int remove_cgroup(struct launch *launch)
{
    const struct cgroup *cgroup = launch_part(launch, &limits_feature);
    if (cgroup->path)
        (void)tree_discard(AT_FDCWD, cgroup->path);
    return 0;
}

const struct feature limits_feature = {
    .parse = parse_cpus,
    .run_part = PART(struct cgroup, NULL),
    .run = {[RUN_CHECK] = begin, [RUN_CONCLUDE] = report_kills, [RUN_CLOSE] = remove_cgroup},
};
