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
#include "net/logs.h"
#include "policy/lock.h"

enum {
    REFUSED_LIMIT = 100, /* so that the events fit in a pipe that nobody reads yet */
    NAMED_IN_SUMMARY = 3,
    PATIENCE_MS = 10000,
};

int helper_prepare(struct helper *helper, int *init_sockets, struct error *err)
{
    const struct network *network = &helper->plan->network;
    int pair[] = {-1, -1};
    helper->sockets = helper->reports = -1;
    helper->ports = (struct ports){helper->pool, &helper->plan->facts->policy, -1, -1};
    helper->listeners = pool_alloc(helper->pool, network->listeners.count * sizeof(int));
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
    *init_sockets = pair[1];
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
    const struct network *net = &helper->plan->network;
    json_t *listeners = allocated(json_array());
    vec_each (listener, &net->listeners) {
        const struct credential *c = listener->credential;
        json_t *item =
            allocated(json_pack("{si si si}", "kind", (int)listener->kind, "fd",
                                helper->listeners[listener - net->listeners.items], "port",
                                listener->leads_to ? listener->leads_to : listener->port));
        if (c)
            json_object_set_new(item, "credential", json_text(c->name));
        json_array_append_new(listeners, item);
    }
    return allocated(json_pack(
        "{si so so s{so so so} si si si so so}", "mode", (int)net->rules.mode, "allow",
        entries_json(helper->pool, &net->rules.allow), "deny",
        entries_json(helper->pool, &net->rules.deny), "upstream", "http",
        json_text(net->upstream_http), "https", json_text(net->upstream_https), "no_proxy",
        json_text(net->no_proxy), "log", log, "reports", reports, "sockets", helper->sockets,
        "listeners", listeners, "lending", lender_describe(helper->lender)));
}

static json_t *lock_on_entry(const struct helper *helper, const char *entry)
{
    const struct setting *lock = policy_forbids(&helper->plan->facts->policy, KEY_NET_ALLOW, entry);
    return json_text(lock ? origin_text(helper->pool, &lock->origin) : NULL);
}

/* What the helper needs for audits, advice and grants. */
static json_t *with_additions(const struct helper *helper, json_t *configuration, int additions)
{
    const struct plan *plan = helper->plan;
    json_object_update_new(configuration,
                           json_pack("{si sb ss so so}", "additions", additions, "audit",
                                     plan->network.rules.audit, "run", plan->run, "locked",
                                     lock_on_entry(helper, NULL), "loopback_locked",
                                     lock_on_entry(helper, "127.0.0.1:1")));
    return configuration;
}

static _Noreturn void become_helper(const struct helper *helper, int input, int log, int reports,
                                    int additions)
{
    const struct network *net = &helper->plan->network;
    VEC(int) kept = {0};
    vec_push(helper->pool, &kept, log);
    vec_push(helper->pool, &kept, reports);
    vec_push(helper->pool, &kept, additions);
    if (helper->sockets >= 0)
        vec_push(helper->pool, &kept, helper->sockets);
    if (helper->lender->identity >= 0)
        vec_push(helper->pool, &kept, helper->lender->identity);
    if (helper->lender->renewals >= 0)
        vec_push(helper->pool, &kept, helper->lender->renewals);
    for (size_t i = 0; i < net->listeners.count; i++)
        vec_push(helper->pool, &kept, helper->listeners[i]);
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

static int launch(struct helper *helper, struct error *err)
{
    const struct host_facts *facts = helper->plan->facts;
    const struct log_name name = {facts->repo, facts->agent, helper->plan->run};
    AUTO_FD int log = log_create(helper->pool, helper->state, &name, err);
    AUTO_FD int input = memfd_create(HELPER, MFD_CLOEXEC);
    int pair[2];
    if (log < 0)
        return -1;
    if (input < 0 || socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
        return fail(err, "%m");
    AUTO_FD int ours = pair[0], theirs = pair[1];
    AUTO_FD int additions =
        ports_connect(&helper->ports, &helper->plan->network, helper->listeners);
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
    for (size_t i = 0; i < helper->plan->network.listeners.count; i++)
        fd_close(&helper->listeners[i]);
    fd_close(&helper->sockets);
}

void helper_start(struct helper *helper)
{
    struct error err;
    report_step("starting the network helper");
    if (launch(helper, &err) < 0)
        report_warning("the network is closed, because its helper cannot start: %s", err.text);
    close_listeners(helper);
}

int helper_require(struct helper *helper, struct error *err)
{
    if (helper->sockets >= 0) /* which it has not taken yet */
        helper_start(helper);
    if (helper->reports < 0)
        return fail(err, "the run's network helper has died; start the command again");
    return 0;
}

static void note_refusal(struct helper *helper, const struct helper_report *report)
{
    AUTO_POOL struct pool scratch = {0};
    const char *target =
        host_format(&scratch, &(struct host){HOST_NAME, report->host, .port = report->port});
    helper->refusals++;
    if (helper->refused.count == REFUSED_LIMIT || strings_contain(&helper->refused, target))
        return;
    vec_push(helper->pool, &helper->refused, pool_strdup(helper->pool, target));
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
        ports_open_names(&helper->ports, &helper->plan->network);
    else if (report.event == HELPER_WARNING)
        report_warning("%s", report.text);
    else
        lender_note(helper->lender, &report);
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

void helper_read(struct helper *helper)
{
    if (!read_report(helper))
        reap(helper);
}

/* What the command sent just before it ended is still to be passed on and logged. */
static bool connection_waits(const struct helper *helper)
{
    for (size_t i = 0; i < helper->plan->network.listeners.count; i++)
        if (helper->listeners[i] >= 0 &&
            poll(&(struct pollfd){helper->listeners[i], POLLIN}, 1, 0) > 0)
            return true;
    return false;
}

void helper_end(struct helper *helper, bool command_ran)
{
    if (command_ran && connection_waits(helper))
        helper_start(helper);
    close_listeners(helper);
    if (helper->reports >= 0 && shutdown(helper->reports, SHUT_WR) == 0)
        while (poll(&(struct pollfd){helper->reports, POLLIN}, 1, PATIENCE_MS) > 0 &&
               read_report(helper))
            continue;
    reap(helper);
    if (!helper->refusals)
        return;
    strings named = helper->refused;
    named.count = named.count < NAMED_IN_SUMMARY ? named.count : NAMED_IN_SUMMARY;
    const char *advice =
        policy_advice(helper->pool, &helper->plan->facts->policy, KEY_NET_ALLOW, NULL,
                      "while a run lasts, crewrt grant RUN --allow-host HOST admits one");
    report_note(
        "the network refused %zu request%s, to %s%s; see crewrt log %s --suggest; %s",
        helper->refusals, helper->refusals == 1 ? "" : "s", text_join(helper->pool, &named, ", "),
        helper->refused.count > named.count ? " and others" : "", helper->plan->run, advice);
}
