/* Makes connections. The steps follow each other from the bottom of this file to its top. */
#include "proxy/dial.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/socket.h>

#include "base/fd.h"
#include "net/routes.h"
#include "proxy/message.h"
#include "proxy/resolver.h"
#include "proxy/sockets.h"
#include "proxy/upstream.h"

enum {
    STAGGER_MICROSECONDS = 250000, /* before the next address joins the race; RFC 8305 */
    CHECK_SECONDS = 1,             /* for a lookup that an upstream proxy will repeat anyway */
};

struct dial {
    LIST_ENTRY(dial) link;
    struct pool pool;
    struct host target;
    bool plain_http;
    dial_done *done;
    void *context;

    struct log_record record;
    struct event deadline, timer;
    struct lookup *lookup;
    struct addresses addresses;
    struct attempt {
        struct dial *dial;
        struct event event;
        int fd;
    } attempts[ADDRESS_LIMIT]; /* one for each address */
    size_t started, running;
    int last_error;
    struct http_message reply; /* to CONNECT */
};

static LIST_HEAD(, dial) dials;

static void drop_attempts(struct dial *dial, const struct attempt *kept)
{
    for (struct attempt *each = dial->attempts; each < dial->attempts + dial->started; each++)
        if (each->fd >= 0) {
            event_del(&each->event);
            if (each != kept)
                fd_close(&each->fd);
        }
    event_del(&dial->timer);
}

/* Logs the outcome, calls `done` unless the dial was cancelled, and frees the dial. */
static void finish(struct dial *dial, const struct attempt *winner)
{
    drop_attempts(dial, winner);
    event_del(&dial->deadline);
    lookup_abandon(&dial->lookup);
    LIST_REMOVE(dial, link);
    journal_record(&dial->record);
    if (dial->done)
        dial->done(dial->context, winner ? winner->fd : -1, &dial->record);
    message_release(&dial->reply);
    pool_release(&dial->pool);
    free(dial);
}

static void finish_failed(struct dial *dial, const char *reason)
{
    dial->record.verdict = VERDICT_FAILED;
    dial->record.reason = reason;
    finish(dial, NULL);
}

static void give_up(struct dial *dial, const char *reason)
{
    const char *where = dial->record.upstream ? "upstream proxy: " : "";
    finish_failed(dial, pool_printf(&dial->pool, "%s%s", where, reason));
}

/* Logs and ends a dial that the verdict refuses, and returns whether it goes on. */
static bool apply_verdict(struct dial *dial, struct host_verdict verdict)
{
    dial->record.verdict = verdict.allowed ? VERDICT_ALLOWED : VERDICT_DENIED;
    dial->record.reason = verdict.reason;
    dial->record.entry = verdict.entry;
    dial->record.audited = verdict.audited;
    if (!verdict.allowed)
        finish(dial, NULL);
    return verdict.allowed;
}

static void set_timer(struct dial *dial, event_callback_fn step, struct timeval after)
{
    event_del(&dial->timer);
    evtimer_assign(&dial->timer, proxy.base, step, dial);
    evtimer_add(&dial->timer, &after);
}

/* Takes from the socket only the reply's own bytes: what follows is the tunnel's. */
static void on_upstream_reply(int fd, short what, void *context)
{
    struct attempt *attempt = context;
    struct dial *dial = attempt->dial;
    char bytes[4096];
    ssize_t got = recv(fd, bytes, sizeof(bytes), MSG_PEEK);
    if (got <= 0) {
        if (got == 0 || errno != EAGAIN)
            give_up(dial, "it closed the connection");
        return;
    }
    struct evbuffer *in = allocated(evbuffer_new());
    evbuffer_add(in, bytes, (size_t)got);
    message_read_head(&dial->reply, in);
    (void)recv(fd, bytes, (size_t)got - evbuffer_get_length(in), 0);
    evbuffer_free(in);
    unsigned status = dial->reply.status;
    if (dial->reply.stage == MESSAGE_BAD)
        give_up(dial, dial->reply.problem);
    else if (dial->reply.stage == MESSAGE_DONE && status / 100 == 2)
        finish(dial, attempt);
    else if (dial->reply.stage == MESSAGE_DONE)
        give_up(dial, pool_printf(&dial->pool, "it answered with status %u", status));
}

static void ask_for_tunnel(struct dial *dial, struct attempt *winner)
{
    const char *name = host_format(&dial->pool, &dial->target);
    const char *request = pool_printf(&dial->pool, "CONNECT %s HTTP/1.1\r\nHost: %s\r\n%s\r\n",
                                      name, name, dial->record.upstream->authorization);
    drop_attempts(dial, winner);
    message_begin(&dial->reply, HTTP_RESPONSE);
    dial->reply.bodiless = true;
    /* The send is never partial, since a new socket's buffer is empty. */
    if (send(winner->fd, request, strlen(request), 0) != (ssize_t)strlen(request))
        give_up(dial, "it closed the connection");
    else
        proxy_watch(&winner->event, winner->fd, EV_READ | EV_PERSIST, on_upstream_reply, winner);
}

static void try_next(int unused, short what, void *context);

static void on_connected(int fd, short what, void *context)
{
    struct attempt *attempt = context;
    struct dial *dial = attempt->dial;
    int code = EIO;
    (void)getsockopt(fd, SOL_SOCKET, SO_ERROR, &code, &(socklen_t){sizeof(code)});
    if (code) {
        dial->last_error = code;
        dial->running--;
        fd_close(&attempt->fd);
        try_next(-1, what, dial);
    } else if (dial->record.upstream && !dial->plain_http) {
        ask_for_tunnel(dial, attempt);
    } else {
        if (!dial->record.upstream)
            dial->record.address = &dial->addresses.items[attempt - dial->attempts];
        finish(dial, attempt);
    }
}

static void try_next(int unused, short what, void *context)
{
    struct dial *dial = context;
    const struct upstream *upstream = dial->record.upstream;
    uint16_t port = upstream ? upstream->server.port : dial->target.port;
    while (dial->started < dial->addresses.count) {
        const struct in6_addr *address = &dial->addresses.items[dial->started];
        struct attempt *attempt = &dial->attempts[dial->started++];
        attempt->dial = dial;
        attempt->fd = socket_connect(address, port, dial->record.by->kind == LISTEN_PUBLISH);
        if (attempt->fd >= 0) {
            dial->running++;
            proxy_watch(&attempt->event, attempt->fd, EV_WRITE, on_connected, attempt);
            set_timer(dial, try_next, (struct timeval){.tv_usec = STAGGER_MICROSECONDS});
            return;
        }
        /* An earlier error is kept, since a lack of IPv6 says less than why IPv4 failed. */
        dial->last_error = dial->last_error ? dial->last_error : errno;
    }
    if (!dial->running)
        give_up(dial, strerror(dial->last_error));
}

static void connect_to_any(void *context, const struct addresses *found, const char *problem)
{
    struct dial *dial = context;
    dial->addresses = *found;
    if (problem)
        give_up(dial, problem);
    else
        try_next(-1, 0, dial);
}

static void connect_to_upstream(int unused, short what, void *context)
{
    struct dial *dial = context;
    lookup_abandon(&dial->lookup);
    event_del(&dial->timer);
    lookup_start(&dial->lookup, &dial->record.upstream->server, connect_to_any, dial);
}

/* An upstream proxy picks the address itself, so then every address must pass. It may also know a
 * name that this host does not. */
static void judge_addresses(void *context, const struct addresses *found, const char *problem)
{
    struct dial *dial = context;
    struct addresses passed = {0};
    struct host_verdict refusal = {.allowed = true};
    const struct in6_addr *refused = NULL;
    for (const struct in6_addr *each = found->items; each < found->items + found->count; each++) {
        struct host_verdict verdict = host_judge_address(&proxy.rules, &dial->target, each,
                                                         routes_classify(proxy.routes, each));
        if (verdict.allowed) {
            passed.items[passed.count++] = *each;
        } else if (!refused) {
            refusal = verdict;
            refused = each;
        }
    }
    if (refused && (dial->record.upstream || !passed.count)) {
        dial->record.address = refused;
        apply_verdict(dial, refusal);
    } else if (dial->record.upstream) {
        connect_to_upstream(-1, 0, dial);
    } else {
        connect_to_any(dial, &passed, problem);
    }
}

static void begin(int unused, short what, void *context)
{
    struct dial *dial = context;
    bool judged = dial->record.by->kind == LISTEN_PROXY || dial->record.by->kind == LISTEN_BY_NAME;
    if (judged && !apply_verdict(dial, host_judge(&proxy.rules, &dial->target)))
        return;
    const struct upstream *upstream = dial->record.upstream =
        upstream_choose(&dial->target, dial->plain_http || dial->target.port == HTTP_PORT);
    if (!upstream) {
        lookup_start(&dial->lookup, &dial->target, judged ? judge_addresses : connect_to_any, dial);
    } else if (upstream->problem) {
        journal_warn("cannot use the upstream proxy: %s; see network.upstream", upstream->problem);
        give_up(dial, upstream->problem);
    } else if (judged) {
        set_timer(dial, connect_to_upstream, (struct timeval){.tv_sec = CHECK_SECONDS});
        lookup_start(&dial->lookup, &dial->target, judge_addresses, dial);
    } else {
        connect_to_upstream(unused, what, dial);
    }
}

static void on_deadline(int unused, short what, void *context)
{
    give_up(context, strerror(ETIMEDOUT));
}

struct dial *dial_start(const struct service *by, const struct host *target, bool plain_http,
                        dial_done *done, void *context)
{
    struct dial *dial = allocated(malloc(sizeof(*dial)));
    *dial = (struct dial){.target = *target, plain_http, done, context};
    LIST_INSERT_HEAD(&dials, dial, link);
    dial->target.name = pool_strdup(&dial->pool, target->name);
    dial->record = (struct log_record){by, VERDICT_ALLOWED, "the policy grants it", &dial->target};
    evtimer_assign(&dial->deadline, proxy.base, on_deadline, dial);
    evtimer_add(&dial->deadline, &(struct timeval){.tv_sec = DIAL_SECONDS});
    evtimer_assign(&dial->timer, proxy.base, begin, dial);
    event_active(&dial->timer, EV_TIMEOUT, 0);
    return dial;
}

void dial_cancel(struct dial *dial, const char *reason)
{
    dial->done = NULL;
    finish_failed(dial, reason);
}

bool dials_are_under_way(void)
{
    return !LIST_EMPTY(&dials);
}

void dials_record_unfinished(void)
{
    while (!LIST_EMPTY(&dials))
        dial_cancel(LIST_FIRST(&dials), "the run ended");
}
