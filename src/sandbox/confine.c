/* Capabilities, Landlock and limits. */
#include "sandbox/confine.h"

#include <cap-ng.h>
#include <errno.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/landlock.h"
#include "base/path.h"

enum {
    WRITE_CONTENTS = LANDLOCK_WRITE_FILE | LANDLOCK_TRUNCATE,
    WRITE_ANYTHING = WRITE_CONTENTS | LANDLOCK_MAKE_AND_REMOVE | LANDLOCK_REFER,
};

/* libcap-ng is not used here, since it reads /proc three times for the bounding set and does not
 * report every failure. The kernel answers EINVAL after the last capability. */
int confine_future_privileges(struct error *err)
{
    unsigned long capability = 0;
    while (prctl(PR_CAPBSET_DROP, capability, 0, 0, 0) == 0)
        capability++;
    if (errno != EINVAL || capability <= CAP_AUDIT_READ ||
        prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
        return fail(err, "cannot give up future privileges: %m");
    return 0;
}

int confine_capabilities(struct error *err)
{
    capng_clear(CAPNG_SELECT_CAPS);
    return capng_apply(CAPNG_SELECT_CAPS) < 0 ? fail(err, "cannot drop the capabilities: %m") : 0;
}

/* Opening /dev/stdout reopens the file wherever it lies, so each writable stream gets a rule. */
static int allow_outputs(const struct landlock *rules)
{
    for (int fd = 0; fd <= STDERR_FILENO; fd++) {
        int flags = fcntl(fd, F_GETFL);
        if (flags < 0 ||
            ((flags & O_ACCMODE) != O_RDONLY && landlock_allow(rules, fd, WRITE_CONTENTS) < 0 &&
             errno != EBADFD)) /* a pipe or a socket */
            return -1;
    }
    return 0;
}

/* A socket path that cannot be opened is skipped, since another rule may have hidden it. */
static int allow_sockets(const struct plan *plan, const struct landlock *rules)
{
    vec_each (path, &plan->socket_paths) {
        AUTO_FD int fd =
            rules->handled & LANDLOCK_RESOLVE_UNIX ? open_direct(AT_FDCWD, *path, O_PATH) : -1;
        if (fd >= 0 && landlock_allow(rules, fd, LANDLOCK_RESOLVE_UNIX) < 0)
            return -1;
    }
    return 0;
}

/* The mounts decide what can be read. This second layer stops writes that get round them, as
 * through /proc/self/fd. It is off with nesting = yes, since it would forbid all mounts. */
static int prepare_landlock(const struct plan *plan, struct landlock *rules)
{
    int abi = landlock_abi();
    bool files = abi >= LANDLOCK_ABI_REFER && plan->nesting != NESTING_YES;
    uint64_t access = files ? WRITE_ANYTHING | LANDLOCK_RESOLVE_UNIX : 0;
    if (abi < 0 || landlock_begin(rules, abi, access) < 0)
        return -1;
    const char *allowed = NULL; /* a rule holds for all that is below it, in other mounts too */
    vec_each (mount, &plan->layout.mounts) {
        bool system = mount->kind == MOUNT_PROC || mount->kind == MOUNT_DEV;
        if (!files || mount->kind == MOUNT_DEVICE || mount->kind == MOUNT_PTS ||
            mount->kind == MOUNT_REDIRECT || (!system && mount_access(mount) < ACCESS_PRIVATE))
            continue;
        if (allowed && mount->kind != MOUNT_WRITE && path_below(mount->path, allowed))
            continue;
        AUTO_FD int fd = open_direct(AT_FDCWD, mount->path, O_PATH);
        if (fd < 0 && errno == ENOENT && mount->may_vanish)
            continue;
        if (fd < 0 || landlock_allow(rules, fd, system ? WRITE_CONTENTS : WRITE_ANYTHING) < 0)
            return -1;
        if (!system && !(allowed && path_below(mount->path, allowed)))
            allowed = mount->path;
    }
    return allow_sockets(plan, rules);
}

int confine_prepare_writes(const struct plan *plan, struct landlock *rules, struct error *err)
{
    return prepare_landlock(plan, rules) < 0 ? fail(err, "cannot set up Landlock: %m") : 0;
}

int confine_writes(struct landlock *rules, struct error *err)
{
    if (allow_outputs(rules) < 0 || landlock_enforce(rules) < 0)
        return fail(err, "cannot set up Landlock: %m");
    return 0;
}

static int lower_limit(int resource, uint64_t to)
{
    struct rlimit limit;
    if (to == NO_LIMIT)
        return 0;
    if (getrlimit((unsigned)resource, &limit) < 0)
        return -1;
    limit.rlim_cur = limit.rlim_max = MIN(limit.rlim_max, (rlim_t)to);
    return setrlimit((unsigned)resource, &limit);
}

int confine_resources(const struct plan *plan, struct error *err)
{
    /* Init counts as a process too. */
    if (lower_limit(RLIMIT_NPROC, plan->max_processes + (plan->max_processes != NO_LIMIT)) < 0 ||
        lower_limit(RLIMIT_NOFILE, plan->max_open_files) < 0)
        return fail(err, "cannot set the limits: %m");
    return 0;
}
