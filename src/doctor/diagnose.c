/* The same errno has different causes on different hosts, so each is told apart by a fact. */
#include "doctor/diagnose.h"

#include <errno.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/child.h"
#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "policy/lock.h"
#include "run/launch.h"
#include "sandbox/command.h"

#define SWITCHED_OFF \
    "user namespaces are switched off; as root, run sysctl -w kernel.unprivileged_userns_clone=1"
#define RESTRICTED                                                                                \
    "AppArmor restricts user namespaces (kernel.apparmor_restrict_unprivileged_userns); install " \
    "crewrt's AppArmor profile, as crewrt-deploy(7) describes"
#define FILTERED                                                                                   \
    "a seccomp filter forbids user namespaces or mounts; give a container crewrt's seccomp.json, " \
    "as crewrt-deploy(7) shows, under systemd drop RestrictNamespaces and SystemCallFilter, and "  \
    "inside crewrt set process.nesting = yes"
#define FORBIDDEN                                                                            \
    "user namespaces or mounts are forbidden here, by a chroot or a security module; for a " \
    "container use --security-opt apparmor=unconfined, and see crewrt-deploy(7)"

static const char *masked_proc_advice(struct pool *pool, const struct kernel_facts *facts)
{
    return pool_printf(
        pool,
        "parts of /proc are masked; %s, or unmask it: for Docker with --security-opt "
        "systempaths=unconfined, for Podman with --security-opt unmask=ALL, and under systemd drop "
        "ProtectKernelTunables and ProtectKernelLogs",
        facts->proc_lock ? lock_advice(pool, facts->proc_lock, KEY_PROC)
                         : "set process.proc = host, which shows other processes' command lines");
}

static const char *sysctl(struct pool *pool, const char *name)
{
    char *text = read_file(pool, AT_FDCWD, path_join(pool, "/proc/sys", name), 64);
    return text ? text_trim(text) : NULL;
}

static bool value_is(const char *value, const char *expected)
{
    return value && same(value, expected);
}

static const char *apparmor_profile(struct pool *pool)
{
    char *label = read_file(pool, AT_FDCWD, "/proc/self/attr/apparmor/current", 4096);
    const char *mode = label ? strstr(label, " (enforce)") : NULL;
    return mode ? pool_strndup(pool, label, (size_t)(mode - label)) : "";
}

/* The kernel itself answers these bad arguments with EINVAL, before it looks at privileges. */
static bool filter_forbids(void)
{
    return (unshare(CLONE_NEWUSER | CLONE_PTRACE) < 0 && errno != EINVAL) ||
           (syscall(SYS_mount_setattr, -1, "", 0, NULL, (size_t)0) < 0 && errno == EPERM);
}

struct kernel_facts kernel_facts_gather(struct pool *pool)
{
    static const char *const kinds[] = {"cgroup", "uts", "ipc", "net", "pid", "mnt", "user"};
    struct utsname machine = {0};
    (void)uname(&machine);
    struct kernel_facts facts = {
        .release = pool_strdup(pool, machine.release),
        .has_mount_calls =
            syscall(SYS_mount_setattr, -1, "", 0, NULL, (size_t)0) == 0 || errno != ENOSYS,
        .seccomp_filtered = prctl(PR_GET_SECCOMP, 0, 0, 0, 0) > 0,
        .userns_clone = sysctl(pool, "kernel/unprivileged_userns_clone"),
        .apparmor_restricts = sysctl(pool, "kernel/apparmor_restrict_unprivileged_userns"),
        .lacks_openat2 = syscall(SYS_openat2, -1, "", NULL, (size_t)0) < 0 && errno == ENOSYS,
        .lacks_proc_sys = access("/proc/sys", F_OK) < 0,
        .filter_forbids = filter_forbids(),
        .apparmor_profile = apparmor_profile(pool),
    };
    array_each (kind, kinds)
        if (value_is(sysctl(pool, pool_printf(pool, "user/max_%s_namespaces", *kind)), "0"))
            facts.zero_limit = pool_printf(pool, "user.max_%s_namespaces", *kind);
    return facts;
}

static const char *missing_call(struct pool *pool, const struct kernel_facts *facts)
{
    if (!facts->has_mount_calls)
        return pool_printf(
            pool, "this kernel (%s) lacks the mount calls of Linux 5.12%s; upgrade it",
            facts->release, facts->seccomp_filtered ? ", or a seccomp filter hides them" : "");
    return "a seccomp filter hides openat2; under systemd, drop RestrictSUIDSGID and DynamicUser";
}

static const char *reached_limit(struct pool *pool, const struct kernel_facts *facts)
{
    if (facts->zero_limit)
        return pool_printf(pool,
                           "these namespaces are switched off, as %s is 0 (user namespaces and "
                           "six other kinds are needed); as root, run sysctl -w %s=15000",
                           facts->zero_limit, facts->zero_limit);
    return "the limit on user namespaces or another kind is reached, here or in an outer "
           "container; as root, raise user.max_user_namespaces and its kin with sysctl";
}

/* A filter answers EPERM or ENOSYS, never EACCES. Ubuntu's AppArmor lets the namespace be made, and
 * refuses its first use. */
static const char *early_refusal(const struct kernel_facts *facts, enum step step, int code)
{
    bool filtered = code != EACCES && facts->seccomp_filtered;
    if (step == STEP_NAMESPACES && code == EPERM && value_is(facts->userns_clone, "0"))
        return SWITCHED_OFF;
    if (code != ENOSYS && value_is(facts->apparmor_restricts, "1") &&
        !(filtered && step == STEP_NAMESPACES))
        return RESTRICTED;
    if (filtered)
        return FILTERED;
    return code == ENOSYS ? NULL : FORBIDDEN;
}

const char *diagnose(struct pool *pool, const struct kernel_facts *facts, enum step step, int code)
{
    bool refused = code == EPERM || code == EACCES;
    if (code == ENOSYS && (!facts->has_mount_calls || facts->lacks_openat2))
        return missing_call(pool, facts);
    if (code == ENOENT && facts->lacks_proc_sys)
        return "/proc/sys is missing; mount the whole of /proc, and under systemd drop ProcSubset";
    if (step == STEP_NAMESPACES && code == ENOSPC)
        return reached_limit(pool, facts);
    if (step == STEP_NAMESPACES && code == EINVAL)
        return "this kernel was built without user namespaces or another kind; use one with "
               "CONFIG_USER_NS";
    if (step == STEP_PROC && refused)
        return masked_proc_advice(pool, facts);
    if ((step == STEP_NAMESPACES || step == STEP_FIRST_PRIVILEGE) && (refused || code == ENOSYS))
        return early_refusal(facts, step, code);
    return NULL;
}

/* The kernel overlooks mounts on the folders that it keeps empty for them. */
static bool proc_is_masked(struct pool *pool)
{
    const char *table = read_file(pool, AT_FDCWD, "/proc/self/mounts", 64 << 20);
    for (const char *at = table; at && (at = strstr(at + 1, " /proc/"));)
        if (!after_prefix(at, " /proc/sys/fs/binfmt_misc ") && !after_prefix(at, " /proc/fs/nfsd "))
            return true;
    return false;
}

obstacles diagnose_host(struct pool *pool, const struct kernel_facts *facts, bool needs_own_proc)
{
    const char *profile = facts->apparmor_profile;
    bool is_an_engines = strstr(profile, "-default") || after_prefix(profile, "cri-containerd");
    const struct obstacle all[] = {
        {"namespaces", facts->zero_limit ? reached_limit(pool, facts) : NULL},
        {"userns", value_is(facts->userns_clone, "0") ? SWITCHED_OFF : NULL},
        {"filter", facts->filter_forbids ? FILTERED : NULL},
        {"apparmor", is_an_engines ? FORBIDDEN : NULL},
        {"apparmor", !*profile && value_is(facts->apparmor_restricts, "1") ? RESTRICTED : NULL},
        {"proc", needs_own_proc && proc_is_masked(pool) ? masked_proc_advice(pool, facts) : NULL},
    };
    obstacles found = {0};
    array_each (obstacle, all)
        if (obstacle->remedy)
            vec_push(pool, &found, *obstacle);
    return found;
}

/* The AppArmor profile narrows at an exec, and an admin may have added to it, so only running a
 * program shows whether nesting works. */
static int check_nesting(struct launch *l)
{
    struct pool *pool = l->pool;
    const struct plan *plan = l->plan;
    if (plan->nesting != NESTING_YES || !same(apparmor_profile(pool), "crewrt"))
        return 0;
    struct program attempt = {system_program(pool, "unshare"), WORDS("unshare", "-Urm", "true")};
    if (child_wait(child_start(&attempt)) != 1)
        return 0;
    return fail(l->err,
                "%s: the command starts a sandbox of its own, which crewrt's AppArmor profile "
                "forbids; switch that one off, as with codex --sandbox danger-full-access, or as "
                "root allow it in /etc/apparmor.d/local/crewrt-command, as crewrt-deploy(7) shows",
                origin_text(pool, &plan->nesting_from));
}

void diagnose_kernel(struct pool *pool, struct error *err)
{
    if (err->code != ENOSYS)
        return;
    struct kernel_facts facts = kernel_facts_gather(pool);
    const char *more = diagnose(pool, &facts, STEP_OTHER, ENOSYS);
    if (more && !strstr(err->text, more))
        error_prefix(err, "%s. It showed as: ", more);
}

/* Advises the file's folder, or only the file if its folder is the hidden home or /tmp itself. */
static const char *advise_read(struct pool *pool, const struct plan *plan, const char *file,
                               const struct resolved *at, const struct mount *hider)
{
    const char *folder = path_parent(pool, at->path);
    const char *wanted = path_below(hider->path, folder) ? at->path : folder;
    const struct setting *lock = lock_against(&plan->facts->policy, plan, KEY_READ, wanted);
    if (lock)
        return lock_advice(pool, lock, KEY_READ);
    const char *advice = pool_printf(pool, "add --read %s", text_for_shell(pool, wanted));
    if (at->links.count && *file == '/')
        return pool_printf(pool, "%s --read %s", advice, text_for_shell(pool, file));
    return advice;
}

/* A command may have written the #! line, so the path there is advised only if it is executable. */
const char *diagnose_command(struct pool *pool, const struct plan *plan)
{
    const char *file =
        command_find(pool, plan->command.items[0], environment_get(&plan->environment, "PATH"));
    for (int depth = 0; file && depth <= INTERPRETER_LIMIT; depth++) {
        const struct mount *hider;
        struct resolved at;
        struct error ignored;
        if (path_resolve(pool, path_join(pool, plan->cwd, file), &at, &ignored) < 0 ||
            at.presence != PATH_FOUND || !S_ISREG(at.mode) || (depth && !(at.mode & 0111)))
            return NULL;
        enum access access = layout_access(&plan->layout, &at, &hider);
        if (access != ACCESS_READ && access != ACCESS_WRITE)
            return pool_printf(pool, "it is at %s, which is hidden with %s (%s); %s", at.path,
                               hider->path, origin_text(pool, &hider->rule->origin),
                               advise_read(pool, plan, file, &at, hider));
        AUTO_FD int fd = open_direct(AT_FDCWD, at.path, O_RDONLY | O_NONBLOCK | O_NOCTTY);
        file = read_interpreter(pool, fd);
    }
    return NULL;
}

static int add_cause(struct launch *l)
{
    int code = l->err->code;
    const char *more;
    if (l->failed_step == STEP_EXEC) {
        more = diagnose_command(l->pool, l->plan);
    } else {
        struct kernel_facts facts = kernel_facts_gather(l->pool);
        facts.proc_lock = policy_forbids(&l->plan->facts->policy, KEY_PROC, "host");
        more = diagnose(l->pool, &facts, l->failed_step, code);
    }
    return more ? fail(l->err, "%s; %s", pool_strdup(l->pool, l->err->text), more) : 0;
}

const struct feature doctor_feature = {
    .run = {[RUN_CHECK] = check_nesting, [RUN_FAILED] = add_cause}};
