/* Finds a delegated cgroup, or asks systemd for one. */
#include "limits/delegation.h"

#include <linux/magic.h>
#include <poll.h>
#include <signal.h>
#include <sys/vfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/child.h"
#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"

enum {
    PATIENCE_MS = 25000, /* as long as busctl waits for an answer */
    LOOK_AGAIN_MS = 2,
};

const char *cgroup_of(struct pool *pool, pid_t pid)
{
    const char *text =
        read_file(pool, AT_FDCWD, pool_printf(pool, "/proc/%d/cgroup", pid), 1 << 20);
    strings lines = text_split(pool, text ? text : "", '\n');
    vec_each (line, &lines) {
        const char *path = after_prefix(*line, "0::/");
        /* A cgroup outside this cgroup namespace has no folder here. */
        if (path && (!*path || path_stays_below(path)))
            return path_join(pool, CGROUP_ROOT, path);
    }
    return NULL;
}

/* systemd marks the cgroups that it delegates. Since version 251, any user can read the mark. */
static bool is_marked_delegated(const char *folder)
{
    char value = 0;
    return (getxattr(folder, "user.delegate", &value, 1) == 1 ||
            getxattr(folder, "trusted.delegate", &value, 1) == 1) &&
           value == '1';
}

static bool is_writable(struct pool *pool, const char *folder)
{
    return access(folder, W_OK) == 0 &&
           access(path_join(pool, folder, "cgroup.subtree_control"), W_OK) == 0;
}

static int start_scope(struct pool *pool, const struct caller *caller, const char *unit,
                       struct error *err)
{
    /* clang-format off */
    const char *const words[] = {
        "busctl", caller->uid ? "--user" : "--system", "--allow-interactive-authorization=no",
        "call", "org.freedesktop.systemd1", "/org/freedesktop/systemd1",
        "org.freedesktop.systemd1.Manager", "StartTransientUnit", "ssa(sv)a(sa(sv))", unit, "fail",
        "3", "PIDs", "au", "1", pool_printf(pool, "%d", getpid()),
             "Delegate", "b", "true",
             "CollectMode", "s", "inactive-or-failed",
        "0", NULL};
    /* clang-format on */
    struct program busctl = {system_program(pool, "busctl"), words, caller->environment.items,
                             .errors = -1};
    buffer said = {0};
    int status =
        signal(SIGCHLD, SIG_DFL) == SIG_ERR ? -1 : child_collect(pool, busctl, 4096, &said);
    if (status < 0)
        return fail(err, "cannot run busctl: %m");
    if (status == EXIT_NOT_FOUND || (status && !said.count))
        return fail(err, "busctl is missing, or failed");
    return status ? fail(err, "%s", text_trim(said.items)) : 0;
}

/* systemd answers once it has queued the job, and moves this process a moment later. */
static int await_scope(struct pool *pool, const char *unit, const char **out, struct error *err)
{
    for (int waited = 0; waited < PATIENCE_MS; waited += LOOK_AGAIN_MS) {
        AUTO_POOL struct pool scratch = {0};
        const char *own = cgroup_of(&scratch, getpid());
        if (own && same(path_name(own), unit)) {
            *out = pool_strdup(pool, own);
            return 0;
        }
        (void)poll(NULL, 0, LOOK_AGAIN_MS);
    }
    return fail(err, "%s did not start", unit);
}

/* A systemd in another pid namespace would take our pid for some other process's. */
static bool has_systemd(struct pool *pool)
{
    const char *first = read_file(pool, AT_FDCWD, "/proc/1/comm", 64);
    return access("/run/systemd/system", F_OK) == 0 && (!first || same(first, "systemd\n"));
}

int delegation_obtain(struct pool *pool, const struct caller *caller, const char *run,
                      const char **out, struct error *err)
{
    struct statfs fs;
    const char *own = cgroup_of(pool, getpid());
    if (!own || statfs(own, &fs) < 0 || fs.f_type != CGROUP2_SUPER_MAGIC)
        return fail(err, "this host has no cgroup v2 on " CGROUP_ROOT
                         "; mount it there, or boot with systemd.unified_cgroup_hierarchy=1");
    bool prepared = same(path_name(own), CGROUP_CALLERS);
    *out = own = prepared ? path_parent(pool, own) : own;
    bool writable = is_writable(pool, own);
    if (writable && (prepared || is_marked_delegated(own) || !has_systemd(pool)))
        return 0;
    if (!has_systemd(pool))
        return fail(err,
                    "%s is not writable, and there is no systemd to ask for another cgroup; start "
                    "crewrt in a cgroup that the user owns",
                    own);
    /* A scope would take the run out of the limits that the admin gave a system service. */
    if (has_suffix(own, ".service") && !strstr(own, "/user@"))
        return caller->uid && writable
                   ? 0
                   : fail(err, "%s has no cgroup to give; add Delegate=yes to that unit",
                          path_name(own));
    const char *unit = pool_printf(pool, "crewrt-%s.scope", run);
    if (start_scope(pool, caller, unit, err) == 0 && await_scope(pool, unit, out, err) == 0)
        return 0;
    return fail(err,
                "systemd gave no cgroup (%s); run crewrt in a login session that has a user "
                "manager and its bus (loginctl enable-linger, and set XDG_RUNTIME_DIR), or in a "
                "unit with Delegate=yes",
                pool_strdup(pool, err->text));
}
