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

/* The feature's part of a run. */
struct cgroup {
    struct pool *pool;
    const struct plan *plan;
    struct error *err;
    uint64_t memory, cpu; /* bytes and hundredths of a CPU; or NO_LIMIT */
    const char *top;      /* the delegated cgroup, which is crewrt's to manage */
    const char *path;     /* the run's own; NULL if it has no limits */
};

/* Parses hundredths of a CPU, written as for docker's --cpus or for systemd's CPUQuota. */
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

static int cgroup_write(struct cgroup *c, const char *folder, const char *name, const char *text)
{
    AUTO_FD int fd = open_direct(AT_FDCWD, path_join(c->pool, folder, name), O_WRONLY);
    if (fd < 0 || fd_write_all(fd, text, strlen(text)) < 0)
        return fail(c->err, "cannot write '%s' to %s/%s: %m", text, folder, name);
    return 0;
}

static char *cgroup_read(struct cgroup *c, const char *folder, const char *name)
{
    char *text = read_file(c->pool, AT_FDCWD, path_join(c->pool, folder, name), 64 << 20);
    return text ? text_trim(text) : pool_strdup(c->pool, "");
}

static int cgroup_make(struct cgroup *c, const char *folder)
{
    if (mkdir(folder, 0755) < 0 && errno != EEXIST)
        return fail(c->err, "cannot make %s: %m", folder);
    return 0;
}

static int enable_controller(struct cgroup *c, const char *controller)
{
    const char *callers = path_join(c->pool, c->top, CGROUP_CALLERS);
    strings offered = text_split(c->pool, cgroup_read(c, c->top, "cgroup.controllers"), ' ');
    if (!strings_contain(&offered, controller))
        return fail(c->err,
                    "%s was not given the %s controller; add it to Delegate= in the unit (for a "
                    "login, in user@.service), or to the parent's cgroup.subtree_control",
                    c->top, controller);
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        /* The processes move out first: the kernel would enable cpu with them there, but would then
         * make the cgroup threaded. Only the root cgroup, which has no type, keeps them. */
        strings processes = text_split(c->pool, cgroup_read(c, c->top, "cgroup.procs"), '\n');
        if (*cgroup_read(c, c->top, "cgroup.type"))
            vec_each (pid, &processes)
                (void)cgroup_write(c, callers, "cgroup.procs", *pid);
        if (cgroup_write(c, c->top, "cgroup.subtree_control",
                         pool_printf(c->pool, "+%s", controller)) == 0)
            return 0;
        if (c->err->code != EBUSY)
            break;
    }
    return -1;
}

/* A killed launcher leaves its cgroup behind, empty. */
static void remove_abandoned(struct cgroup *c)
{
    strings names = {0};
    (void)dir_list(c->pool, AT_FDCWD, c->top, &names);
    vec_each (name, &names) {
        const char *rest = after_prefix(*name, PREFIX);
        pid_t launcher = rest ? (pid_t)strtol(rest, NULL, 10) : 0;
        if (launcher > 0 && kill(launcher, 0) < 0 && errno == ESRCH)
            (void)tree_discard(AT_FDCWD, path_join(c->pool, c->top, *name));
    }
}

/* Init's child makes the cgroup namespace at once, so init must be forked inside the cgroup. */
static int spawn_inside(struct cgroup *c, const char *inside, struct init_process *init)
{
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        init_end(init);
        if (cgroup_write(c, inside, "cgroup.procs", "0") < 0)
            return -1;
        int result = init_spawn(c->plan->facts->caller, c->plan->own_network, init);
        if (result < 0)
            error_set(c->err, "cannot create the namespaces: %m; see crewrt doctor");
        if (cgroup_write(c, path_join(c->pool, c->top, CGROUP_CALLERS), "cgroup.procs", "0") < 0 ||
            result < 0)
            return -1;
        const char *actual = cgroup_of(c->pool, init->pid);
        if (actual && same(actual, inside))
            return 0;
    }
    return fail(c->err, "something keeps moving the sandbox out of %s", inside);
}

static int set_limits(struct cgroup *c)
{
    if (c->cpu != NO_LIMIT &&
        cgroup_write(c, c->path, "cpu.max",
                     pool_printf(c->pool, "%" PRIu64 " %d", c->cpu * (CPU_PERIOD_US / 100),
                                 CPU_PERIOD_US)) < 0)
        return -1;
    if (c->memory == NO_LIMIT)
        return 0;
    /* Swap would let the run exceed the limit. Without swap accounting, the file is missing. */
    if (cgroup_write(c, c->path, "memory.swap.max", "0") < 0 && c->err->code != ENOENT)
        return -1;
    return cgroup_write(c, c->path, "memory.max", pool_printf(c->pool, "%" PRIu64, c->memory));
}

/* Full nesting allows clone3, which can start a child in any cgroup of the user's that it can see,
 * unless the kernel takes cgroup namespaces for boundaries. */
static int require_nsdelegate(struct cgroup *c)
{
    if (c->plan->nesting != NESTING_YES)
        return 0;
    strings mounts = text_split(c->pool, cgroup_read(c, "/proc/self", "mounts"), '\n');
    vec_each (line, &mounts)
        if (strstr(*line, " " CGROUP_ROOT " cgroup2 ") && strstr(*line, ",nsdelegate"))
            return 0;
    return fail(c->err, "with nesting, a command could leave its cgroup; mount " CGROUP_ROOT
                        " with nsdelegate, or set process.nesting = no");
}

static int set_up(struct cgroup *c, struct init_process *init)
{
    init_end(init);
    if (delegation_obtain(c->pool, c->plan->facts->caller, c->plan->run, &c->top, c->err) < 0 ||
        require_nsdelegate(c) < 0 ||
        cgroup_make(c, path_join(c->pool, c->top, CGROUP_CALLERS)) < 0 ||
        (c->memory != NO_LIMIT && enable_controller(c, "memory") < 0) ||
        (c->cpu != NO_LIMIT && enable_controller(c, "cpu") < 0))
        return -1;
    remove_abandoned(c);
    c->path = pool_printf(c->pool, "%s/" PREFIX "%d-%s", c->top, getpid(), c->plan->run);
    const char *inside = path_join(c->pool, c->path, "inside");
    report_step("cgroup %s", c->path);
    if (cgroup_make(c, c->path) < 0 || cgroup_make(c, inside) < 0 ||
        spawn_inside(c, inside, init) < 0)
        return -1;
    return set_limits(c); /* only now, since the launcher has left the cgroup */
}

/* If the plan has limits, this replaces init with one that is under them. */
static int begin(struct launch *launch)
{
    const struct policy *policy = &launch->plan->facts->policy;
    struct cgroup *c = launch_part(launch, &limits_feature);
    *c = (struct cgroup){launch->pool, launch->plan, launch->err,
                         policy_number(policy, KEY_MAX_MEMORY), policy_number(policy, KEY_MAX_CPU)};
    if ((c->memory == NO_LIMIT && c->cpu == NO_LIMIT) || set_up(c, &launch->init) == 0)
        return 0;
    enum key key = c->memory != NO_LIMIT ? KEY_MAX_MEMORY : KEY_MAX_CPU;
    return fail_within(c->err, "%s: %s cannot be enforced: ",
                       origin_text(c->pool, &policy_get(policy, key)->origin),
                       key_name(c->pool, key));
}

static uint64_t event_count(struct cgroup *c, const char *name)
{
    const char *line = strstr(cgroup_read(c, c->path, "memory.events"), name);
    return line ? strtoull(line + strlen(name), NULL, 10) : 0;
}

/* oom_kill also counts the victims of a host that ran out, but oom counts only this limit. */
static int report_kills(struct launch *launch)
{
    struct cgroup *c = launch_part(launch, &limits_feature);
    if (!c->path || c->memory == NO_LIMIT || !event_count(c, "\noom "))
        return 0;
    const struct setting *setting = policy_get(&c->plan->facts->policy, KEY_MAX_MEMORY);
    uint64_t kills = event_count(c, "\noom_kill ");
    if (kills)
        report_notice("the run ran out of memory, and the kernel killed %" PRIu64 " process%s; "
                      "process.max-memory is %s (%s), and counts files in /tmp too",
                      kills, kills == 1 ? "" : "es", setting->text,
                      origin_text(c->pool, &setting->origin));
    launch->outcome.out_of_memory = kills;
    return 0;
}

/* A cgroup's files cannot be unlinked, but rmdir takes them with their folder. */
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
