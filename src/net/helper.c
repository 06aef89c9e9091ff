/* Starts the helper when it is first needed, and listens to it. */
#include "net/helper.h"

#include <errno.h>
#include <linux/sockios.h>
#include <poll.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/child.h"
#include "base/fd.h"
#include "base/report.h"
#include "base/text.h"
#include "net/inside.h"
#include "net/values.h"
#include "policy/lock.h"
#include "records/registration.h"

enum {
    REFUSED_LIMIT = 100, /* so that the events fit in a pipe that nobody reads yet */
    NAMED_IN_SUMMARY = 3,
    PATIENCE_MS = 10000,
    EXIT_MS = 1000,
    SEND_SECONDS = 5,
    RESPONSE_SECONDS = 45,
    RESPONSE_LIMIT = 1 << 20,
};

/* Opens the listeners on the host. */
static int open_host_listeners(struct launch *l)
{
    struct helper *helper = helper_of(l);
    struct error *err = l->err;
    helper->launch = l;
    const struct network *network = network_of(l->plan);
    helper->listeners = pool_alloc(l->pool, network->listeners.count * sizeof(int));
    memset(helper->listeners, -1, network->listeners.count * sizeof(int));
    if (network->listeners.count && !network->helper)
        return fail(err, "the network helper " HELPER_DIR "/" HELPER " is missing; install it, or "
                         "use --network none");
    vec_each (listener, &network->listeners) {
        int *fd = &helper->listeners[listener - network->listeners.items];
        struct listener opened = *listener;
        if (!listener->inside && (*fd = ports_listen(helper, &opened, err)) < 0)
            return -1;
        ports_note(helper, &opened);
        if (!listener->port)
            report_note("port %u is published at 127.0.0.1:%u", opened.leads_to, opened.port);
    }
    return 0;
}

/* Only init can make the sockets by which the helper reaches a published port. */
static int connect_init(struct launch *l)
{
    int pair[2];
    if (!network_is_proxied(network_of(l->plan)))
        return 0;
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
        return fail(l->err, "cannot make a socket: %m");
    AUTO_FD int theirs = pair[1];
    helper_of(l)->sockets = pair[0];
    if (init_tell(&l->init, MESSAGE_SOCKETS, 0, theirs) < 0)
        return fail(l->err, "cannot reach the sandbox's init: %m");
    return 0;
}

static json_t *entries_json(struct pool *pool, const hosts *entries)
{
    strings texts = {0};
    vec_each (entry, entries)
        vec_push(pool, &texts, host_format(pool, entry));
    return json_texts(&texts);
}

static json_t *lock_on_entry(const struct launch *l, const char *entry)
{
    const struct setting *lock = policy_forbids(&l->plan->facts->policy, KEY_NET_ALLOW, entry);
    return json_text(lock ? origin_text(l->pool, &lock->origin) : NULL);
}

static json_t *configuration(const struct launch *l)
{
    const struct host_rules *rules = &network_of(l->plan)->rules;
    return json_pack("{si so so sb ss so so so}", "mode", (int)rules->mode, "allow",
                     entries_json(l->pool, &rules->allow), "deny",
                     entries_json(l->pool, &rules->deny), "audit", rules->audit, "run",
                     l->plan->run, "locked", lock_on_entry(l, NULL), "loopback_locked",
                     lock_on_entry(l, "127.0.0.1:1"), "lending", helper_of(l)->lending.describe(l));
}

/* Returns our end of the helper's socket. It releases the configuration. */
static int spawn_helper(struct pool *pool, const struct network *net, json_t *config, pid_t *pid,
                        struct error *err)
{
    json_object_set_new(config, "upstream",
                        json_pack("{so so so}", "http", json_text(net->upstream_http), "https",
                                  json_text(net->upstream_https), "no_proxy",
                                  json_text(net->no_proxy)));
    const char *text = json_line(pool, allocated(config), JSON_COMPACT);
    AUTO_FD int input = memory_file(text, strlen(text));
    int pair[2];
    if (input < 0 || socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
        return fail(err, "%m");
    AUTO_FD int ours = pair[0], theirs = pair[1];
    (void)setsockopt(ours, SOL_SOCKET, SO_SNDTIMEO, &(struct timeval){SEND_SECONDS},
                     sizeof(struct timeval));
    *pid = child_start(&(struct program){net->helper, WORDS(HELPER), net->helper_environment.items,
                                         .in = input, .out = theirs});
    return *pid < 0 ? fail(err, "%m") : fd_take(&ours);
}

const char *helper_request(struct pool *pool, const struct network *network, const char *request,
                           struct error *err)
{
    __attribute__((cleanup(child_end))) pid_t pid = 0;
    AUTO_FD int channel =
        spawn_helper(pool, network, json_pack("{si}", "mode", NETWORK_HOST), &pid, err);
    int pair[] = {-1, -1};
    buffer response;
    if (channel < 0)
        return NULL;
    (void)socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair);
    AUTO_FD int ours = pair[0], theirs = pair[1];
    if (fcntl(theirs, F_SETFL, O_NONBLOCK) == 0 &&
        channel_add(channel, ADD_CLIENT, NULL, theirs, err) == 0) {
        fd_close(&theirs);
        (void)setsockopt(ours, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){RESPONSE_SECONDS},
                         sizeof(struct timeval));
        if (fd_write_all(ours, request, strlen(request)) == 0 &&
            fd_read_all(pool, ours, RESPONSE_LIMIT, &response) == 0)
            return buffer_text(&response);
    }
    error_set(err, "no whole answer came: %s", strerror(errno == EAGAIN ? ETIMEDOUT : errno));
    return NULL;
}

static int start_for_run(struct launch *l, struct error *err)
{
    struct helper *helper = helper_of(l);
    const struct network *net = network_of(l->plan);
    AUTO_FD int log = log_create(l->pool, &registration_of(l)->record, err);
    if (log < 0 ||
        (helper->channel = spawn_helper(l->pool, net, configuration(l), &helper->pid, err)) < 0 ||
        channel_add(helper->channel, ADD_LOG, NULL, log, err) < 0 ||
        channel_add(helper->channel, ADD_SOCKETS, NULL, helper->sockets, err) < 0)
        return -1;
    vec_each (listener, &net->listeners) {
        int fd = helper->listeners[listener - net->listeners.items];
        if (listener->kind == LISTEN_PROXY && (helper->network = ioctl(fd, SIOCGSKNS)) < 0)
            return fail(err, "%m");
        if (ports_add_listener(helper, listener, fd, err) < 0)
            return -1;
    }
    return 0;
}

static void close_listeners(struct helper *helper)
{
    for (size_t i = 0; i < network_of(helper->launch->plan)->listeners.count; i++)
        fd_close(&helper->listeners[i]);
    fd_close(&helper->sockets);
}

/* If the helper cannot start, the network closes, with a warning. */
static void start_helper(void *launch)
{
    struct helper *helper = helper_of(launch);
    struct error err;
    report_step("starting the network helper");
    if (start_for_run(launch, &err) < 0)
        report_warning("the network is closed, because its helper cannot start: %s", err.text);
    close_listeners(helper);
}

int helper_require(struct helper *helper, struct error *err)
{
    if (helper->sockets >= 0) /* The helper has not been started yet. */
        start_helper(helper->launch);
    if (helper->channel < 0)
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
    ssize_t got = fd_receive(helper->channel, &report, sizeof(report), NULL, 0);
    /* The helper left messages unread, but may have said why. */
    if (got < 0 && errno == ECONNRESET)
        got = fd_receive(helper->channel, &report, sizeof(report), NULL, 0);
    if (got <= 0)
        return false;
    report.host[sizeof(report.host) - 1] = report.text[sizeof(report.text) - 1] = '\0';
    if (report.event == HELPER_DENIED)
        note_refusal(helper, &report);
    else if (report.event == HELPER_WANTS_NAMES)
        ports_open_names(helper);
    else if (report.event == HELPER_WARNING)
        report_warning("%s", report.text);
    else
        helper->lending.note(helper->launch, &report);
    return true;
}

/* A helper that is exiting gets time to finish, so that SIGKILL does not replace its status. */
static void reap_helper(struct helper *helper)
{
    int status = 0;
    fd_close(&helper->channel);
    fd_close(&helper->network);
    if (helper->pid <= 0)
        return;
    AUTO_FD int process = (int)syscall(SYS_pidfd_open, helper->pid, 0);
    (void)poll(&(struct pollfd){process, POLLIN}, 1, EXIT_MS);
    (void)kill(helper->pid, SIGKILL);
    (void)waitpid(helper->pid, &status, 0);
    helper->pid = 0;
    if (status)
        report_warning("the network helper died (%s %d), which closed the network for the rest of "
                       "this run; start the command again",
                       WIFSIGNALED(status) ? "signal" : "status",
                       WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status));
}

static void on_report(void *launch)
{
    struct helper *helper = helper_of(launch);
    if (!read_report(helper))
        reap_helper(helper);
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

/* Lets the helper finish, and sums up what it refused. */
static int finish(struct launch *l)
{
    struct helper *helper = helper_of(l);
    if (!helper->listeners)
        return 0;
    name_refused_ports(l);
    fd_close(&helper->resets);
    if (l->started && connection_waits(helper))
        start_helper(l);
    close_listeners(helper);
    if (helper->channel >= 0 && shutdown(helper->channel, SHUT_WR) == 0)
        while (poll(&(struct pollfd){helper->channel, POLLIN}, 1, PATIENCE_MS) > 0 &&
               read_report(helper))
            continue;
    reap_helper(helper);
    if (!l->outcome.refusals)
        return 0;
    strings named = helper->refused;
    named.count = named.count < NAMED_IN_SUMMARY ? named.count : NAMED_IN_SUMMARY;
    const char *advice =
        policy_advice(l->pool, &l->plan->facts->policy, KEY_NET_ALLOW, NULL,
                      "while a run lasts, crewrt grant RUN --allow-host HOST admits one");
    report_note("the network refused %zu request%s, to %s%s; see crewrt log %s --suggest; %s",
                l->outcome.refusals, l->outcome.refusals == 1 ? "" : "s",
                text_join(l->pool, &named, ", "),
                helper->refused.count > named.count ? " and others" : "", l->plan->run, advice);
    return 0;
}

/* Stores a socket that init has opened. The plan's ports are the inner listeners, in their order,
 * and then the socket for resets. */
static int take_port(struct launch *l)
{
    const struct network *network = network_of(l->plan);
    int number = 0, *slot = &helper_of(l)->resets;
    if (l->message->kind != MESSAGE_PORT)
        return 0;
    vec_each (listener, &network->listeners)
        if (listener->inside && number++ == l->message->value)
            slot = &helper_of(l)->listeners[listener - network->listeners.items];
    *slot = fd_take(&l->message_fd);
    return 0;
}

void helper_record_ports(const struct helper *helper)
{
    if (helper->published.count)
        record_add(&registration_of(helper->launch)->record,
                   json_pack("{so}", "ports", ports_json(helper)));
}

/* Listeners are watched only once the command runs. Until then, connections wait in the backlog. */
static int await_connections(struct launch *l)
{
    struct helper *helper = helper_of(l);
    launch_await(l, (struct awaited){&helper->channel, .handle = on_report});
    launch_await(l, (struct awaited){&helper->resets, .handle = name_refused_ports});
    for (size_t i = 0; i < network_of(l->plan)->listeners.count; i++)
        launch_await(l, (struct awaited){&helper->listeners[i], .handle = start_helper});
    helper_record_ports(helper);
    if (l->event)
        json_object_set_new(l->event, "ports", ports_json(helper));
    return 0;
}

const struct feature net_feature = {
    .parse = net_parse,
    .refine = net_expand_lists,
    .plan_part = PART(struct network, .helper = NULL),
    .plan = {[PLAN_WANT] = plan_network,
             [PLAN_VARIABLES] = plan_proxy_variables,
             [PLAN_DECIDE] = decide_ports},
    .run_part = PART(struct helper, .sockets = -1, .resets = -1, .network = -1, .channel = -1),
    .run = {[RUN_BEGIN] = open_host_listeners,
            [RUN_MEANWHILE] = connect_init,
            [RUN_STARTED] = await_connections,
            [RUN_MESSAGE] = take_port,
            [RUN_ENDED] = finish},
    .arrive = open_ports,
    .instructed = serve_sockets,
};
