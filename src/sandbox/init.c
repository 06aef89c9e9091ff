/* Init's steps, up to the start of the command. Nothing here recovers: a step that fails is
 * reported to the launcher, and init exits, which kills whatever is inside. */
#include "sandbox/init.h"

#include <sched.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/text.h"
#include "sandbox/command.h"
#include "sandbox/confine.h"
#include "sandbox/mounts.h"
#include "sandbox/plan_wire.h"
#include "sandbox/reaper.h"

struct init {
    struct pool pool;
    const struct caller *caller;
    struct command_start start;
    struct plan plan;
    struct view view;
    int namespace; /* of the mounts, opened while there is time to spare */
    struct reaper reaper;
    struct error err;
};

/* If the launcher died before PR_SET_PDEATHSIG, init finds the channel closed later, and exits. */
static int detach(struct init *init)
{
    int keep[] = {init->start.channel, init->start.plan_file};
    sigset_t all;
    sigfillset(&all);
    /* Anyone inside can read /proc/1/cmdline, and a flag may hold a password. */
    caller_forget_arguments(init->caller);
    if (prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0) < 0 || setpgid(0, 0) < 0 ||
        sigprocmask(SIG_SETMASK, &all, &init->start.mask) < 0 ||
        fd_close_others(keep, LENGTH(keep)) < 0)
        return fail(&init->err, "cannot part from the caller: %m");
    return 0;
}

static int write_proc_self(struct init *init, const char *name, const char *text)
{
    const char *path = pool_printf(&init->pool, "/proc/self/%s", name);
    AUTO_FD int fd = open(path, O_WRONLY | O_CLOEXEC);
    if (fd < 0 || fd_write_all(fd, text, strlen(text)) < 0)
        return fail(&init->err, "cannot write %s: %m", path);
    return 0;
}

static int map_id(struct init *init, const char *name, unsigned id)
{
    return write_proc_self(init, name, pool_printf(&init->pool, "%u %u 1", id, id));
}

static int map_ids(struct init *init)
{
    init->view.failure.step = STEP_FIRST_PRIVILEGE;
    if (write_proc_self(init, "setgroups", "deny") < 0 ||
        map_id(init, "uid_map", init->caller->uid) < 0 ||
        map_id(init, "gid_map", init->caller->gid) < 0)
        return -1;
    init->view.failure.step = STEP_OTHER;
    return 0;
}

/* The mount namespace is made here and not in the clone, since the launcher waits for that. */
static int make_mount_namespace(struct init *init)
{
    init->view.failure.step = STEP_NAMESPACES;
    if (unshare(CLONE_NEWNS) < 0)
        return fail(&init->err, "cannot create the namespaces: %m");
    init->view.failure.step = STEP_OTHER;
    init->namespace = open("/proc/self/ns/mnt", O_RDONLY | O_CLOEXEC);
    return init->namespace < 0 ? fail(&init->err, "cannot open /proc/self/ns/mnt: %m") : 0;
}

/* Init gives up future privileges, so that every command inherits that, whenever it is forked. */
static int confine_descendants(struct init *init)
{
    return confine_future_privileges(&init->err);
}

static int open_notifier(struct init *init)
{
    if (notifier_open(&init->reaper.notifier, init->start.channel, &init->err) < 0)
        return -1;
    init->start.notifier = init->reaper.notifier.outbox;
    return 0;
}

static enum message_kind receive(struct init *init, int *fd)
{
    struct channel_message message;
    if (!channel_receive(init->start.channel, &message, fd))
        _exit(EXIT_REFUSED);
    return message.kind;
}

static int fork_command(struct init *init)
{
    (void)receive(init, NULL); /* MESSAGE_MOVED */
    init->start.sysctl = open("/proc/sys", O_PATH | O_CLOEXEC);
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0 ||
        (init->reaper.command = fork()) < 0)
        return fail(&init->err, "cannot start a process: %m");
    init->reaper.starting = pair[0];
    init->start.init = pair[1];
    if (init->reaper.command == 0) {
        fd_close(&init->reaper.starting);
        command_become(&init->start);
    }
    fd_close(&init->start.init);
    fd_close(&init->start.sysctl);
    return 0;
}

/* If the command's process failed, the launcher gets its message first, and ignores this one. */
static int fail_command(struct init *init)
{
    return fail(&init->err, "the command's process died while it was being set up");
}

static int read_plan(struct init *init, int file)
{
    if (plan_wire_read(&init->pool, file, &init->plan) < 0)
        return fail(&init->err, "cannot read the plan: %m");
    return 0;
}

static int receive_plan(struct init *init)
{
    init->start.umask = umask(0);
    for (int fd; receive(init, &fd) == MESSAGE_AHEAD;) {
        AUTO_FD int file = fd;
        if (read_plan(init, file) < 0 || mounts_add(&init->view, &init->err) < 0) {
            init->view.failure.row = 0; /* An early plan numbers its rows differently. */
            return -1;
        }
    }
    if (fd_send(init->reaper.starting, "", 1, -1) < 0)
        return fail_command(init);
    return read_plan(init, init->start.plan_file);
}

static int set_up_mounts(struct init *init)
{
    if (mounts_add(&init->view, &init->err) < 0 || mounts_enter(&init->view, &init->err) < 0)
        return -1;
    vec_each (warning, &init->view.warnings)
        (void)channel_send(init->start.channel, MESSAGE_WARNING, 0, 0, *warning, -1);
    vec_each (path, &init->view.vanished)
        if (channel_send(init->start.channel, MESSAGE_VANISHED, 0, 0, *path, -1) < 0)
            return fail(&init->err, "cannot reach the launcher: %m");
    return 0;
}

/* The Landlock rules are made once, while every path is still what the plan meant by it. */
static int prepare_rules(struct init *init)
{
    return confine_prepare_writes(&init->plan, &init->start.rules, &init->err);
}

static int share_view(struct init *init)
{
    AUTO_FD int scratch = init->view.scratch, namespace = init->namespace;

    const int parts[VIEW_PARTS] = {
        [VIEW_NAMESPACE] = namespace, [VIEW_ROOT] = init->view.root, [VIEW_SCRATCH] = scratch};
    for (int part = 0; part < VIEW_PARTS; part++)
        if (channel_hand_over(init->start.channel, MESSAGE_VIEW, part, parts[part], &init->err) < 0)
            return -1;
    return 0;
}

/* Init joins the command's namespaces, or /proc/1/net would show the host's network. */
static int join_command(struct init *init)
{
    if (fd_receive(init->reaper.starting, &(char){0}, 1, NULL, 0) != 1)
        return fail_command(init);
    AUTO_FD int process = (int)syscall(SYS_pidfd_open, init->reaper.command, 0);
    if (process < 0 || setns(process, init->start.namespaces) < 0)
        return fail(&init->err, "cannot join the command's namespaces: %m");
    return 0;
}

/* Init's memory holds the caller's environment, so it must not be open to a debugger. */
static int drop_privileges(struct init *init)
{
    if (prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) < 0)
        return fail(&init->err, "cannot protect init: %m");
    return confine_capabilities(&init->err);
}

/* The command must not start before the launcher has set up its watches. */
static int wait_for_launcher(struct init *init)
{
    init->reaper.parts = parts_new(&init->reaper.pool, init_part);
    while (!init->reaper.may_start)
        reaper_take_message(&init->reaper);
    return 0;
}

static int release_command(struct init *init)
{
    AUTO_FD int root = init->view.root;
    if (reaper_prepare(&init->reaper, &init->plan, &init->err) < 0)
        return -1;
    const struct landlock *rules = &init->start.rules;
    if (fd_send(init->reaper.starting, "", 1, root) < 0 ||
        fd_send(init->reaper.starting, rules, sizeof(*rules), rules->fd) < 0)
        return fail_command(init);
    return 0;
}

static _Noreturn void run(const struct init_start *start)
{
    static int (*const steps[])(struct init *) = {
        detach,       map_ids,         make_mount_namespace, confine_descendants, open_notifier,
        fork_command, receive_plan,    set_up_mounts,        prepare_rules,       share_view,
        join_command, drop_privileges, wait_for_launcher,    release_command};
    struct init init = {
        .caller = start->caller,
        .start = {start->channel, start->plan_file,
                  .namespaces = CLONE_NEWIPC | CLONE_NEWUTS | CLONE_NEWCGROUP |
                                (start->own_network ? CLONE_NEWNET : 0)},
        .view = {&init.pool, &init.plan, .failure.step = STEP_OTHER},
        .reaper.start = &init.start,
        .reaper.alarm = -1,
    };
    array_each (step, steps)
        if ((*step)(&init) < 0)
            channel_fail(start->channel, init.view.failure, &init.err);
    pool_release(&init.pool);
    reaper_serve(&init.reaper);
}

pid_t init_clone(const struct init_start *start)
{
    const unsigned long flags = CLONE_NEWUSER | CLONE_NEWPID | SIGCHLD;
#ifdef __s390__
    pid_t pid = (pid_t)syscall(SYS_clone, NULL, flags, NULL, NULL, NULL);
#else
    pid_t pid = (pid_t)syscall(SYS_clone, flags, NULL, NULL, NULL, NULL);
#endif
    if (pid == 0)
        run(start);
    return pid;
}
