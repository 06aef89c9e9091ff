/* The launcher: starts init, and then waits on it, on signals and on the network. */
#include "run/supervise.h"

#include <errno.h>
#include <poll.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "base/child.h"
#include "base/clock.h"
#include "base/fd.h"
#include "base/report.h"
#include "base/text.h"
#include "learn/learner.h"
#include "run/audit.h"
#include "run/diagnose.h"
#include "run/grant.h"
#include "run/terminal.h"

enum {
    HOUSEKEEPING_DELAY_MS = 200
};

struct launcher {
    struct pool *pool;
    const struct plan *plan;
    const struct run_context *context;
    struct outcome *outcome;
    struct error *err;
    struct init_process init;
    int signals;
    pid_t housekeeping, learner;
    struct terminal terminal;
    struct guard guard;
    struct helper helper;
    struct grants grants;
    long long housekeeping_at; /* or 0 */
    bool released; /* the command may have run, though init has not been heard to say so */
    bool started, ended;
    bool stop_asked, stop_from_keyboard;
};

static void tell(const struct launcher *l, enum message_kind kind, int signal)
{
    (void)channel_send(l->init.channel, kind, signal, 0, NULL, -1);
}

/* Adds the rule behind it, the cause and the fix to the error. */
static int explain_failure(struct launcher *l, struct failure failure)
{
    int code = l->err->code;
    const char *more;
    l->outcome->status = failure_status(failure, code);
    if (failure.row)
        error_prefix(l->err, "%s: ",
                     origin_text(l->pool, &l->plan->layout.mounts.items[failure.row].rule->origin));
    if (failure.step == STEP_EXEC) {
        more = diagnose_command(l->pool, l->plan);
    } else {
        struct kernel_facts facts = kernel_facts_gather(l->pool);
        more = diagnose(l->pool, &facts, failure.step, code);
    }
    return more ? fail(l->err, "%s; %s", pool_strdup(l->pool, l->err->text), more) : -1;
}

/* Signals are only ever read, so none can end the launcher halfway. */
static int take_signals(struct launcher *l)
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
        return fail(l->err, "cannot wait for signals: %m");
    return 0;
}

/* One that was spawned early has a network of its own, and cannot go back to the host's. */
static int take_init(struct launcher *l)
{
    bool own_network = l->plan->network.rules.mode != NETWORK_HOST;
    struct init_process *early = l->context->early;
    if (early) {
        l->init = *early;
        *early = NO_INIT;
    }
    if (l->init.pid && l->init.own_network == own_network)
        return 0;
    init_end(&l->init);
    if (init_spawn(l->plan->facts->caller, own_network, &l->init) == 0)
        return 0;
    error_set(l->err, "cannot create the namespaces: %m");
    return explain_failure(l, (struct failure){STEP_NAMESPACES});
}

/* What the mounts do not depend on is done while init builds them. */
static int work_meanwhile(struct launcher *l)
{
    const struct run_context *context = l->context;
    if ((context->listing && listing_announce(l->pool, l->plan, context->listing, l->err) < 0) ||
        guard_begin(&l->guard, l->err) < 0)
        return -1;
    l->terminal = terminal_open(l->init.pid);
    terminal_lend(&l->terminal);
    if (guard_tie_to_launcher(&l->guard, l->err) < 0)
        return -1;
    l->released = true;
    if (context->copies)
        copies_tidy(context->copies);
    return 0;
}

static int start(struct launcher *l)
{
    AUTO_FD int sockets = -1;
    if (helper_prepare(&l->helper, &sockets, l->err) < 0 || take_init(l) < 0 || take_signals(l) < 0)
        return -1;
    report_never_wait();
    fd_raise_limit();
    if (init_send_plan(&l->init, l->plan, l->context->sources, sockets, l->err) < 0)
        return -1;
    return work_meanwhile(l);
}

/* Until the result is closed, the kernel sends SIGCONT when init ends, as it may on a time-out. */
static int set_alarm(const struct launcher *l)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return -1;
    AUTO_FD int theirs = ends[1];
    if (channel_send(l->init.channel, MESSAGE_KEEPER, KEEPER_ALARM, 0, NULL, theirs) < 0 ||
        fcntl(ends[0], F_SETOWN, getpid()) < 0 || fcntl(ends[0], F_SETSIG, SIGCONT) < 0 ||
        fcntl(ends[0], F_SETFL, O_ASYNC) < 0)
        fd_close(&ends[0]);
    return ends[0];
}

/* The caller's shell is to see the job stop. The sandbox goes on when the launcher does. */
static void suspend(struct launcher *l, int signal)
{
    terminal_reclaim(&l->terminal);
    guard_start(&l->guard);
    AUTO_FD int alarm = set_alarm(l);
    bool stopped = alarm >= 0 && job_stop(signal, l->stop_from_keyboard);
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

static void record_ports(const struct launcher *l)
{
    if (l->context->listing && l->helper.ports.published.count)
        record_add(&l->context->listing->record,
                   json_pack("{so}", "ports", ports_json(&l->helper.ports)));
}

static void on_started(struct launcher *l)
{
    const struct host_facts *facts = l->plan->facts;
    l->started = true;
    if (l->context->housekeeping)
        l->housekeeping_at =
            now_ms() + (l->context->housekeeping_is_overdue ? 0 : HOUSEKEEPING_DELAY_MS);
    report_step("started %s", l->plan->command.items[0]);
    json_t *event =
        report_status_fd() < 0
            ? NULL
            : json_pack("{ss ss ss so so si}", "run", l->plan->run, "repo", facts->repo, "agent",
                        facts->agent, "workspace", json_text(facts->workspace.path), "cache",
                        json_text(l->plan->cache), "pid", (int)getpid());
    if (l->context->listing)
        listing_started(l->context->listing, l->plan, event);
    record_ports(l);
    if (event)
        json_object_set_new(event, "ports", ports_json(&l->helper.ports));
    report_event("started", event);
    guard_schedule(&l->guard);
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
    struct channel_message message;
    int fd;
    if (!channel_receive(l->init.channel, &message, &fd)) {
        if (!l->started)
            return fail(l->err, "the sandbox died while it was being set up");
        on_exited(l, SIGKILL, false); /* init was killed, and the command with it */
        init_end(&l->init);
        return 0;
    }
    switch (message.kind) {
    case MESSAGE_FAILED:
        l->released = false;
        errno = message.value;
        error_set(l->err, "%s", message.text);
        return explain_failure(l, message.failure);
    case MESSAGE_WARNING:
        report_warning("%s", message.text);
        break;
    case MESSAGE_VANISHED:
        vec_push(l->pool, &l->guard.watcher.vanished, pool_strdup(l->pool, message.text));
        break;
    case MESSAGE_LISTENER:
    case MESSAGE_VIEW:
        if (fd < 0)
            return fail(l->err, "too many open files; raise ulimit -n");
        (message.kind == MESSAGE_VIEW ? l->guard.view : l->helper.listeners)[message.value] = fd;
        break;
    case MESSAGE_SIGHTINGS:
        l->learner = learner_start(l->pool, l->plan, l->context->state, fd);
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
    if (signal == SIGCHLD) {
        if (l->housekeeping > 0 && waitpid(l->housekeeping, NULL, WNOHANG) > 0)
            l->housekeeping = 0;
    } else if (signal == SIGCONT || signal == SIGTSTP || signal == SIGWINCH) {
        l->stop_asked |= signal == SIGTSTP;
        if (signal == SIGCONT)
            terminal_lend(&l->terminal);
        tell(l, MESSAGE_SIGNAL_JOB, signal);
    } else if (info.ssi_pid != (uint32_t)getpid()) {
        l->outcome->interrupted |= signal != SIGUSR1 && signal != SIGUSR2;
        tell(l, info.ssi_code == SI_KERNEL ? MESSAGE_SIGNAL_JOB : MESSAGE_SIGNAL, signal);
    }
}

static void on_grant(struct launcher *l, const struct control_request *request)
{
    struct error err;
    json_t *answer = grants_give(&l->grants, &l->helper, &l->guard, request->body, &err);
    record_ports(l);
    if (answer)
        control_reply(request->connection, answer);
    else
        control_refuse(request->connection, err.text);
}

static void on_request(struct launcher *l)
{
    AUTO_REQUEST struct control_request request = NO_REQUEST;
    if (!control_receive(&l->context->listing->control, &request))
        return;
    if (same(request.name, "stop")) {
        l->outcome->interrupted = true;
        json_t *grace = json_object_get(request.body, "grace");
        tell(l, MESSAGE_STOP, grace ? (int)json_integer_value(grace) : -1);
    } else if (same(request.name, "exec")) {
        audit_exec(l->plan, json_field(request.body, "program"));
        control_reply(request.connection, NULL);
        (void)channel_send(l->init.channel, MESSAGE_GUEST, 0, 0, NULL, request.connection);
    } else if (same(request.name, "grant")) {
        on_grant(l, &request);
    } else {
        control_refuse(request.connection, "the run's crewrt is too old for that; start it again");
    }
}

/* It is not made nice: on a busy host it would get nowhere, and be slow to die at the exit. */
static void start_housekeeping(struct launcher *l)
{
    l->housekeeping_at = 0;
    if ((l->housekeeping = child_fork()) != 0)
        return;
    report_setup(VERBOSITY_QUIET, -1);
    if (fd_close_others(NULL, 0) == 0)
        l->context->housekeeping(l->plan);
    _exit(0);
}

static int wait_ms(const struct launcher *l)
{
    long long now = now_ms(), first = report_flush() ? 0 : now + REPORT_RETRY_MS;
    const long long deadlines[] = {l->housekeeping_at, l->guard.start_at};
    array_each (at, deadlines)
        if (*at && (!first || *at < first))
            first = *at;
    return !first ? -1 : first > now ? (int)(first - now) : 0;
}

static int supervise(struct launcher *l)
{
    enum {
        CHANNEL,
        SIGNALS,
        REPORTS,
        WATCHER,
        REQUESTS,
        LISTENERS
    };
    size_t count = LISTENERS + l->plan->network.listeners.count;
    struct pollfd *ready = pool_alloc(l->pool, count * sizeof(*ready));
    while (!l->ended) {
        const int fixed[] = {l->init.channel, l->signals, l->helper.reports, l->guard.socket,
                             l->started && l->context->listing ? l->context->listing->control.ready
                                                               : -1};
        for (size_t i = 0; i < count; i++)
            ready[i] = (struct pollfd){
                i < LISTENERS ? fixed[i] : l->helper.listeners[i - LISTENERS], POLLIN};
        /* Until the command runs, connections wait. */
        int events = poll(ready, l->started ? count : LISTENERS, wait_ms(l));
        if (events < 0 && errno != EINTR)
            return fail(l->err, "cannot wait for the sandbox: %m");
        if (l->guard.start_at && now_ms() >= l->guard.start_at)
            guard_start(&l->guard);
        if (ready[WATCHER].revents)
            guard_read(&l->guard);
        if (l->housekeeping_at && now_ms() >= l->housekeeping_at)
            start_housekeeping(l);
        if (ready[SIGNALS].revents)
            on_signal(l);
        if (ready[REQUESTS].revents)
            on_request(l);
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

int supervise_run(struct pool *pool, const struct plan *plan, const struct run_context *context,
                  struct outcome *outcome, struct error *err)
{
    struct launcher l = {pool,
                         plan,
                         context,
                         outcome,
                         err,
                         .init = NO_INIT,
                         .signals = -1,
                         .terminal = {-1},
                         .guard = guard_new(pool, plan, context->state, context->sources, &l.init),
                         .helper = {pool, plan, context->state, .lender = context->lender}};
    *outcome = (struct outcome){EXIT_REFUSED};
    long long began = now_ms();
    int result = start(&l) < 0 ? -1 : supervise(&l);
    outcome->seconds = (double)(now_ms() - began) / 1000;
    terminal_reclaim(&l.terminal);
    child_end(&l.housekeeping);
    if (result < 0)
        init_end(&l.init);
    guard_end(&l.guard, l.started || l.released);
    if (l.guard.failure) {
        outcome->status = EXIT_REFUSED;
        outcome->signal = 0;
        report_notice("%s", l.guard.failure);
    }
    helper_end(&l.helper, l.started);
    init_end(&l.init);
    const struct rusage *used = &l.init.usage;
    outcome->cpu_seconds = (double)(used->ru_utime.tv_sec + used->ru_stime.tv_sec) +
                           (double)(used->ru_utime.tv_usec + used->ru_stime.tv_usec) / 1e6;
    outcome->max_rss = (uint64_t)used->ru_maxrss * 1024;
    outcome->refusals = l.helper.refusals;
    learner_finish(plan, &l.learner);
    fd_close(&l.signals);
    fd_close(&l.terminal.fd);
    return result;
}
