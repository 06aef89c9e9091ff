/* The launcher: starts init, and then waits on it, on signals and on the network. */
#include "sandbox/sandbox.h"

#include <errno.h>
#include <poll.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/report.h"
#include "sandbox/child.h"
#include "sandbox/diagnose.h"
#include "sandbox/filter.h"
#include "sandbox/guard.h"
#include "sandbox/helper.h"
#include "sandbox/init.h"
#include "sandbox/terminal.h"
#include "state/quarantine.h"

enum {
    CHORE_DELAY_MS = 200
};

struct launcher {
    struct pool *pool;
    const struct plan *plan;
    const struct sandbox_context *context;
    struct outcome *outcome;
    struct error *err;
    int channel, signals;
    pid_t init, chore;
    struct terminal terminal;
    struct guard guard;
    struct helper helper;
    long long chore_at; /* or 0 */
    bool started, ended;
    bool stop_asked, stop_from_keyboard;
};

static long long now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000LL + now.tv_nsec / 1000000;
}

static void tell(const struct launcher *l, enum message_kind kind, int signal)
{
    (void)channel_send(l->channel, kind, signal, 0, NULL, -1);
}

/* Adds the cause and the fix to the error. */
static int explain_failure(struct launcher *l, enum step step)
{
    int code = l->err->code;
    const char *more;
    if (step == STEP_EXEC) {
        l->outcome->status = code == ENOENT ? EXIT_NOT_FOUND : EXIT_NOT_RUNNABLE;
        more = diagnose_command(l->pool, l->plan);
    } else {
        struct host_facts facts = host_facts_gather(l->pool);
        more = diagnose(l->pool, &facts, step, code);
    }
    return more ? fail(l->err, "%s; %s", pool_strdup(l->pool, l->err->text), more) : -1;
}

/* Signals are only ever read, so none can end the launcher halfway. */
static int take_signals(struct launcher *l, sigset_t *callers)
{
    static const int handled[] = {SIGTERM, SIGINT,  SIGHUP,   SIGQUIT, SIGUSR1,
                                  SIGUSR2, SIGTSTP, SIGWINCH, SIGCONT, SIGIO};
    sigset_t set;
    sigfillset(&set);
    if (signal(SIGCHLD, SIG_DFL) == SIG_ERR || sigprocmask(SIG_SETMASK, &set, callers) < 0)
        return -1;
    sigemptyset(&set);
    array_each (number, handled)
        sigaddset(&set, *number);
    return l->signals = signalfd(-1, &set, SFD_CLOEXEC);
}

static bool has_hung_up(int channel)
{
    return poll(&(struct pollfd){channel, 0}, 1, 0) > 0;
}

static int start(struct launcher *l)
{
    struct init_start start = {l->plan, .sockets = -1};
    int pair[2];
    if (helper_prepare(&l->helper, &start.sockets, l->err) < 0)
        return -1;
    AUTO_FD int sockets = start.sockets;
    if (take_signals(l, &start.mask) < 0 ||
        socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
        return fail(l->err, "cannot prepare the launcher: %m");
    l->channel = pair[0];
    AUTO_FD int channel = start.channel = pair[1];
    if ((l->init = init_spawn(&start)) < 0) {
        error_set(l->err, "cannot create the namespaces: %m");
        return explain_failure(l, STEP_NAMESPACES);
    }
    if (setpgid(l->init, l->init) < 0)
        return fail(l->err, "cannot make a process group: %m");
    fd_raise_limit();
    l->terminal = terminal_open(l->init);
    terminal_lend(&l->terminal);
    /* If init has failed already, its own message says why. */
    fd_close(&channel);
    return filter_write(l->plan, l->channel, l->err) == 0 || has_hung_up(l->channel) ? 0 : -1;
}

/* The caller's shell is to see the job stop. The sandbox goes on when the launcher does. */
static void suspend(struct launcher *l, int signal)
{
    terminal_reclaim(&l->terminal);
    pid_t stand_in = guard_stand_in(&l->guard, l->channel);
    bool stopped = stand_in > 0 && job_stop(signal, l->stop_from_keyboard);
    child_end(&stand_in);
    l->stop_asked = l->stop_from_keyboard = false;
    if (!stopped && signal != SIGTSTP)
        tell(l, MESSAGE_SIGNAL_JOB, SIGHUP); /* it would only stop again */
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

static void on_started(struct launcher *l)
{
    const struct site *site = l->plan->site;
    l->started = true;
    if (l->context->chore)
        l->chore_at = now_ms() + (l->context->chore_is_late ? 0 : CHORE_DELAY_MS);
    report_step("started %s", l->plan->command.items[0]);
    if (report_status_fd() >= 0)
        report_event("started",
                     json_pack("{ss ss ss so so si}", "run", l->plan->run, "repo", site->repo,
                               "agent", site->agent, "workspace", json_text(site->workspace.path),
                               "cache", json_text(l->plan->cache), "pid", (int)getpid()));
    guard_look(&l->guard);
}

static void on_exited(struct launcher *l, int status, bool timed_out)
{
    l->ended = true;
    l->outcome->signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    l->outcome->timed_out = timed_out;
    l->outcome->status = timed_out             ? EXIT_TIMED_OUT
                         : WIFSIGNALED(status) ? EXIT_SIGNALLED + WTERMSIG(status)
                                               : WEXITSTATUS(status);
}

static int on_message(struct launcher *l)
{
    struct message message;
    int fd;
    if (!channel_receive(l->channel, &message, &fd)) {
        if (!l->started)
            return fail(l->err, "the sandbox died while it was being set up");
        on_exited(l, SIGKILL, false); /* init was killed, and the command with it */
        child_end(&l->init);
        return 0;
    }
    switch (message.kind) {
    case MESSAGE_FAILED:
        errno = message.detail;
        error_set(l->err, "%s", message.text);
        return explain_failure(l, (enum step)message.value);
    case MESSAGE_WARNING:
        report_warning("%s", message.text);
        break;
    case MESSAGE_LISTENER:
    case MESSAGE_VIEW:
        if (fd < 0)
            return fail(l->err, "too many open files; raise ulimit -n");
        (message.kind == MESSAGE_VIEW ? l->guard.view : l->helper.listeners)[message.value] = fd;
        break;
    case MESSAGE_STARTED:
        on_started(l);
        break;
    case MESSAGE_KEYBOARD: /* without crewrt, the caller's job would have had it too */
        l->stop_from_keyboard |= message.value == SIGTSTP;
        if (message.value != SIGTSTP && l->terminal.lent)
            (void)kill(0, message.value);
        break;
    case MESSAGE_STOPPED:
        on_stopped(l, message.value);
        break;
    default:
        on_exited(l, message.value, message.detail);
    }
    return 0;
}

static void on_signal(struct launcher *l)
{
    struct signalfd_siginfo info;
    if (read(l->signals, &info, sizeof(info)) != sizeof(info))
        return;
    int signal = (int)info.ssi_signo;
    if (signal == SIGIO) {
        guard_look(&l->guard);
    } else if (signal == SIGCONT || signal == SIGTSTP || signal == SIGWINCH) {
        l->stop_asked |= signal == SIGTSTP;
        if (signal == SIGCONT)
            terminal_lend(&l->terminal);
        tell(l, MESSAGE_SIGNAL_JOB, signal);
    } else if (info.ssi_pid != (uint32_t)getpid()) {
        tell(l, info.ssi_code == SI_KERNEL ? MESSAGE_SIGNAL_JOB : MESSAGE_SIGNAL, signal);
    }
}

/* It is not made nice: on a busy host it would get nowhere, and be slow to die at the exit. */
static void start_chore(struct launcher *l)
{
    l->chore_at = 0;
    if ((l->chore = child_fork()) != 0)
        return;
    report_setup(VERBOSITY_QUIET, -1);
    if (fd_close_others(NULL, 0) == 0)
        l->context->chore(l->plan);
    _exit(0);
}

static int wait_ms(const struct launcher *l)
{
    if (!l->chore_at)
        return l->started && guard_is_needed(&l->guard) ? GUARD_INTERVAL_MS : -1;
    long long left = l->chore_at - now_ms();
    return left > 0 ? (int)left : 0;
}

static int supervise(struct launcher *l)
{
    enum {
        CHANNEL,
        SIGNALS,
        REPORTS,
        LISTENERS
    };
    size_t count = LISTENERS + l->plan->network.listeners.count;
    struct pollfd *ready = pool_alloc(l->pool, count * sizeof(*ready));
    while (!l->ended) {
        const int fixed[] = {l->channel, l->signals, l->helper.reports};
        for (size_t i = 0; i < count; i++)
            ready[i] = (struct pollfd){
                i < LISTENERS ? fixed[i] : l->helper.listeners[i - LISTENERS], POLLIN};
        /* Until the command runs, signals and connections wait. */
        int events = poll(ready, l->started ? count : 1, wait_ms(l));
        if (events < 0 && errno != EINTR)
            return fail(l->err, "cannot wait for the sandbox: %m");
        if (events == 0 && l->started)
            guard_look(&l->guard);
        if (l->chore_at && now_ms() >= l->chore_at)
            start_chore(l);
        if (ready[SIGNALS].revents)
            on_signal(l);
        if (ready[REPORTS].revents)
            helper_read(&l->helper);
        for (size_t i = LISTENERS; i < count; i++)
            if (ready[i].revents && l->helper.listeners[i - LISTENERS] >= 0)
                helper_start(&l->helper);
        if (ready[CHANNEL].revents && on_message(l) < 0)
            return -1;
    }
    return 0;
}

int sandbox_run(struct pool *pool, const struct plan *plan, const struct sandbox_context *context,
                struct outcome *outcome, struct error *err)
{
    struct launcher l = {pool,
                         plan,
                         context,
                         outcome,
                         err,
                         .channel = -1,
                         .signals = -1,
                         .terminal = {-1},
                         .guard = {plan, context->state, {-1, -1, -1}},
                         .helper = {pool, plan, context->state}};
    *outcome = (struct outcome){EXIT_REFUSED};
    AUTO_FD int list = -1;
    if (plan->layout.absent.count &&
        (list = guard_list_write(pool, context->state, plan->run, &plan->layout.absent, err)) < 0)
        return -1;
    int result = start(&l) < 0 ? -1 : supervise(&l);
    terminal_reclaim(&l.terminal);
    child_end(&l.chore);
    guard_end(&l.guard);
    if (result < 0)
        child_end(&l.init);
    if (list >= 0)
        guard_list_finish(context->state, plan->run, &plan->layout.absent);
    helper_end(&l.helper, l.started);
    child_end(&l.init);
    fd_close(&l.channel);
    fd_close(&l.signals);
    fd_close(&l.terminal.fd);
    return result;
}
