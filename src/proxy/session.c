/* Serves one request after another. Every event ends in `advance`, which takes whatever steps the
 * buffers allow, and stops reading a side whose bytes have nowhere to go. */
#include "proxy/session.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/socket.h>

#include "base/text.h"
#include "proxy/exchange.h"
#include "proxy/lent_keys.h"
#include "proxy/tunnel.h"

enum {
    LINGER_SECONDS = 5,
    SMALL_HEAD = 4096,
    TLS_RECORD = 16 * 1024,
    LARGE_HEAD_TURNS = 256,
};

static LIST_HEAD(, session) sessions; /* the newest first */
static size_t turns_taken;

static void advance(struct session *session);

static struct session *oldest(bool (*fits)(const struct session *))
{
    struct session *found = NULL;
    for (struct session *each = LIST_FIRST(&sessions); each; each = LIST_NEXT(each, link))
        found = fits(each) ? each : found;
    return found;
}

static bool needs_turn(const struct session *session)
{
    return session->state == AWAITING_REQUEST && session->request.head_size >= SMALL_HEAD;
}

static bool waits_for_turn(const struct session *session)
{
    return needs_turn(session) && !session->has_turn;
}

/* Unfinished heads would fill the memory, so only a few large ones are read at a time. The others
 * wait in their sockets. */
static void take_or_pass_turn(struct session *session)
{
    struct session *next = waits_for_turn(session) ? session : NULL;
    if (session->has_turn && !needs_turn(session)) {
        session->has_turn = false;
        next = turns_taken-- == LARGE_HEAD_TURNS ? oldest(waits_for_turn) : NULL;
    }
    if (next && turns_taken < LARGE_HEAD_TURNS) {
        turns_taken++;
        next->has_turn = true;
        bufferevent_enable(next->client.link, EV_READ);
    }
}

static void release(struct session *session)
{
    LIST_REMOVE(session, link);
    if (session->dial)
        dial_cancel(session->dial, "the client left");
    exchange_drop_server(session);
    bufferevent_free(session->client.link);
    event_del(&session->timer);
    message_release(&session->request);
    message_release(&session->response);
    pool_release(&session->pool);
    proxy.connections--;
    free(session);
}

static void on_bytes(struct bufferevent *link, void *context)
{
    advance(context);
}

static void on_client_event(struct bufferevent *link, short what, void *context)
{
    struct session *session = context;
    const char *problem = session->handshake.problem;
    if (!problem && (what & BEV_EVENT_ERROR))
        problem = tls_problem(link);
    if (problem) { /* The client cannot be told why, so the log and the user are. */
        const struct host *server = &session->named.server;
        journal_record(&(struct log_record){session->listener, VERDICT_FAILED, problem, server});
        journal_warn("TLS from a tool inside to %s failed: %s; see crewrt-keys(7)", server->name,
                     problem);
    }
    session->client.ended = true;
    if (what & BEV_EVENT_ERROR)
        session->state = CLOSED;
    advance(session);
}

static void on_server_event(struct bufferevent *link, short what, void *context)
{
    struct session *session = context;
    int code = errno;
    const char *problem = what & BEV_EVENT_ERROR ? tls_problem(link) : NULL;
    if (what & BEV_EVENT_CONNECTED) {
        session->secured = true;
        evtimer_del(&session->timer);
    }
    if (problem && !session->secured && session->granted_by->kind == LISTEN_CREDENTIAL)
        journal_warn("credential %s was not sent: TLS to %s failed: %s",
                     session->granted_by->credential.name, session->origin, problem);
    if (what & BEV_EVENT_ERROR)
        session->problem = problem ? problem : strerror(code);
    /* A server that refuses a body may stop reading it, and its answer is still to be read. Under
     * TLS, libevent has then stopped reading without saying so; `pace_reading` starts it again. */
    if (what & (BEV_EVENT_ERROR | BEV_EVENT_EOF)) {
        struct side *server = &session->server;
        server->ended |= (what & BEV_EVENT_READING) || !(what & BEV_EVENT_WRITING);
        if (what & BEV_EVENT_WRITING ? socket_was_cut(code) : what & BEV_EVENT_ERROR)
            server->ending = END_RESET;
        if (server->ended && !problem)
            server->ending = tls_ending(link, server->ending);
        session->write_closed = true;
        bufferevent_disable(link, EV_READ | EV_WRITE);
    }
    advance(session);
}

/* Answers a CONNECT, and takes the socket from its buffers, which keep what came early. */
static int establish(struct session *session)
{
    static const char established[] = "HTTP/1.1 200 Connection established\r\n\r\n";
    int client = bufferevent_getfd(session->client.link);
    bufferevent_disable(session->client.link, EV_READ | EV_WRITE);
    bufferevent_setfd(session->client.link, -1);
    /* The socket is full only if the client has left earlier answers unread. */
    if (send(client, established, strlen(established), 0) != (ssize_t)strlen(established))
        (void)shutdown(client, SHUT_RDWR);
    return client;
}

static void become_tunnel(struct session *session, int server)
{
    struct url url = {.tls = session->route.url.server.port != HTTP_PORT,
                      session->route.url.server};
    report_tokenless(&url, 0);
    proxy.connections++;
    tunnel_start(establish(session), server, input(&session->client));
    session->state = CLOSED;
}

static void link_client(struct session *session, int client, struct evbuffer *early)
{
    session->handshake.name = session->named.server.name;
    session->client.link =
        session->named.tls
            ? tls_accept(client, early, &session->handshake)
            : allocated(bufferevent_socket_new(proxy.base, client, BEV_OPT_CLOSE_ON_FREE));
    if (early && !session->named.tls)
        evbuffer_prepend_buffer(input(&session->client), early);
    bufferevent_setcb(session->client.link, on_bytes, on_bytes, on_client_event, session);
    message_begin(&session->request, HTTP_REQUEST);
}

/* A tunnel to a credential's host ends here, and the requests in it are served one by one. */
static void stand_in_for(struct session *session, const struct lent_key *key)
{
    struct bufferevent *before = session->client.link;
    session->named = key->url;
    link_client(session, establish(session), bufferevent_get_input(before));
    bufferevent_free(before);
}

static void use_server(struct session *session, int server, const struct upstream *upstream)
{
    session->upstream = session->route.url.tls ? NULL : upstream;
    session->server.link = session->route.url.tls
                               ? tls_connect(server, &session->route.url.server)
                               : bufferevent_socket_new(proxy.base, server, BEV_OPT_CLOSE_ON_FREE);
    if (!session->server.link) {
        exchange_fail(session, "the connection could not be set up");
        return;
    }
    bufferevent_setcb(session->server.link, on_bytes, on_bytes, on_server_event, session);
    if (session->route.url.tls)
        set_timer(session, DIAL_SECONDS);
    exchange_begin(session);
}

static void on_dialled(void *context, int server, const struct log_record *record)
{
    struct session *session = context;
    session->dial = NULL;
    if (server < 0)
        exchange_explain(session, record);
    else if (method_is(&session->request, "CONNECT"))
        become_tunnel(session, server);
    else
        use_server(session, server, record->upstream);
    advance(session);
}

/* Only a request for the very same origin, by the same grant, shares a connection, and with it a
 * verdict. */
static void find_server(struct session *session)
{
    struct pool *pool = &session->request.pool;
    bool tunnel = method_is(&session->request, "CONNECT");
    const char *origin = pool_printf(pool, "%s://%s", session->route.url.tls ? "https" : "http",
                                     host_format(pool, &session->route.url.server));
    if (!tunnel && session->origin && same(session->origin, origin) &&
        session->granted_by == session->route.by) {
        session->reused = true;
        exchange_begin(session);
        return;
    }
    exchange_drop_server(session);
    session->origin = allocated(strdup(origin));
    session->granted_by = session->route.by;
    session->state = DIALLING;
    session->dial = dial_start(session->route.by, &session->route.url.server,
                               !tunnel && !session->route.url.tls, on_dialled, session);
}

/* Returns whether another request may be waiting, as one is inside a tunnel that ends here. */
static bool route_request(struct session *session)
{
    struct error err;
    unsigned status =
        request_route(&session->request, session->listener,
                      session->named.path ? &session->named : NULL, &session->route, &err);
    const struct lent_key *key = !status && method_is(&session->request, "CONNECT")
                                     ? lent_key_on(&session->route.url.server)
                                     : NULL;
    if (status)
        exchange_refuse(session, status, err.text);
    else if (key)
        stand_in_for(session, key);
    else
        find_server(session);
    return key;
}

static void read_request(struct session *session)
{
    struct http_message *request = &session->request;
    if (session->server.link &&
        (session->write_closed || evbuffer_get_length(input(&session->server))))
        exchange_drop_server(session);
    if (evbuffer_get_length(output(&session->client)))
        return;
    message_read_head(request, input(&session->client));
    if (request->stage == MESSAGE_HEAD) {
        if (session->client.ended)
            session->state = CLOSED;
        else if (!evtimer_pending(&session->timer, NULL))
            set_timer(session, HEAD_SECONDS);
        return;
    }
    evtimer_del(&session->timer);
    if (request->stage == MESSAGE_BAD)
        exchange_refuse(session,
                        request->too_large ? HTTP_STATUS_REQUEST_HEADER_FIELDS_TOO_LARGE
                                           : HTTP_STATUS_BAD_REQUEST,
                        request->problem);
    else if (route_request(session))
        read_request(session);
}

static void close_client(struct session *session)
{
    evbuffer_drain(input(&session->client), evbuffer_get_length(input(&session->client)));
    if (evbuffer_get_length(output(&session->client)))
        return;
    int client = bufferevent_getfd(session->client.link);
    if (session->client.ending == END_RESET) {
        socket_cork(client, false);
        exchange_reset(session);
    } else if (session->state == FLUSHING) {
        if (session->client.ending == END_CLEAN)
            tls_finish(session->client.link);
        socket_reset_on_close(client, false);
        (void)shutdown(client, SHUT_WR);
        set_timer(session, LINGER_SECONDS);
        session->state = LINGERING;
    } else if (session->client.ended) {
        session->state = CLOSED;
    }
}

/* Reading is switched by hand, not by watermarks, because libevent 2.1.12 spins on input that stays
 * above one. */
static void pace_reading(const struct side *side, bool held)
{
    if (!side->link)
        return;
    bool wanted = !held && !side->ended && has_room(input(side));
    bool reading = bufferevent_get_enabled(side->link) & EV_READ;
    if (wanted && !reading)
        bufferevent_enable(side->link, EV_READ);
    else if (reading && !wanted)
        bufferevent_disable(side->link, EV_READ);
}

/* Each TLS record would be a packet, and wake the peer. So the socket gathers them while several
 * are queued, and sends the rest as soon as none is. */
static void cork_while_queued(struct side *side)
{
    size_t queued = side->link ? evbuffer_get_length(output(side)) : 0;
    bool corked = queued > (side->corked ? 0 : TLS_RECORD);
    if (corked != side->corked)
        socket_cork(bufferevent_getfd(side->link), corked);
    side->corked = corked;
}

static void advance(struct session *session)
{
    enum session_state before;
    do {
        before = session->state;
        if (before == AWAITING_REQUEST)
            read_request(session);
        else if (before == EXCHANGING)
            exchange_continue(session);
        else if (before == UPGRADED)
            exchange_relay(session);
        else if (before == FLUSHING || before == LINGERING)
            close_client(session);
    } while (session->state != before);
    take_or_pass_turn(session);
    if (session->state == CLOSED) {
        release(session);
        return;
    }
    pace_reading(&session->client, waits_for_turn(session));
    pace_reading(&session->server, false);
    cork_while_queued(&session->client);
}

static void on_timeout(int unused, short what, void *context)
{
    struct session *session = context;
    if (session->state == AWAITING_REQUEST && session->request.head_size)
        exchange_refuse(session, HTTP_STATUS_REQUEST_TIMEOUT,
                        "the head took longer than the limit of 30 seconds");
    else if (session->state == EXCHANGING && !session->answering)
        exchange_fail(session, strerror(ETIMEDOUT));
    else if (session->state == EXCHANGING)
        exchange_reset(session);
    else
        session->state = CLOSED;
    advance(session);
}

void session_start(const struct service *listener, int client, const struct url *named)
{
    struct session *session = allocated(calloc(1, sizeof(*session)));
    LIST_INSERT_HEAD(&sessions, session, link);
    session->listener = listener;
    if (named) {
        session->named = *named;
        session->named.server.name = pool_strdup(&session->pool, named->server.name);
    }
    evtimer_assign(&session->timer, proxy.base, on_timeout, session);
    link_client(session, client, NULL);
    advance(session);
}

static bool is_sending(const struct session *session)
{
    return (session->state == EXCHANGING || session->state == UPGRADED) &&
           (session->request.stage == MESSAGE_BODY ||
            evbuffer_get_length(output(&session->server)));
}

bool sessions_are_sending(void)
{
    return oldest(is_sending);
}

static bool is_abandoned(const struct session *session)
{
    return session->client.ended;
}

bool session_drop_abandoned(void)
{
    struct session *session = oldest(is_abandoned);
    if (!session)
        return false;
    exchange_reset(session);
    advance(session);
    return true;
}
