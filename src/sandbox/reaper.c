/* Init's loop. */
#include "sandbox/reaper.h"

#include <signal.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fd.h"

int reaper_prepare(struct reaper *r, const struct plan *plan, struct error *err)
{
    sigset_t all;
    sigfillset(&all);
    r->grace = plan->kill_after;
    r->timeout_at = plan->timeout == NO_LIMIT ? 0 : now_ms() + (long long)plan->timeout * 1000;
    r->signals = signalfd(-1, &all, SFD_CLOEXEC);
    return r->signals < 0 ? fail(err, "cannot wait for signals: %m") : 0;
}

static void tell(const struct reaper *r, enum message_kind kind, int value, int detail)
{
    (void)channel_send(r->start->channel, kind, value, detail, NULL, -1);
}

/* If the process failed instead, its own message has gone ahead of this one. */
static void note_started(void *reaper)
{
    struct reaper *r = reaper;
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
    long long at = now_ms() + (long long)grace * 1000;
    if (!r->stopping) {
        (void)kill(-1, SIGTERM);
        (void)kill(-1, SIGCONT);
    }
    if (!r->stopping || at < r->kill_at)
        r->kill_at = at;
    r->stopping = true;
}

/* Only the kernel can give SI_KERNEL, so nothing inside can pass for the terminal. */
static void on_signal(void *reaper)
{
    struct reaper *r = reaper;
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
        feature_each (feature)
            if ((*feature)->reaped && !WIFSTOPPED(status))
                (*feature)->reaped(r, pid, status);
        if (pid == r->command && !WIFSTOPPED(status)) {
            r->status = status;
            r->command = -1;
        } else if (pid == r->command && !r->stopping && !r->is_frozen) {
            tell(r, MESSAGE_STOPPED, WSTOPSIG(status), 0);
        }
    }
    /* During a stop, init waits out the grace period for the command's children too. */
    if (r->command < 0 && (!r->stopping || pid < 0))
        finish(r);
}

static void pass_on_signal(const struct reaper *r, const struct channel_message *message)
{
    /* A shell inside may have left init's process group for one of its own. */
    pid_t group = message->kind == MESSAGE_SIGNAL_JOB ? getpgid(r->command) : -1;
    if (group < 0)
        (void)kill(r->command, message->value);
    else
        (void)kill(group > 1 ? -group : 0, message->value);
}

void reaper_take_message(void *reaper)
{
    struct reaper *r = reaper;
    struct channel_message message;
    AUTO_FD int fd = -1;
    if (!channel_receive(r->start->channel, &message, &fd))
        _exit(EXIT_REFUSED);
    feature_each (feature)
        if ((*feature)->instructed)
            (*feature)->instructed(r, &message, &fd);
    if (message.kind == MESSAGE_START)
        r->may_start = true;
    else if (message.kind == MESSAGE_ALARM)
        fd_replace(&r->alarm, fd_take(&fd));
    else if (message.kind == MESSAGE_STOP)
        stop_all(r, message.value < 0 ? r->grace : (uint64_t)message.value);
    else if (message.kind == MESSAGE_SIGNAL || message.kind == MESSAGE_SIGNAL_JOB)
        pass_on_signal(r, &message);
}

static void on_timeout(void *reaper)
{
    struct reaper *r = reaper;
    r->timed_out = !r->stopping;
    stop_all(r, r->grace);
}

static void on_grace_over(void *unused)
{
    (void)kill(-1, SIGKILL);
}

void reaper_await(struct reaper *r, struct awaited awaited)
{
    vec_push(&r->pool, &r->awaited, awaited);
}

void reaper_serve(struct reaper *r)
{
    reaper_await(r, (struct awaited){&r->notifier.ready, NULL, notifier_serve, &r->notifier});
    reaper_await(r, (struct awaited){&r->starting, NULL, note_started, r});
    reaper_await(r, (struct awaited){&r->signals, NULL, on_signal, r});
    reaper_await(r, (struct awaited){&r->start->channel, NULL, reaper_take_message, r});
    reaper_await(r, (struct awaited){NULL, &r->timeout_at, on_timeout, r});
    reaper_await(r, (struct awaited){NULL, &r->kill_at, on_grace_over});
    while (await_once(&r->awaited) == 0)
        continue;
    _exit(EXIT_REFUSED);
}
