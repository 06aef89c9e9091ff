/* Init's loop. */
#include "sandbox/reaper.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <sys/timerfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/fd.h"
#include "plan/plan.h"
#include "sandbox/channel.h"
#include "sandbox/listeners.h"

enum {
    GRACE_SECONDS = 3 /* from TERM to KILL */
};

int reaper_prepare(struct reaper *r, uint64_t timeout, struct error *err)
{
    struct itimerspec when = {{GRACE_SECONDS, 0}, {(time_t)timeout, 0}};
    sigset_t all;
    sigfillset(&all);
    r->timer = -1;
    if ((r->signals = signalfd(-1, &all, SFD_CLOEXEC)) < 0)
        return fail(err, "cannot wait for signals: %m");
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
static _Noreturn void finish(struct reaper *r, int status)
{
    note_started(r);
    (void)kill(-1, SIGKILL);
    while (waitpid(-1, NULL, __WALL) > 0)
        continue;
    tell(r, MESSAGE_EXITED, status, r->timed_out);
    _exit(0);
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
    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG | WUNTRACED | __WALL)) > 0;) {
        if (pid == r->command && WIFSTOPPED(status))
            tell(r, MESSAGE_STOPPED, WSTOPSIG(status), 0);
        else if (pid == r->command)
            finish(r, status);
    }
}

static void on_message(const struct reaper *r)
{
    struct channel_message message;
    if (!channel_receive(r->channel, &message, NULL))
        _exit(EXIT_REFUSED);
    /* A shell inside may have left init's process group for one of its own. */
    pid_t group = message.kind == MESSAGE_SIGNAL_JOB ? getpgid(r->command) : -1;
    if (group < 0)
        (void)kill(r->command, message.value);
    else
        (void)kill(group > 1 ? -group : 0, message.value);
}

static void on_timer(struct reaper *r)
{
    uint64_t expirations;
    if (read(r->timer, &expirations, sizeof(expirations)) < 0)
        return;
    (void)kill(-1, r->timed_out ? SIGKILL : SIGTERM);
    (void)kill(-1, SIGCONT);
    r->timed_out = true;
}

void reaper_serve(struct reaper *r)
{
    for (;;) {
        struct pollfd ready[] = {{r->starting, POLLIN},
                                 {r->signals, POLLIN},
                                 {r->channel, POLLIN},
                                 {r->timer, POLLIN},
                                 {r->sockets, POLLIN}};
        if (TEMP_FAILURE_RETRY(poll(ready, LENGTH(ready), -1)) < 0)
            _exit(EXIT_REFUSED);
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
    }
}
