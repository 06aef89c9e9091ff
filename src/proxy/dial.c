/* Makes connections. The steps follow each other from the bottom of this file to its top. */
#include "proxy/dial.h"

#include <errno.h>
#include <string.h>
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

struct attempt {
    struct dial *dial;
    struct event *event;
    int fd;
};

struct dial {
    LIST_ENTRY(dial) link;
    struct pool pool;
    struct proxy *proxy;
    const struct service *listener;
    struct host target;
    enum dial_style style;
    dial_done *done;
    void *context;

    struct log_record record;
    struct in6_addr address; /* the record's */
    const struct upstream *upstream;
    struct event *deadline, *timer;
    struct lookup *lookup;
    struct addresses addresses;
    struct attempt attempts[ADDRESS_LIMIT];
    size_t started, running;
    int last_error;
    struct http_message reply; /* to CONNECT */
};

struct log_record record_for(const struct service *listener, enum verdict verdict,
                             const char *reason)
{
    static const char *const ways[] = {
        [LISTEN_PROXY] = "proxy",     [LISTEN_RESOLVER] = "lookup",
        [LISTEN_BY_NAME] = "name",    [LISTEN_FORWARD] = "forward",
        [LISTEN_PUBLISH] = "publish", [LISTEN_CREDENTIAL] = "credential",
    };
    return (struct log_record){.verdict = verdict,
                               .via = ways[listener->kind],
                               .reason = reason,
                               .credential = listener->credential.name};
}

static void drop_event(struct event **event)
{
    if (*event)
        event_free(*event);
    *event = NULL;
}

static void drop_attempt(struct attempt *attempt)
{
    drop_event(&attempt->event);
    fd_close(&attempt->fd);
}

static void drop_lookup(struct dial *dial)
{
    if (dial->lookup)
        lookup_abandon(dial->lookup);
    dial->lookup = NULL;
}

static void release(struct dial *dial)
{
    array_each (attempt, dial->attempts)
        drop_attempt(attempt);
    drop_event(&dial->deadline);
    drop_event(&dial->timer);
    drop_lookup(dial);
    message_release(&dial->reply);
    LIST_REMOVE(dial, link);
    struct pool pool = dial->pool;
    pool_release(&pool);
}

static void set_timer(struct dial *dial, event_callback_fn step, struct timeval after)
{
    drop_event(&dial->timer);
    dial->timer = allocated(evtimer_new(dial->proxy->base, step, dial));
    evtimer_add(dial->timer, &after);
}

static void finish(struct dial *dial, int fd)
{
    struct dial_outcome outcome = {fd, &dial->record,
                                   dial->style == DIAL_HTTP ? dial->upstream : NULL};
    journal_record(dial->proxy->journal, &dial->record);
    dial->done(dial->context, &outcome);
    release(dial);
}

static void give_up(struct dial *dial, const char *reason)
{
    dial->record.verdict = VERDICT_FAILED;
    dial->record.reason =
        dial->upstream ? pool_printf(&dial->pool, "upstream proxy: %s", reason) : reason;
    finish(dial, -1);
}

static void note_verdict(struct dial *dial, struct host_verdict verdict)
{
    dial->record.verdict = verdict.allowed ? VERDICT_ALLOWED : VERDICT_DENIED;
    dial->record.reason = verdict.reason;
    dial->record.entry = verdict.entry;
    dial->record.audited = verdict.audited;
    if (verdict.audited)
        dial->record.remedy = host_remedy(&dial->pool, &dial->target, NULL);
}

static void note_address(struct dial *dial, const struct in6_addr *address)
{
    dial->address = *address;
    dial->record.address = &dial->address;
}

static void deny(struct dial *dial)
{
    dial->record.remedy =
        dial->record.entry ? NULL : host_remedy(&dial->pool, &dial->target, dial->record.address);
    finish(dial, -1);
}

static void succeed(struct attempt *attempt)
{
    drop_event(&attempt->event);
    finish(attempt->dial, fd_take(&attempt->fd));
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
        succeed(attempt);
    else if (dial->reply.stage == MESSAGE_DONE)
        give_up(dial, pool_printf(&dial->pool, "it answered with status %u", status));
}

static void watch(struct attempt *attempt, short what, event_callback_fn step)
{
    drop_event(&attempt->event);
    attempt->event =
        allocated(event_new(attempt->dial->proxy->base, attempt->fd, what, step, attempt));
    event_add(attempt->event, NULL);
}

static void ask_for_tunnel(struct dial *dial, struct attempt *winner)
{
    drop_event(&dial->timer);
    array_each (attempt, dial->attempts)
        if (attempt != winner)
            drop_attempt(attempt);
    message_begin(&dial->reply, HTTP_RESPONSE);
    dial->reply.bodiless = true;
    if (upstream_ask_for_tunnel(dial->upstream, &dial->target, winner->fd) < 0)
        give_up(dial, "it closed the connection");
    else
        watch(winner, EV_READ | EV_PERSIST, on_upstream_reply);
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
        drop_attempt(attempt);
        try_next(-1, what, dial);
    } else if (dial->upstream && dial->style == DIAL_STREAM) {
        ask_for_tunnel(dial, attempt);
    } else {
        if (!dial->upstream)
            note_address(dial, &dial->addresses.items[attempt - dial->attempts]);
        succeed(attempt);
    }
}

static void try_next(int unused, short what, void *context)
{
    struct dial *dial = context;
    uint16_t port = dial->upstream ? dial->upstream->server.port : dial->target.port;
    while (dial->started < dial->addresses.count) {
        const struct in6_addr *address = &dial->addresses.items[dial->started];
        struct attempt *attempt = &dial->attempts[dial->started++];
        attempt->fd = dial->listener->kind == LISTEN_PUBLISH
                          ? socket_connect_inside(&dial->proxy->config, address, port)
                          : socket_connect_outside(address, port);
        if (attempt->fd >= 0) {
            dial->running++;
            watch(attempt, EV_WRITE, on_connected);
            set_timer(dial, try_next, (struct timeval){.tv_usec = STAGGER_MICROSECONDS});
            return;
        }
        /* That a host has no IPv6 says less than why its IPv4 failed. */
        dial->last_error = dial->last_error ? dial->last_error : errno;
    }
    if (!dial->running)
        give_up(dial, strerror(dial->last_error));
}

static void connect_to_any(void *context, const struct addresses *found, const char *problem)
{
    struct dial *dial = context;
    dial->lookup = NULL;
    dial->addresses = *found;
    if (problem)
        give_up(dial, problem);
    else
        try_next(-1, 0, dial);
}

/* An answer that comes at once may have ended the dial. */
static void look_up(struct dial *dial, const struct host *host, lookup_done *step)
{
    struct lookup *lookup = lookup_start(dial->proxy->resolver, host, step, dial);
    if (lookup)
        dial->lookup = lookup;
}

static void connect_to_upstream(int unused, short what, void *context)
{
    struct dial *dial = context;
    drop_lookup(dial);
    drop_event(&dial->timer);
    look_up(dial, &dial->upstream->server, connect_to_any);
}

static struct host_verdict judge_address(const struct dial *dial, const struct in6_addr *address)
{
    enum address_class class = routes_classify(dial->proxy->routes, address);
    return host_judge_address(&dial->proxy->config.rules, &dial->target, address, class);
}

/* An upstream proxy picks the address itself, so there every one must pass. It may also know a name
 * that this host does not. */
static void judge_addresses(void *context, const struct addresses *found, const char *problem)
{
    struct dial *dial = context;
    struct addresses passed = {0};
    struct host_verdict refusal = {.allowed = true};
    const struct in6_addr *refused = NULL;
    dial->lookup = NULL;
    for (const struct in6_addr *address = found->items; address < found->items + found->count;
         address++) {
        struct host_verdict verdict = judge_address(dial, address);
        if (verdict.allowed) {
            passed.items[passed.count++] = *address;
        } else if (!refused) {
            refusal = verdict;
            refused = address;
        }
    }
    if (refused && (dial->upstream || !passed.count)) {
        note_verdict(dial, refusal);
        note_address(dial, refused);
        deny(dial);
    } else if (dial->upstream) {
        connect_to_upstream(-1, 0, dial);
    } else {
        connect_to_any(dial, &passed, problem);
    }
}

static void begin(int unused, short what, void *context)
{
    struct dial *dial = context;
    const struct config *config = &dial->proxy->config;
    bool judged = dial->listener->kind == LISTEN_PROXY || dial->listener->kind == LISTEN_BY_NAME;
    if (judged)
        note_verdict(dial, host_judge(&config->rules, &dial->target));
    if (dial->record.verdict == VERDICT_DENIED) {
        deny(dial);
        return;
    }
    dial->upstream =
        upstream_choose(config, &dial->target, dial->style == DIAL_HTTP || dial->target.port == 80);
    dial->record.upstream = dial->upstream;
    if (!dial->upstream) {
        look_up(dial, &dial->target, judged ? judge_addresses : connect_to_any);
    } else if (dial->upstream->problem) {
        journal_warn(dial->proxy->journal,
                     "cannot use the upstream proxy: %s; see network.upstream",
                     dial->upstream->problem);
        give_up(dial, dial->upstream->problem);
    } else if (judged) {
        set_timer(dial, connect_to_upstream, (struct timeval){.tv_sec = CHECK_SECONDS});
        look_up(dial, &dial->target, judge_addresses);
    } else {
        connect_to_upstream(unused, what, dial);
    }
}

static void on_deadline(int unused, short what, void *context)
{
    give_up(context, strerror(ETIMEDOUT));
}

struct dial *dial_start(struct proxy *proxy, const struct service *listener,
                        const struct host *target, enum dial_style style, dial_done *done,
                        void *context)
{
    struct pool pool = {0};
    struct dial *dial = pool_alloc(&pool, sizeof(*dial));
    *dial = (struct dial){.pool = pool,
                          .proxy = proxy,
                          .listener = listener,
                          .target = *target,
                          .style = style,
                          .done = done,
                          .context = context};
    LIST_INSERT_HEAD(&proxy->dials, dial, link);
    dial->target.name = pool_strdup(&dial->pool, target->name);
    dial->record = record_for(listener, VERDICT_ALLOWED, "the policy grants it");
    dial->record.target = &dial->target;
    array_each (attempt, dial->attempts)
        *attempt = (struct attempt){.dial = dial, .fd = -1};
    dial->deadline = allocated(evtimer_new(proxy->base, on_deadline, dial));
    evtimer_add(dial->deadline, &(struct timeval){.tv_sec = DIAL_SECONDS});
    dial->timer = allocated(evtimer_new(proxy->base, begin, dial));
    event_active(dial->timer, EV_TIMEOUT, 0);
    return dial;
}

static void record_unfinished(struct dial *dial, const char *reason)
{
    dial->record.verdict = VERDICT_FAILED;
    dial->record.reason = reason;
    journal_record(dial->proxy->journal, &dial->record);
}

void dial_cancel(struct dial *dial)
{
    record_unfinished(dial, "the client left");
    release(dial);
}

void dials_record_unfinished(struct proxy *proxy)
{
    for (struct dial *dial = LIST_FIRST(&proxy->dials); dial; dial = LIST_NEXT(dial, link))
        record_unfinished(dial, "the run ended");
}
