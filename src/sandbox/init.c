/* Sets the sandbox up, starts the command, and stays until it ends. Nothing here recovers: a step
 * that fails is reported to the launcher, and init exits, which kills whatever is inside. */
#include "sandbox/init.h"

#include <errno.h>
#include <poll.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/text.h"
#include "sandbox/command.h"
#include "sandbox/filter.h"
#include "sandbox/listeners.h"
#include "sandbox/mounts.h"

enum {
    GRACE_SECONDS = 3 /* from TERM to KILL */
};

struct init {
    struct pool pool;
    const struct init_start *start;
    struct view view;
    struct error err;
    int signals, timer;
    pid_t command;
    bool timed_out;
};

static void tell(const struct init *init, enum message_kind kind, int value, int detail)
{
    (void)channel_send(init->start->channel, kind, value, detail, NULL, -1);
}

static int hand_over(struct init *init, enum message_kind kind, int value, int fd)
{
    if (fd < 0 || channel_send(init->start->channel, kind, value, 0, NULL, fd) < 0)
        return fail(&init->err, "cannot pass a descriptor to the launcher: %m");
    return 0;
}

/* The launcher may have died before the first call; then the channel is closed, and we find out. */
static int detach(struct init *init)
{
    int keep[] = {init->start->channel, init->start->sockets};
    if (prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0) < 0 || fd_close_others(keep, LENGTH(keep)) < 0)
        return fail(&init->err, "cannot close the caller's descriptors: %m");
    return 0;
}

static int write_own(struct init *init, const char *name, const char *text)
{
    const char *path = pool_printf(&init->pool, "/proc/self/%s", name);
    AUTO_FD int fd = open(path, O_WRONLY | O_CLOEXEC);
    if (fd < 0 || fd_write_all(fd, text, strlen(text)) < 0)
        return fail(&init->err, "cannot write %s: %m", path);
    return 0;
}

static int map_ids(struct init *init)
{
    const struct caller *caller = init->start->plan->site->caller;
    init->view.step = STEP_FIRST_PRIVILEGE;
    if (write_own(init, "setgroups", "deny") < 0 ||
        write_own(init, "uid_map", pool_printf(&init->pool, "%u %u 1", caller->uid, caller->uid)) <
            0)
        return -1;
    return write_own(init, "gid_map",
                     pool_printf(&init->pool, "%u %u 1", caller->gid, caller->gid));
}

static int set_up_network(struct init *init)
{
    const struct network *network = &init->start->plan->network;
    init->view.step = STEP_NAMESPACES;
    if (network->rules.mode == NETWORK_HOST)
        return 0;
    if (unshare(CLONE_NEWNET) < 0)
        return fail(&init->err, "cannot create a network namespace: %m");
    init->view.step = STEP_FIRST_PRIVILEGE;
    if (loopback_up(&init->err) < 0)
        return -1;
    init->view.step = STEP_OTHER;
    vec_each (listener, &network->listeners) {
        AUTO_FD int fd = listener->inside ? listener_open(listener, &init->err) : -1;
        if (listener->inside &&
            (fd < 0 ||
             hand_over(init, MESSAGE_LISTENER, (int)(listener - network->listeners.items), fd) < 0))
            return -1;
    }
    return 0;
}

static bool has_guarded_mounts(const struct plan *plan)
{
    vec_each (mount, &plan->layout.mounts)
        if (mount->guarded)
            return true;
    return false;
}

static int set_up_mounts(struct init *init)
{
    const struct plan *plan = init->start->plan;
    mode_t callers = umask(0);
    if (mounts_build(&init->pool, plan, &init->view, &init->err) < 0)
        return -1;
    umask(callers);
    vec_each (warning, &init->view.warnings)
        (void)channel_send(init->start->channel, MESSAGE_WARNING, 0, 0, *warning, -1);
    AUTO_FD int root = init->view.root, scratch = init->view.scratch;
    if (!has_guarded_mounts(plan))
        return 0;
    AUTO_FD int namespace = open("/proc/self/ns/mnt", O_RDONLY | O_CLOEXEC);
    if (hand_over(init, MESSAGE_VIEW, VIEW_NAMESPACE, namespace) < 0 ||
        hand_over(init, MESSAGE_VIEW, VIEW_ROOT, root) < 0)
        return -1;
    return hand_over(init, MESSAGE_VIEW, VIEW_SCRATCH, scratch);
}

static int set_up_waiting(struct init *init)
{
    uint64_t timeout = init->start->plan->timeout;
    struct itimerspec when = {{GRACE_SECONDS, 0}, {(time_t)timeout, 0}};
    sigset_t all;
    sigfillset(&all);
    if ((init->signals = signalfd(-1, &all, SFD_CLOEXEC)) < 0 ||
        (timeout != NO_LIMIT && ((init->timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC)) < 0 ||
                                 timerfd_settime(init->timer, 0, &when, NULL) < 0)))
        return fail(&init->err, "cannot wait for signals: %m");
    return 0;
}

static int start_command(struct init *init)
{
    struct sock_fprog filter;
    if (filter_receive(&init->pool, init->start->channel, &filter, &init->err) < 0)
        return -1;
    init->command = command_start(&init->pool, init->start->plan, &filter, &init->start->mask,
                                  &init->view.step, &init->err);
    return init->command < 0 ? -1 : 0;
}

/* Everything is dead before the launcher hears of it, so its last look at the files is final. */
static _Noreturn void finish(const struct init *init, int status)
{
    (void)kill(-1, SIGKILL);
    while (waitpid(-1, NULL, __WALL) > 0)
        continue;
    tell(init, MESSAGE_EXITED, status, init->timed_out);
    _exit(0);
}

/* Only the kernel can give SI_KERNEL, so nothing inside can pass for the terminal. */
static void on_signal(const struct init *init)
{
    struct signalfd_siginfo info;
    int status;
    if (read(init->signals, &info, sizeof(info)) != sizeof(info))
        return;
    if (info.ssi_code == SI_KERNEL &&
        (info.ssi_signo == SIGINT || info.ssi_signo == SIGQUIT || info.ssi_signo == SIGTSTP))
        tell(init, MESSAGE_KEYBOARD, (int)info.ssi_signo, 0);
    if (info.ssi_signo != SIGCHLD)
        return;
    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG | WUNTRACED | __WALL)) > 0;) {
        if (pid == init->command && WIFSTOPPED(status))
            tell(init, MESSAGE_STOPPED, WSTOPSIG(status), 0);
        else if (pid == init->command)
            finish(init, status);
    }
}

static void on_message(const struct init *init)
{
    struct message message;
    if (!channel_receive(init->start->channel, &message, NULL))
        _exit(EXIT_REFUSED);
    /* A shell inside may have left init's process group for one of its own. */
    pid_t group = getpgid(init->command);
    (void)kill(message.kind == MESSAGE_SIGNAL || group < 0 ? init->command
               : group <= 1                                ? 0
                                                           : -group,
               message.value);
}

static void on_timer(struct init *init)
{
    uint64_t expirations;
    if (read(init->timer, &expirations, sizeof(expirations)) < 0)
        return;
    (void)kill(-1, init->timed_out ? SIGKILL : SIGTERM);
    (void)kill(-1, SIGCONT);
    init->timed_out = true;
}

static _Noreturn void serve(struct init *init)
{
    struct pollfd ready[] = {{init->signals, POLLIN},
                             {init->start->channel, POLLIN},
                             {init->timer, POLLIN},
                             {init->start->sockets, POLLIN}};
    while (TEMP_FAILURE_RETRY(poll(ready, LENGTH(ready), -1)) > 0) {
        if (ready[0].revents)
            on_signal(init);
        if (ready[1].revents)
            on_message(init);
        if (ready[2].revents)
            on_timer(init);
        if (ready[3].revents && !serve_socket(ready[3].fd))
            ready[3].fd = -1;
    }
    _exit(EXIT_REFUSED);
}

static _Noreturn void run(const struct init_start *start)
{
    static int (*const steps[])(struct init *) = {detach,        map_ids,        set_up_network,
                                                  set_up_mounts, set_up_waiting, start_command};
    struct init init = {.start = start, .view = {.step = STEP_OTHER}, .timer = -1};
    /* Anyone inside can read /proc/1/cmdline, and a flag may hold a password. */
    caller_forget_arguments(start->plan->site->caller);
    array_each (step, steps)
        if ((*step)(&init) < 0) {
            (void)channel_send(start->channel, MESSAGE_FAILED, (int)init.view.step, init.err.code,
                               init.err.text, -1);
            _exit(EXIT_REFUSED);
        }
    tell(&init, MESSAGE_STARTED, 0, 0);
    serve(&init);
}

/* Init makes the slow namespaces itself, while the launcher builds the filter. */
pid_t init_spawn(const struct init_start *start)
{
    const unsigned long flags = CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWIPC |
                                CLONE_NEWUTS | CLONE_NEWCGROUP | SIGCHLD;
#ifdef __s390__
    pid_t pid = (pid_t)syscall(SYS_clone, NULL, flags, NULL, NULL, NULL);
#else
    pid_t pid = (pid_t)syscall(SYS_clone, flags, NULL, NULL, NULL, NULL);
#endif
    if (pid == 0)
        run(start);
    return pid;
}
