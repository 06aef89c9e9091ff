/* The layers go on in this order: capabilities and no-new-privs, which init shares; then, in the
 * command alone, limits, Landlock, and seccomp last, since it may refuse the calls before it. */
#include "sandbox/command.h"

#include <cap-ng.h>
#include <errno.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/landlock.h"
#include "base/path.h"
#include "base/text.h"
#include "sandbox/filter.h"

enum {
    WRITE_CONTENTS = LANDLOCK_WRITE_FILE | LANDLOCK_TRUNCATE,
    WRITE_ANYTHING = WRITE_CONTENTS | LANDLOCK_MAKE_AND_REMOVE | LANDLOCK_REFER,
};

struct launch {
    const struct plan *plan;
    const struct sock_fprog *filter;
    const sigset_t *mask;
    struct landlock landlock;
    const char *program;
    strings by_shell;   /* the arguments for a script with no #! line */
    const char *failed; /* what the child could not do */
    int error;
};

const char *command_find(struct pool *pool, const char *name, const char *path)
{
    const char *second_best = NULL;
    if (strchr(name, '/'))
        return name;
    for (char *rest = pool_strdup(pool, path ? path : ""); rest && *name;) {
        const char *folder = strsep(&rest, ":");
        const char *file = pool_printf(pool, "%s/%s", *folder ? folder : ".", name);
        struct stat st;
        if (stat(file, &st) < 0 || S_ISDIR(st.st_mode))
            continue;
        if (access(file, X_OK) == 0)
            return file;
        second_best = second_best ? second_best : file;
    }
    return second_best;
}

/* libcap-ng does not report every failure to empty the bounding set, so the result is checked. */
static int drop_privileges(struct error *err)
{
    capng_clear(CAPNG_SELECT_ALL);
    if (capng_apply(CAPNG_SELECT_BOTH) < 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 ||
        prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) < 0)
        return fail(err, "cannot drop privileges: %m");
    int held = 0;
    for (unsigned long capability = 0; held == 0; capability++)
        held = prctl(PR_CAPBSET_READ, capability, 0, 0, 0);
    return held < 0 && errno == EINVAL ? 0 : fail(err, "cannot empty the capability bounding set");
}

/* /dev/stdout reopens the file, wherever it lies. One given only for reading gets no rule. */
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

/* The mounts decide what can be read. This second layer stops writes that get round them, through
 * /proc/self/fd for one. It would forbid the mounts of an inner sandbox. */
static int prepare_landlock(const struct plan *plan, struct landlock *rules)
{
    int abi = landlock_abi();
    bool files = abi >= LANDLOCK_ABI_REFER && !plan->nesting;
    if (abi < 0 || landlock_begin(rules, abi, files ? WRITE_ANYTHING : 0) < 0)
        return -1;
    vec_each (mount, &plan->layout.mounts) {
        bool system = mount->kind == MOUNT_PROC || mount->kind == MOUNT_DEV;
        if (!files || mount->kind == MOUNT_DEVICE || mount->kind == MOUNT_PTS ||
            (!system && mount_access(mount) < ACCESS_PRIVATE))
            continue;
        AUTO_FD int fd = open_direct(AT_FDCWD, mount->path, O_PATH);
        if (fd < 0 || landlock_allow(rules, fd, system ? WRITE_CONTENTS : WRITE_ANYTHING) < 0)
            return -1;
    }
    return allow_outputs(rules);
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

/* Runs in init's memory, so it only makes system calls. Returns what it could not do. */
static const char *become_command(struct launch *l)
{
    const struct plan *plan = l->plan;
    char *const *environment = (char *const *)plan->environment.items;
    struct landlock rules = l->landlock;
    /* Init counts as a process too. */
    if (lower_limit(RLIMIT_NPROC, plan->max_processes + (plan->max_processes != NO_LIMIT)) < 0 ||
        lower_limit(RLIMIT_NOFILE, plan->max_open_files) < 0)
        return "set the limits";
    if (landlock_enforce(&rules) < 0)
        return "enforce Landlock";
    if (sigprocmask(SIG_SETMASK, l->mask, NULL) < 0 || filter_load(l->filter) < 0)
        return "load the seccomp filter";
    execve(l->program, (char *const *)plan->command.items, environment);
    if (errno == ENOEXEC)
        execve(l->by_shell.items[0], (char *const *)l->by_shell.items, environment);
    return "";
}

/* NOLINTBEGIN(clang-analyzer-*vfork,clang-analyzer-unix.Vfork): posix_spawn has no hook for these
 * steps, and fork would copy init's page tables for nothing. */
static pid_t spawn(struct launch *l)
{
    pid_t pid = vfork();
    if (pid == 0) {
        l->failed = become_command(l);
        l->error = errno;
        _exit(EXIT_REFUSED);
    }
    __asm__ volatile("" : : "r"(l) : "memory"); /* the child wrote to it */
    return pid;
}
/* NOLINTEND(clang-analyzer-*vfork,clang-analyzer-unix.Vfork) */

static int fail_exec(const struct launch *l, struct error *err)
{
    const char *name = l->plan->command.items[0];
    errno = l->program ? l->error : ENOENT;
    if (errno != ENOENT)
        return fail(err, "cannot run %s: %m; it must be an executable file", l->program);
    bool there = l->program && access(l->program, F_OK) == 0;
    errno = ENOENT;
    if (there)
        return fail(err,
                    "cannot run %s: its interpreter is missing or hidden; add --read for the "
                    "interpreter's folder",
                    l->program);
    return fail(err, "%s: command not found", name);
}

pid_t command_start(struct pool *pool, const struct plan *plan, const struct sock_fprog *filter,
                    const sigset_t *mask, enum step *step, struct error *err)
{
    struct launch l = {plan, filter, mask};
    *step = STEP_OTHER;
    if (prepare_landlock(plan, &l.landlock) < 0)
        return fail(err, "cannot set up Landlock: %m");
    AUTO_FD int ruleset = l.landlock.fd;
    if (drop_privileges(err) < 0)
        return -1;
    if (chdir(plan->cwd) < 0)
        return fail(err, "cannot enter %s: %m; check its permissions", plan->cwd);

    l.program =
        command_find(pool, plan->command.items[0], environment_get(&plan->environment, "PATH"));
    vec_push(pool, &l.by_shell, "/bin/sh");
    vec_each (word, &plan->command)
        vec_push(pool, &l.by_shell, word == plan->command.items ? l.program : *word);
    pid_t pid = l.program ? spawn(&l) : 0;
    if (pid < 0)
        return fail(err, "cannot start a process: %m");
    if (l.program && !l.failed)
        return pid;
    errno = l.error;
    if (l.program && *l.failed)
        return fail(err, "cannot %s: %m", l.failed);
    *step = STEP_EXEC;
    return fail_exec(&l, err);
}
