/* The steps of the process that becomes the command. Each that fails is reported to the launcher,
 * and ends the process. */
#include "sandbox/command.h"

#include <errno.h>
#include <sched.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/text.h"
#include "sandbox/confine.h"
#include "sandbox/listeners.h"
#include "sandbox/plan_wire.h"
#include "sandbox/seccomp.h"

struct command {
    struct pool pool;
    const struct command_start *start;
    struct plan plan;
    struct failure failure;
    struct error err;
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

/* Servers inside may listen on any port. A container may have the setting read-only. */
static void open_low_ports(int sysctl)
{
    AUTO_FD int fd = openat(sysctl, "net/ipv4/ip_unprivileged_port_start", O_WRONLY | O_CLOEXEC);
    (void)fd_write_all(fd, "0", 1);
}

static int make_namespaces(struct command *c)
{
    AUTO_FD int sysctl = c->start->sysctl;
    c->failure.step = STEP_NAMESPACES;
    if (unshare(c->start->namespaces) < 0)
        return fail(&c->err, "cannot create the namespaces: %m");
    c->failure.step = STEP_FIRST_PRIVILEGE;
    if ((c->start->namespaces & CLONE_NEWNET) && loopback_up(&c->err) < 0)
        return -1;
    if (c->start->namespaces & CLONE_NEWNET)
        open_low_ports(sysctl);
    c->failure.step = STEP_OTHER;
    return confine_future(&c->err);
}

/* If init has gone, the launcher has its message first, and reads no further. */
static int wait_for_init(struct command *c, int *fd)
{
    if (fd_receive(c->start->init, &(char){0}, 1, fd, 0) != 1)
        return fail(&c->err, "the sandbox's init died while it was being set up");
    return 0;
}

static int receive_plan(struct command *c)
{
    if (fd_send(c->start->init, "", 1, -1) < 0)
        return fail(&c->err, "cannot reach the sandbox's init: %m");
    if (wait_for_init(c, NULL) < 0)
        return -1;
    if (plan_wire_read(&c->pool, c->start->plan_file, &c->plan) < 0)
        return fail(&c->err, "cannot read the plan: %m");
    return 0;
}

static int open_listeners(struct command *c)
{
    vec_each (listener, &c->plan.network.listeners) {
        if (!listener->inside)
            continue;
        AUTO_FD int fd = listener_open(listener, &c->err);
        int number = (int)(listener - c->plan.network.listeners.items);
        if (fd < 0 ||
            channel_hand_over(c->start->channel, MESSAGE_LISTENER, number, fd, &c->err) < 0)
            return -1;
    }
    return 0;
}

static int load_filter(struct command *c)
{
    return filter_load_refusals(&c->plan, &c->err);
}

/* Until now, this process's current folder has been the host's. */
static int enter_root(struct command *c)
{
    AUTO_FD int root = -1;
    if (wait_for_init(c, &root) < 0)
        return -1;
    if (fchdir(root) < 0 || chroot(".") < 0)
        return fail(&c->err, "cannot enter the new root: %m");
    return cpus_restore(&c->start->cpus, &c->err);
}

static int confine(struct command *c)
{
    if (confine_writes(&c->plan, &c->err) < 0 || confine_capabilities(&c->err) < 0)
        return -1;
    if (chdir(c->plan.cwd) < 0)
        return fail(&c->err, "cannot enter %s: %m; check its permissions", c->plan.cwd);
    return confine_resources(&c->plan, &c->err);
}

static int fail_exec(struct command *c, const char *program)
{
    c->failure.step = STEP_EXEC;
    if (errno != ENOENT)
        return fail(&c->err, "cannot run %s: %m; it must be an executable file", program);
    bool there = program && access(program, F_OK) == 0;
    errno = ENOENT;
    if (there)
        return fail(&c->err,
                    "cannot run %s: its interpreter is missing or hidden; add --read for the "
                    "interpreter's folder",
                    program);
    return fail(&c->err, "%s: command not found", c->plan.command.items[0]);
}

/* The policy's deny-syscall comes last, since it may name any call that comes before. As for
 * execvp, a file with no #! line is a shell script. */
static int execute(struct command *c)
{
    const strings *words = &c->plan.command;
    char *const *environment = (char *const *)c->plan.environment.items;
    const char *program =
        command_find(&c->pool, words->items[0], environment_get(&c->plan.environment, "PATH"));
    strings by_shell = {0};
    errno = ENOENT;
    if (!program)
        return fail_exec(c, NULL);
    vec_push(&c->pool, &by_shell, "/bin/sh");
    vec_each (word, words)
        vec_push(&c->pool, &by_shell, word == words->items ? program : *word);
    if (sigprocmask(SIG_SETMASK, &c->start->mask, NULL) < 0)
        return fail(&c->err, "cannot unblock the signals: %m");
    if (filter_load_denials(&c->plan, &c->err) < 0)
        return -1;
    execve(program, (char *const *)words->items, environment);
    if (errno == ENOEXEC)
        execve(by_shell.items[0], (char *const *)by_shell.items, environment);
    return fail_exec(c, program);
}

void command_become(const struct command_start *start)
{
    static int (*const steps[])(struct command *) = {
        make_namespaces, receive_plan, open_listeners, load_filter, enter_root, confine, execute};
    struct command c = {.start = start};
    array_each (step, steps)
        if ((*step)(&c) < 0)
            break;
    channel_fail(start->channel, c.failure, &c.err);
}
