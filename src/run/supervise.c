/* The launcher's loop: it starts init, and then waits on it, on signals and for the features. */
#include "run/launch.h"

#include <errno.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/report.h"
#include "run/terminal.h"

struct launcher {
    struct launch *launch;
    int signals;
    struct terminal terminal;
    long long flush_at; /* or 0 */
    int result;
    bool ended;
    bool stop_asked, stop_from_keyboard;
};

static void tell(const struct launcher *l, enum message_kind kind, int value)
{
    (void)init_tell(&l->launch->init, kind, value, -1);
}

/* Adds to the error the rule behind it, and what the features know of the cause. */
static int explain_failure(struct launch *l, struct failure failure)
{
    l->outcome.status = failure_status(failure, l->err->code);
    l->failed_step = failure.step;
    if (failure.row && failure.step != STEP_PROC)
        error_prefix(l->err, "%s: ",
                     origin_text(l->pool, &l->plan->layout.mounts.items[failure.row].rule->origin));
    launch_announce(l, RUN_FAILED);
    return -1;
}

/* Signals are only ever read, so none can end the launcher halfway. */
static int open_signalfd(struct launcher *l)
{
    static const int handled[] = {SIGTERM, SIGINT,  SIGHUP,   SIGQUIT, SIGUSR1,
                                  SIGUSR2, SIGTSTP, SIGWINCH, SIGCONT, SIGCHLD};
    sigset_t all, set;
    sigfillset(&all);
    sigemptyset(&set);
    array_each (number, handled)
        sigaddset(&set, *number);
    if (sigprocmask(SIG_SETMASK, &all, NULL) < 0 ||
        (l->signals = signalfd(-1, &set, SFD_CLOEXEC)) < 0)
        return fail(l->launch->err, "cannot wait for signals: %m");
    return 0;
}

/* An init that was spawned early cannot undo its network or mounts, so a wrong one is replaced. */
static int ensure_init(struct launch *l)
{
    if (l->init.pid && init_suits(&l->init, l->plan))
        return 0;
    init_end(&l->init);
    if (init_spawn(l->plan->facts->caller, l->plan->own_network, &l->init) == 0)
        return 0;
    error_set(l->err, "cannot create the namespaces: %m");
    return explain_failure(l, (struct failure){STEP_NAMESPACES});
}

void launch_await(struct launch *l, struct awaited awaited)
{
    awaited.context = l;
    vec_push(l->pool, &l->awaited, awaited);
}

static int start(struct launcher *launcher)
{
    struct launch *l = launcher->launch;
    if (launch_announce(l, RUN_BEGIN) < 0 || ensure_init(l) < 0 || open_signalfd(launcher) < 0)
        return -1;
    report_never_wait();
    fd_raise_limit();
    if (init_send_plan(l->pool, &l->init, l->plan, l->sources, l->err) < 0 ||
        launch_announce(l, RUN_MEANWHILE) < 0)
        return -1;
    launcher->terminal = terminal_open(l->init.pid);
    terminal_lend(&launcher->terminal);
    if (init_tell(&l->init, MESSAGE_START, 0, -1) < 0)
        return fail(l->err, "cannot reach the sandbox's init: %m");
    l->may_have_run = true;
    return 0;
}

/* Until the result is closed, the kernel sends SIGCONT when init ends, as it may on a time-out. */
static int set_alarm(const struct launcher *l)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return -1;
    AUTO_FD int theirs = ends[1];
    if (channel_send(l->launch->init.channel, MESSAGE_ALARM, 0, 0, NULL, theirs) < 0 ||
        fcntl(ends[0], F_SETOWN, getpid()) < 0 || fcntl(ends[0], F_SETSIG, SIGCONT) < 0 ||
        fcntl(ends[0], F_SETFL, O_ASYNC) < 0)
        fd_close(&ends[0]);
    return ends[0];
}

/* Stops the launcher, so that the caller's shell sees the job stop. Both continue together. */
static void suspend(struct launcher *l, int signal)
{
    terminal_reclaim(&l->terminal);
    launch_announce(l->launch, RUN_SUSPEND);
    AUTO_FD int alarm = set_alarm(l);
    bool stopped = alarm >= 0 && job_stop(signal, l->stop_from_keyboard);
    l->stop_asked = l->stop_from_keyboard = false;
    if (!stopped && signal != SIGTSTP)
        tell(l, MESSAGE_SIGNAL_JOB, SIGHUP); /* a continued job would only stop again */
    if (!stopped)
        (void)raise(SIGCONT);
}

static void on_stopped(struct launcher *l, int signal)
{
    bool for_terminal = (signal == SIGTTIN || signal == SIGTTOU) && l->terminal.fd >= 0;
    l->terminal.wanted |= for_terminal;
    if (for_terminal && terminal_lend(&l->terminal))
        tell(l, MESSAGE_SIGNAL_JOB, SIGCONT);
    else if (for_terminal || l->terminal.lent || l->stop_asked)
        suspend(l, for_terminal ? signal : SIGTSTP);
}

static void on_started(struct launch *l)
{
    const struct host_facts *facts = l->plan->facts;
    l->started = true;
    report_step("started %s", l->plan->command.items[0]);
    if (report_status_fd() >= 0)
        l->event = json_pack("{ss ss ss so so si}", "run", l->plan->run, "repo", facts->repo,
                             "agent", facts->agent, "workspace", json_text(facts->workspace.path),
                             "cache", json_text(l->plan->cache), "pid", (int)getpid());
    launch_announce(l, RUN_STARTED);
    report_event("started", l->event);
    l->event = NULL;
}

static void on_exited(struct launcher *l, int status, bool timed_out)
{
    struct outcome *outcome = &l->launch->outcome;
    l->ended = true;
    outcome->signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    outcome->timed_out = timed_out;
    outcome->status = timed_out             ? EXIT_TIMED_OUT
                      : WIFSIGNALED(status) ? EXIT_SIGNALLED + WTERMSIG(status)
                                            : WEXITSTATUS(status);
}

static int take_message(struct launcher *launcher)
{
    struct launch *l = launcher->launch;
    struct channel_message message;
    if (!channel_receive(l->init.channel, &message, &l->message_fd)) {
        if (!l->started)
            return fail(l->err, "the sandbox died while it was being set up");
        on_exited(launcher, SIGKILL, false); /* init was killed, and the command with it */
        init_end(&l->init);
        return 0;
    }
    if ((message.kind == MESSAGE_VIEW || message.kind == MESSAGE_PORT) && l->message_fd < 0)
        return fail(l->err, "too many open files; raise ulimit -n");
    switch (message.kind) {
    case MESSAGE_FAILED:
        l->may_have_run = l->started;
        errno = message.value;
        error_set(l->err, "%s", message.text);
        return explain_failure(l, message.failure);
    case MESSAGE_WARNING:
        report_warning("%s", message.text);
        break;
    case MESSAGE_VIEW:
        l->view[message.value] = fd_take(&l->message_fd);
        break;
    case MESSAGE_STARTED:
        on_started(l);
        break;
    case MESSAGE_KEYBOARD: /* without crewrt, the caller's job would have had it too */
        launcher->stop_from_keyboard |= message.value == SIGTSTP;
        if (message.value != SIGTSTP && launcher->terminal.lent)
            (void)kill(0, message.value);
        break;
    case MESSAGE_STOPPED:
        on_stopped(launcher, message.value);
        break;
    case MESSAGE_SWEPT:
        if (!l->outcome.interrupted)
            report_note("%s still running when the command ended, and %s ended too",
                        message.value == 1
                            ? "1 process was"
                            : pool_printf(l->pool, "%d processes were", message.value),
                        message.value == 1 ? "was" : "were");
        break;
    case MESSAGE_EXITED:
        on_exited(launcher, message.value, message.detail);
        break;
    default:
        l->message = &message;
        launch_announce(l, RUN_MESSAGE);
        l->message = NULL;
    }
    fd_close(&l->message_fd);
    return 0;
}

static void on_message(void *launcher)
{
    struct launcher *l = launcher;
    l->result = take_message(l);
}

static void on_signal(void *launcher)
{
    struct launcher *l = launcher;
    struct signalfd_siginfo info;
    if (read(l->signals, &info, sizeof(info)) != sizeof(info))
        return;
    int signal = l->launch->signal = (int)info.ssi_signo;
    launch_announce(l->launch, RUN_SIGNAL);
    if (signal == SIGCONT || signal == SIGTSTP || signal == SIGWINCH) {
        l->stop_asked |= signal == SIGTSTP;
        if (signal == SIGCONT)
            terminal_lend(&l->terminal);
        tell(l, MESSAGE_SIGNAL_JOB, signal);
    } else if (signal != SIGCHLD && info.ssi_pid != (uint32_t)getpid()) {
        l->launch->outcome.interrupted |= signal != SIGUSR1 && signal != SIGUSR2;
        if (signal == SIGTERM)
            tell(l, MESSAGE_STOP, -1);
        else
            tell(l, info.ssi_code == SI_KERNEL ? MESSAGE_SIGNAL_JOB : MESSAGE_SIGNAL, signal);
    }
}

static int serve(struct launcher *launcher)
{
    struct launch *l = launcher->launch;
    const struct awaited own[] = {{&launcher->signals, NULL, on_signal, launcher},
                                  {&l->init.channel, NULL, on_message, launcher},
                                  {NULL, &launcher->flush_at}};
    array_each (each, own)
        vec_push(l->pool, &l->awaited, *each);
    while (launcher->result == 0 && !launcher->ended) {
        launcher->flush_at = report_flush() ? 0 : now_ms() + REPORT_RETRY_MS;
        if (await_once(&l->awaited) < 0)
            return fail(l->err, "cannot wait for the sandbox: %m");
    }
    return launcher->result;
}

int launch_supervise(struct launch *l)
{
    struct launcher launcher = {l, .signals = -1, .terminal = {-1}};
    long long began = now_ms();
    l->outcome.status = EXIT_REFUSED;
    int result = start(&launcher) < 0 ? -1 : serve(&launcher);
    l->outcome.seconds = (double)(now_ms() - began) / 1000;
    terminal_reclaim(&launcher.terminal);
    if (result < 0)
        init_end(&l->init);
    launch_announce(l, RUN_ENDED);
    init_end(&l->init);
    fd_close(&launcher.signals);
    fd_close(&launcher.terminal.fd);
    return result;
}
