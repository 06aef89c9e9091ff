/* Init's loop. */
#include "sandbox/reaper.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <sys/param.h>
#include <sys/signalfd.h>
#include <sys/timerfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fd.h"
#include "plan/plan.h"
#include "sandbox/channel.h"
#include "sandbox/ports.h"

int reaper_prepare(struct reaper *r, uint64_t timeout, struct error *err)
{
    struct itimerspec when = {.it_value.tv_sec = (time_t)timeout};
    sigset_t all;
    sigfillset(&all);
    r->timer = -1;
    if ((r->signals = signalfd(-1, &all, SFD_CLOEXEC)) < 0)
        return fail(err, "cannot wait for signals: %m");
    if ((r->grace_timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC)) < 0)
        return fail(err, "cannot set the timer: %m");
    if (timeout != NO_LIMIT && ((r->timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC)) < 0 ||
                                timerfd_settime(r->timer, 0, &when, NULL) < 0))
        return fail(err, "cannot set the timer: %m");
    return 0;
}

static void tell(const struct reaper *r, enum message_kind kind, int value, int detail)
{
    (void)channel_send(r->channel, kind, value, detail, NULL, -1);
}

/* If the process failed instead, its own message has gone ahead of this one. */
static void note_started(struct reaper *r)
{
    if (r->starting >= 0)
        tell(r, MESSAGE_STARTED, 0, 0);
    fd_close(&r->starting);
}

/* Everything is dead before the launcher hears of it, so its last look at the files is final. */
static _Noreturn void finish(struct reaper *r)
{
    int status, killed = 0;
    note_started(r);
    (void)kill(-1, SIGKILL);
    while (waitpid(-1, &status, __WALL) > 0)
        killed += WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL;
    if (killed)
        tell(r, MESSAGE_SWEPT, killed, 0);
    tell(r, MESSAGE_EXITED, r->status, r->timed_out);
    _exit(0);
}

/* Everything gets TERM once, and KILL when the earliest grace that was given is over. */
static void stop_all(struct reaper *r, uint64_t grace)
{
    struct itimerspec left, when = {.it_value = {(time_t)MIN(grace, INT_MAX), 1}};
    if (!r->stopping) {
        (void)kill(-1, SIGTERM);
        (void)kill(-1, SIGCONT);
    }
    if (!r->stopping || (timerfd_gettime(r->grace_timer, &left) == 0 &&
                         left.it_value.tv_sec >= when.it_value.tv_sec))
        (void)timerfd_settime(r->grace_timer, 0, &when, NULL);
    r->stopping = r->guests.closed = true;
}

/* Only the kernel can give SI_KERNEL, so nothing inside can pass for the terminal. */
static void on_signal(struct reaper *r)
{
    struct signalfd_siginfo info;
    int status;
    if (read(r->signals, &info, sizeof(info)) != sizeof(info))
        return;
    if (info.ssi_code == SI_KERNEL &&
        (info.ssi_signo == SIGINT || info.ssi_signo == SIGQUIT || info.ssi_signo == SIGTSTP))
        tell(r, MESSAGE_KEYBOARD, (int)info.ssi_signo, 0);
    if (info.ssi_signo != SIGCHLD)
        return;
    pid_t pid;
    while ((pid = waitpid(-1, &status, WNOHANG | WUNTRACED | __WALL)) > 0) {
        guests_reaped(&r->guests, pid, status);
        if (pid == r->command && !WIFSTOPPED(status)) {
            r->status = status;
            r->command = -1;
        } else if (pid == r->command && !r->stopping && !r->freeze.is_frozen) {
            tell(r, MESSAGE_STOPPED, WSTOPSIG(status), 0);
        }
    }
    /* While it is stopping, the command's children have the grace too. */
    if (r->command < 0 && (!r->stopping || pid < 0))
        finish(r);
}

static void on_message(struct reaper *r)
{
    struct channel_message message;
    int fd;
    if (!channel_receive(r->channel, &message, &fd))
        _exit(EXIT_REFUSED);
    if (message.kind == MESSAGE_GUEST) {
        guests_admit(&r->guests, fd);
        return;
    }
    if (message.kind == MESSAGE_KEEPER) {
        fd_replace(&r->freeze.keepers[message.value], fd);
        return;
    }
    if (message.kind == MESSAGE_STOP) {
        stop_all(r, message.value < 0 ? r->grace : (uint64_t)message.value);
        return;
    }
    if (r->freeze.is_frozen || message.kind == MESSAGE_CHECK) /* the launcher is running */
        freeze_check(&r->freeze);
    if (message.kind == MESSAGE_CHECK)
        return;
    /* A shell inside may have left init's process group for one of its own. */
    pid_t group = message.kind == MESSAGE_SIGNAL_JOB ? getpgid(r->command) : -1;
    if (group < 0)
        (void)kill(r->command, message.value);
    else
        (void)kill(group > 1 ? -group : 0, message.value);
}

static void on_timer(struct reaper *r)
{
    fd_close(&r->timer);
    r->timed_out = !r->stopping;
    stop_all(r, r->grace);
}

static void on_grace_over(struct reaper *r)
{
    fd_close(&r->grace_timer);
    (void)kill(-1, SIGKILL);
}

void reaper_serve(struct reaper *r)
{
    int *tripwire = &r->freeze.keepers[KEEPER_TRIPWIRE];
    for (long long check_at = now_ms() + FREEZE_INTERVAL_MS;;) {
        struct pollfd ready[] = {
            {r->starting, POLLIN},     {r->signals, POLLIN},        {r->channel, POLLIN},
            {r->timer, POLLIN},        {r->sockets, POLLIN},        {r->grace_timer, POLLIN},
            {r->guests.ready, POLLIN}, {r->notifier.ready, POLLIN}, {*tripwire}};
        int patience = *tripwire < 0 || r->freeze.is_frozen ? FREEZE_INTERVAL_MS : -1;
        if (TEMP_FAILURE_RETRY(poll(ready, LENGTH(ready), patience)) < 0)
            _exit(EXIT_REFUSED);
        if (ready[8].revents)
            fd_close(tripwire);
        if (patience >= 0 && now_ms() >= check_at) {
            freeze_check(&r->freeze);
            check_at = now_ms() + FREEZE_INTERVAL_MS / 2;
        }
        if (ready[7].revents)
            notifier_serve(&r->notifier);
        if (ready[0].revents)
            note_started(r);
        if (ready[1].revents)
            on_signal(r);
        if (ready[2].revents)
            on_message(r);
        if (ready[3].revents)
            on_timer(r);
        if (ready[4].revents && !serve_socket(r->sockets))
            fd_close(&r->sockets);
        if (ready[5].revents)
            on_grace_over(r);
        if (ready[6].revents)
            guests_serve(&r->guests);
    }
}
