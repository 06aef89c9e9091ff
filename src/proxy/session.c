/* Serves one request after another. Every event ends in `advance`, which takes whatever steps the
 * buffers allow, and stops reading a side whose bytes have nowhere to go. */
#include "proxy/session.h"

#include <errno.h>
#include <event2/bufferevent.h>
#include <stdlib.h>
#include <sys/socket.h>

#include "base/text.h"
#include "proxy/dial.h"
#include "proxy/exchange.h"
#include "proxy/lent_keys.h"
#include "proxy/sockets.h"
#include "proxy/tunnel.h"
#include "proxy/upstream.h"

enum {
    LINGER_SECONDS = 5,
    SMALL_HEAD = 4096,
    TLS_RECORD = 16 * 1024,
    LARGE_HEAD_TURNS = 256,
};

static void advance(struct session *session);

/* Unfinished heads would fill the memory, so only a few large ones are read at a time. The others
 * wait in their sockets. */
static void ask_for_turn(struct session *session)
{
    if (session->has_turn || session->request.head_size < SMALL_HEAD)
        return;
    session->has_turn = session->proxy->large_heads < LARGE_HEAD_TURNS;
    session->waits = !session->has_turn;
    session->proxy->large_heads += session->has_turn;
}

static struct session *oldest(struct proxy *proxy, bool (*fits)(const struct session *))
{
    struct session *found = NULL;
    for (struct session *each = LIST_FIRST(&proxy->sessions); each; each = LIST_NEXT(each, link))
        found = fits(each) ? each : found;
    return found;
}

static bool waits(const struct session *session)
{
    return session->waits;
}

static void end_turn(struct session *session)
{
    struct proxy *proxy = session->proxy;
    bool were_full = session->has_turn && proxy->large_heads == LARGE_HEAD_TURNS;
    proxy->large_heads -= session->has_turn;
    session->has_turn = session->waits = false;
    struct session *next = were_full ? oldest(proxy, waits) : NULL;
    if (next) {
        ask_for_turn(next);
        bufferevent_enable(next->client.link, EV_READ);
    }
}

static void release(struct session *session)
{
    LIST_REMOVE(session, link);
    if (session->dial)
        dial_cancel(session->dial);
    exchange_drop_server(session);
    bufferevent_free(session->client.link);
    event_free(session->timer);
    message_release(&session->request);
    message_release(&session->response);
    pool_release(&session->pool);
    session->proxy->connections--;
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
    if (problem)
        exchange_note_handshake(session, problem);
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
        evtimer_del(session->timer);
    }
    if (problem && !session->secured && session->granted_by->kind == LISTEN_CREDENTIAL)
        journal_warn(session->proxy->journal, "credential %s was not sent: TLS to %s failed: %s",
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
    struct url url = {.tls = session->route.url.server.port != 80, session->route.url.server};
    report_tokenless(session->proxy, &url, 0);
    session->proxy->connections++;
    tunnel_start(session->proxy, establish(session), server, input(&session->client));
    session->state = CLOSED;
}

static void link_client(struct session *session, int client, struct evbuffer *early)
{
    struct proxy *proxy = session->proxy;
    session->handshake.name = session->named.server.name;
    session->client.link =
        session->named.tls
            ? tls_accept(proxy, client, early, &session->handshake)
            : allocated(bufferevent_socket_new(proxy->base, client, BEV_OPT_CLOSE_ON_FREE));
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

static void use_server(struct session *session, const struct dial_outcome *outcome)
{
    struct proxy *proxy = session->proxy;
    session->upstream = outcome->upstream;
    session->server.link =
        session->route.url.tls
            ? tls_connect(proxy->tls, proxy->base, outcome->fd, &session->route.url.server)
            : bufferevent_socket_new(proxy->base, outcome->fd, BEV_OPT_CLOSE_ON_FREE);
    if (!session->server.link) {
        exchange_fail(session, "the connection could not be set up");
        return;
    }
    bufferevent_setcb(session->server.link, on_bytes, on_bytes, on_server_event, session);
    if (session->route.url.tls)
        set_timer(session, DIAL_SECONDS);
    exchange_begin(session);
}

static void on_dialled(void *context, const struct dial_outcome *outcome)
{
    struct session *session = context;
    session->dial = NULL;
    if (outcome->fd < 0)
        exchange_explain(session, outcome->record);
    else if (method_is(&session->request, "CONNECT"))
        become_tunnel(session, outcome->fd);
    else
        use_server(session, outcome);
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
    session->dial =
        dial_start(session->proxy, session->route.by, &session->route.url.server,
                   tunnel || session->route.url.tls ? DIAL_STREAM : DIAL_HTTP, on_dialled, session);
}

/* Returns whether another request may be waiting, as one is inside a tunnel that ends here. */
static bool route_request(struct session *session)
{
    const struct config *config = &session->proxy->config;
    struct error err;
    unsigned status =
        request_route(&session->request, config, session->listener,
                      session->named.path ? &session->named : NULL, &session->route, &err);
    const struct lent_key *key = !status && method_is(&session->request, "CONNECT")
                                     ? lent_key_on(config, &session->route.url.server)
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
        ask_for_turn(session);
        if (session->client.ended)
            session->state = CLOSED;
        else if (!evtimer_pending(session->timer, NULL))
            set_timer(session, HEAD_SECONDS);
        return;
    }
    evtimer_del(session->timer);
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

static bool is_sending(const struct session *session)
{
    if (session->state != EXCHANGING && session->state != UPGRADED)
        return session->state == DIALLING;
    return session->request.stage == MESSAGE_BODY || evbuffer_get_length(output(&session->server));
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
    if (session->state != AWAITING_REQUEST || session->request.head_size < SMALL_HEAD)
        end_turn(session);
    session->proxy->sending -= session->sending;
    session->sending = is_sending(session);
    session->proxy->sending += session->sending;
    if (session->state == CLOSED) {
        release(session);
        return;
    }
    pace_reading(&session->client, session->waits);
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

/* A forward leads to localhost, which a credential's URL may spell as an address. */
static const struct lent_key *key_for(const struct proxy *proxy, const struct service *listener,
                                      const struct host *target)
{
    const struct lent_key *key = lent_key_on(&proxy->config, target);
    struct host address = {.name = "127.0.0.1", .port = target->port};
    return key || listener->kind != LISTEN_FORWARD ? key : lent_key_on(&proxy->config, &address);
}

bool session_wants(struct proxy *proxy, const struct service *listener, const struct host *target)
{
    bool by_name = listener->kind == LISTEN_BY_NAME;
    if (!by_name && listener->kind != LISTEN_FORWARD)
        return false;
    /* Company proxies take plain requests for port 80, but seldom a tunnel to it. */
    if (key_for(proxy, listener, target) ||
        (by_name && target->port == 80 && upstream_choose(&proxy->config, target, true)))
        return true;
    struct url url = {.tls = by_name && target->port != 80, *target};
    report_tokenless(proxy, &url, 0);
    url.server.name = "127.0.0.1";
    if (!by_name)
        report_tokenless(proxy, &url, 0);
    return false;
}

void session_start(struct proxy *proxy, const struct service *listener, int client,
                   const struct host *named)
{
    static const struct service judged = {.kind = LISTEN_BY_NAME};
    struct session *session = allocated(calloc(1, sizeof(*session)));
    const struct lent_key *key = named ? key_for(proxy, listener, named) : NULL;
    /* Such a listener holds the port of a real URL on the loopback. Requests that the key does not
     * cover are judged like any other. */
    if (listener->kind == LISTEN_CREDENTIAL && !listener->credential.prefix) {
        key = &listener->credential;
        listener = &judged;
    }
    LIST_INSERT_HEAD(&proxy->sessions, session, link);
    session->proxy = proxy;
    session->listener = listener;
    if (key) {
        session->named = key->url;
    } else if (named) {
        session->named = (struct url){.server = *named, .path = ""};
        session->named.server.name = pool_strdup(&session->pool, named->name);
    }
    session->timer = allocated(evtimer_new(proxy->base, on_timeout, session));
    link_client(session, client, NULL);
    advance(session);
}

static bool is_abandoned(const struct session *session)
{
    return session->client.ended;
}

bool session_drop_abandoned(struct proxy *proxy)
{
    struct session *session = oldest(proxy, is_abandoned);
    if (!session)
        return false;
    exchange_reset(session);
    advance(session);
    return true;
}
