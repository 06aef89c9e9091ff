/* Starts the helper when it is first needed, and listens to it. */
#include "net/helper.h"

#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/child.h"
#include "base/fd.h"
#include "base/report.h"
#include "base/text.h"
#include "net/values.h"
#include "policy/lock.h"
#include "records/logs.h"
#include "records/registration.h"

enum {
    REFUSED_LIMIT = 100, /* so that the events fit in a pipe that nobody reads yet */
    NAMED_IN_SUMMARY = 3,
    PATIENCE_MS = 10000,
};

/* Opens the listeners on the host. */
static int prepare(struct launch *l)
{
    struct helper *helper = helper_of(l);
    struct error *err = l->err;
    helper->launch = l;
    const struct network *network = network_of(helper->launch->plan);
    int pair[] = {-1, -1};
    helper->ports =
        (struct ports){helper->launch->pool, &helper->launch->plan->facts->policy, -1, -1};
    helper->listeners = pool_alloc(helper->launch->pool, network->listeners.count * sizeof(int));
    memset(helper->listeners, -1, network->listeners.count * sizeof(int));
    if (network->listeners.count && !network->helper)
        return fail(err, "the network helper " HELPER_DIR "/" HELPER " is missing; install it, or "
                         "use --network none");
    vec_each (listener, &network->listeners) {
        int *fd = &helper->listeners[listener - network->listeners.items];
        struct listener opened = *listener;
        if (!listener->inside && (*fd = ports_listen(&helper->ports, &opened, err)) < 0)
            return -1;
        ports_note(&helper->ports, &opened);
        if (!listener->port)
            report_note("port %u is published at 127.0.0.1:%u", opened.leads_to, opened.port);
    }
    if (network_is_proxied(network) &&
        socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
        return fail(err, "cannot make a socket: %m");
    helper->sockets = pair[0];
    l->init_sockets = pair[1];
    return 0;
}

static json_t *entries_json(struct pool *pool, const hosts *entries)
{
    strings texts = {0};
    vec_each (entry, entries)
        vec_push(pool, &texts, host_format(pool, entry));
    return json_texts(&texts);
}

static json_t *configuration(const struct helper *helper, int log, int reports)
{
    const struct network *net = network_of(helper->launch->plan);
    json_t *listeners = allocated(json_array());
    vec_each (listener, &net->listeners) {
        json_t *item =
            allocated(json_pack("{si si si}", "kind", (int)listener->kind, "fd",
                                helper->listeners[listener - net->listeners.items], "port",
                                listener->leads_to ? listener->leads_to : listener->port));
        if (listener->credential)
            json_object_set_new(item, "credential", json_text(listener->credential));
        json_array_append_new(listeners, item);
    }
    return allocated(json_pack(
        "{si so so s{so so so} si si si so so}", "mode", (int)net->rules.mode, "allow",
        entries_json(helper->launch->pool, &net->rules.allow), "deny",
        entries_json(helper->launch->pool, &net->rules.deny), "upstream", "http",
        json_text(net->upstream_http), "https", json_text(net->upstream_https), "no_proxy",
        json_text(net->no_proxy), "log", log, "reports", reports, "sockets", helper->sockets,
        "listeners", listeners, "lending", helper->lending.describe(helper->launch)));
}

static json_t *lock_on_entry(const struct helper *helper, const char *entry)
{
    const struct setting *lock =
        policy_forbids(&helper->launch->plan->facts->policy, KEY_NET_ALLOW, entry);
    return json_text(lock ? origin_text(helper->launch->pool, &lock->origin) : NULL);
}

/* What the helper needs for audits, advice and grants. */
static json_t *with_additions(const struct helper *helper, json_t *configuration, int additions)
{
    const struct plan *plan = helper->launch->plan;
    json_object_update_new(configuration,
                           json_pack("{si sb ss so so}", "additions", additions, "audit",
                                     network_of(plan)->rules.audit, "run", plan->run, "locked",
                                     lock_on_entry(helper, NULL), "loopback_locked",
                                     lock_on_entry(helper, "127.0.0.1:1")));
    return configuration;
}

static _Noreturn void become_helper(const struct helper *helper, int input, int log, int reports,
                                    int additions)
{
    const struct network *net = network_of(helper->launch->plan);
    VEC(int) kept = {0};
    vec_push(helper->launch->pool, &kept, log);
    vec_push(helper->launch->pool, &kept, reports);
    vec_push(helper->launch->pool, &kept, additions);
    if (helper->sockets >= 0)
        vec_push(helper->launch->pool, &kept, helper->sockets);
    if (helper->lending.identity >= 0)
        vec_push(helper->launch->pool, &kept, helper->lending.identity);
    if (helper->lending.renewals >= 0)
        vec_push(helper->launch->pool, &kept, helper->lending.renewals);
    for (size_t i = 0; i < net->listeners.count; i++)
        vec_push(helper->launch->pool, &kept, helper->listeners[i]);
    vec_each (fd, &kept)
        (void)fcntl(*fd, F_SETFD, 0);
    sigset_t none;
    sigemptyset(&none);
    int null = open("/dev/null", O_WRONLY | O_CLOEXEC);
    char *const *environment = (char *const *)net->helper_environment.items;
    if (dup2(input, STDIN_FILENO) >= 0 && dup2(null, STDOUT_FILENO) >= 0 &&
        dup2(null, STDERR_FILENO) >= 0 && fd_close_others(kept.items, kept.count) == 0 &&
        sigprocmask(SIG_SETMASK, &none, NULL) == 0)
        execve(net->helper, (char *const[]){HELPER, NULL},
               environment ? environment : (char *const[]){NULL});
    _exit(EXIT_REFUSED);
}

static int spawn(struct helper *helper, struct error *err)
{
    const struct host_facts *facts = helper->launch->plan->facts;
    const struct log_name name = {facts->repo, facts->agent, helper->launch->plan->run};
    AUTO_FD int log = log_create(helper->launch->pool, &helper->launch->state, &name, err);
    AUTO_FD int input = memfd_create(HELPER, MFD_CLOEXEC);
    int pair[2];
    if (log < 0)
        return -1;
    if (input < 0 || socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
        return fail(err, "%m");
    AUTO_FD int ours = pair[0], theirs = pair[1];
    AUTO_FD int additions =
        ports_connect(&helper->ports, network_of(helper->launch->plan), helper->listeners);
    if (additions < 0 ||
        json_write(input, with_additions(helper, configuration(helper, log, theirs), additions),
                   JSON_COMPACT) < 0 ||
        lseek(input, 0, SEEK_SET) < 0 || (helper->pid = child_fork()) < 0)
        return fail(err, "%m");
    if (helper->pid == 0)
        become_helper(helper, input, log, theirs, additions);
    helper->reports = fd_take(&ours);
    return 0;
}

static void close_listeners(struct helper *helper)
{
    for (size_t i = 0; i < network_of(helper->launch->plan)->listeners.count; i++)
        fd_close(&helper->listeners[i]);
    fd_close(&helper->sockets);
}

/* If it cannot start, the network closes, with a warning. */
static void start(struct launch *l)
{
    struct helper *helper = helper_of(l);
    struct error err;
    report_step("starting the network helper");
    if (spawn(helper, &err) < 0)
        report_warning("the network is closed, because its helper cannot start: %s", err.text);
    close_listeners(helper);
}

int helper_require(struct helper *helper, struct error *err)
{
    if (helper->sockets >= 0) /* which it has not taken yet */
        start(helper->launch);
    if (helper->reports < 0)
        return fail(err, "the run's network helper has died; start the command again");
    return 0;
}

static void note_refusal(struct helper *helper, const struct helper_report *report)
{
    AUTO_POOL struct pool scratch = {0};
    const char *target =
        host_format(&scratch, &(struct host){HOST_NAME, report->host, .port = report->port});
    helper->launch->outcome.refusals++;
    if (helper->refused.count == REFUSED_LIMIT || strings_contain(&helper->refused, target))
        return;
    vec_push(helper->launch->pool, &helper->refused, pool_strdup(helper->launch->pool, target));
    report_event("denied", json_pack("{so si so}", "host", json_text(report->host), "port",
                                     report->port, "reason", json_text(report->text)));
}

static bool read_report(struct helper *helper)
{
    struct helper_report report = {0};
    if (fd_receive(helper->reports, &report, sizeof(report), NULL, 0) <= 0)
        return false;
    report.host[sizeof(report.host) - 1] = report.text[sizeof(report.text) - 1] = '\0';
    if (report.event == HELPER_DENIED)
        note_refusal(helper, &report);
    else if (report.event == HELPER_WANTS_NAMES)
        ports_open_names(&helper->ports, network_of(helper->launch->plan));
    else if (report.event == HELPER_WARNING)
        report_warning("%s", report.text);
    else
        helper->lending.note(helper->launch, &report);
    return true;
}

/* A helper that is already exiting keeps its own status. */
static void reap(struct helper *helper)
{
    int status = 0;
    fd_close(&helper->reports);
    ports_close(&helper->ports);
    if (helper->pid <= 0)
        return;
    (void)kill(helper->pid, SIGKILL);
    (void)waitpid(helper->pid, &status, 0);
    helper->pid = 0;
    if (status)
        report_warning("the network helper died (%s %d), which closed the network for the rest of "
                       "this run; start the command again",
                       WIFSIGNALED(status) ? "signal" : "status",
                       WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status));
}

static void on_report(struct launch *l)
{
    struct helper *helper = helper_of(l);
    if (!read_report(helper))
        reap(helper);
}

/* What the command sent just before it ended is still to be passed on and logged. */
static bool connection_waits(const struct helper *helper)
{
    for (size_t i = 0; i < network_of(helper->launch->plan)->listeners.count; i++)
        if (helper->listeners[i] >= 0 &&
            poll(&(struct pollfd){helper->listeners[i], POLLIN}, 1, 0) > 0)
            return true;
    return false;
}

/* Lets it finish, and sums up what it refused. */
static int finish(struct launch *l)
{
    struct helper *helper = helper_of(l);
    if (!helper->listeners)
        return 0;
    if (l->started && connection_waits(helper))
        start(helper->launch);
    close_listeners(helper);
    if (helper->reports >= 0 && shutdown(helper->reports, SHUT_WR) == 0)
        while (poll(&(struct pollfd){helper->reports, POLLIN}, 1, PATIENCE_MS) > 0 &&
               read_report(helper))
            continue;
    reap(helper);
    if (!helper->launch->outcome.refusals)
        return 0;
    strings named = helper->refused;
    named.count = named.count < NAMED_IN_SUMMARY ? named.count : NAMED_IN_SUMMARY;
    const char *advice =
        policy_advice(helper->launch->pool, &helper->launch->plan->facts->policy, KEY_NET_ALLOW,
                      NULL, "while a run lasts, crewrt grant RUN --allow-host HOST admits one");
    report_note("the network refused %zu request%s, to %s%s; see crewrt log %s --suggest; %s",
                helper->launch->outcome.refusals, helper->launch->outcome.refusals == 1 ? "" : "s",
                text_join(helper->launch->pool, &named, ", "),
                helper->refused.count > named.count ? " and others" : "", helper->launch->plan->run,
                advice);
    return 0;
}

/* The plan's ports are the listeners that lie inside, in their order. */
static int take_port(struct launch *l)
{
    const struct network *network = network_of(l->plan);
    int number = 0;
    vec_each (listener, &network->listeners)
        if (l->message->kind == MESSAGE_PORT && listener->inside && number++ == l->message->value)
            helper_of(l)->listeners[listener - network->listeners.items] = fd_take(&l->message_fd);
    return 0;
}

void helper_record_ports(const struct helper *helper)
{
    if (helper->ports.published.count)
        record_add(&registration_of(helper->launch)->record,
                   json_pack("{so}", "ports", ports_json(&helper->ports)));
}

/* Until the command runs, connections wait. */
static int await_connections(struct launch *l)
{
    struct helper *helper = helper_of(l);
    launch_await(l, (struct awaited){&helper->reports, .handle = on_report});
    for (size_t i = 0; i < network_of(l->plan)->listeners.count; i++)
        launch_await(l, (struct awaited){&helper->listeners[i], .handle = start});
    helper_record_ports(helper);
    if (l->event)
        json_object_set_new(l->event, "ports", ports_json(&helper->ports));
    return 0;
}

const struct feature net_feature = {
    .parse = net_parse,
    .refine = net_expand_lists,
    .plan_part = PART(struct network, .helper = NULL),
    .plan = {[PLAN_WANT] = plan_network,
             [PLAN_VARIABLES] = plan_proxy_variables,
             [PLAN_DECIDE] = decide_ports},
    .run_part = PART(struct helper, -1, -1),
    .run = {[RUN_BEGIN] = prepare,
            [RUN_STARTED] = await_connections,
            [RUN_MESSAGE] = take_port,
            [RUN_ENDED] = finish},
};
