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
#include "proxy/request.h"
#include "proxy/tls.h"
#include "proxy/tunnel.h"

enum {
    LINGER_SECONDS = 5,
};

static void advance(struct session *session);

static void release(struct session *session)
{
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
    if (problem && !session->secured && session->listener->kind == LISTEN_CREDENTIAL)
        journal_warn(session->proxy->journal, "credential %s was not sent: TLS to %s failed: %s",
                     session->listener->credential.name, session->origin, problem);
    if (what & BEV_EVENT_ERROR)
        session->problem = problem ? problem : strerror(code);
    /* A server that refuses a body may stop reading it, and its answer is still to be read. Under
     * TLS, libevent has then stopped reading without saying so; `regulate` starts it again. */
    if (what & (BEV_EVENT_ERROR | BEV_EVENT_EOF)) {
        session->server.ended |= (what & BEV_EVENT_READING) || !(what & BEV_EVENT_WRITING);
        session->deaf = true;
        bufferevent_disable(link, EV_READ | EV_WRITE);
    }
    advance(session);
}

static void become_tunnel(struct session *session, int server)
{
    static const char established[] = "HTTP/1.1 200 Connection established\r\n\r\n";
    int client = bufferevent_getfd(session->client.link);
    bufferevent_disable(session->client.link, EV_READ | EV_WRITE);
    bufferevent_setfd(session->client.link, -1);
    /* The socket is full only if the client has left earlier answers unread. */
    if (send(client, established, strlen(established), 0) != (ssize_t)strlen(established))
        (void)shutdown(client, SHUT_RDWR);
    session->proxy->connections++;
    tunnel_start(session->proxy, client, server, input(&session->client));
    session->state = CLOSED;
}

static void use_server(struct session *session, const struct dial_outcome *outcome)
{
    struct proxy *proxy = session->proxy;
    session->upstream = outcome->upstream;
    session->server.link =
        session->url.tls ? tls_connect(proxy->tls, proxy->base, outcome->fd, &session->url.server)
                         : bufferevent_socket_new(proxy->base, outcome->fd, BEV_OPT_CLOSE_ON_FREE);
    if (!session->server.link) {
        exchange_fail(session, "the connection could not be set up");
        return;
    }
    bufferevent_setcb(session->server.link, on_bytes, on_bytes, on_server_event, session);
    if (session->url.tls)
        set_timer(session, DIAL_SECONDS);
    exchange_begin(session);
}

static void on_dialled(void *context, const struct dial_outcome *outcome)
{
    struct session *session = context;
    session->dial = NULL;
    if (outcome->fd < 0)
        exchange_explain(session, outcome->record);
    else if (session->request.parser.method == HTTP_CONNECT)
        become_tunnel(session, outcome->fd);
    else
        use_server(session, outcome);
    advance(session);
}

/* Only a request for the very same origin shares a connection, and with it a verdict. */
static void find_server(struct session *session)
{
    struct pool *pool = &session->request.pool;
    bool tunnel = session->request.parser.method == HTTP_CONNECT;
    const char *origin = pool_printf(pool, "%s://%s", session->url.tls ? "https" : "http",
                                     host_format(pool, &session->url.server));
    if (!tunnel && session->origin && same(session->origin, origin)) {
        session->reused = true;
        exchange_begin(session);
        return;
    }
    exchange_drop_server(session);
    session->origin = allocated(strdup(origin));
    session->state = DIALLING;
    session->dial =
        dial_start(session->proxy, session->listener, &session->url.server,
                   tunnel || session->url.tls ? DIAL_STREAM : DIAL_HTTP, on_dialled, session);
}

static void read_request(struct session *session)
{
    struct http_message *request = &session->request;
    struct error err;
    if (session->server.link && (session->deaf || evbuffer_get_length(input(&session->server))))
        exchange_drop_server(session);
    if (evbuffer_get_length(output(&session->client)))
        return;
    message_read_head(request, input(&session->client));
    if (request->stage == MESSAGE_HEAD) {
        if (session->client.ended)
            session->state = CLOSED;
        else if (!evtimer_pending(session->timer, NULL))
            set_timer(session, HEAD_SECONDS);
        return;
    }
    evtimer_del(session->timer);
    if (request->stage == MESSAGE_BAD) {
        exchange_refuse(session,
                        request->too_large ? HTTP_STATUS_REQUEST_HEADER_FIELDS_TOO_LARGE
                                           : HTTP_STATUS_BAD_REQUEST,
                        request->problem);
        return;
    }
    unsigned status =
        request_route(request, session->listener, &session->named, &session->url, &err);
    if (status)
        exchange_refuse(session, status, err.text);
    else
        find_server(session);
}

static void close_gently(struct session *session)
{
    evbuffer_drain(input(&session->client), evbuffer_get_length(input(&session->client)));
    if (evbuffer_get_length(output(&session->client)))
        return;
    if (session->client.ended) {
        session->state = CLOSED;
    } else if (session->state == FLUSHING) {
        (void)shutdown(bufferevent_getfd(session->client.link), SHUT_WR);
        set_timer(session, LINGER_SECONDS);
        session->state = LINGERING;
    }
}

/* Not by watermarks: libevent 2.1.12 spins on input that stays above one. */
static void regulate(const struct side *side)
{
    if (!side->link)
        return;
    bool wanted = !side->ended && has_room(input(side));
    bool reading = bufferevent_get_enabled(side->link) & EV_READ;
    if (wanted && !reading)
        bufferevent_enable(side->link, EV_READ);
    else if (reading && !wanted)
        bufferevent_disable(side->link, EV_READ);
}

static bool is_sending(const struct session *session)
{
    if (session->state != EXCHANGING && session->state != UPGRADED)
        return session->state == DIALLING;
    return session->request.stage == MESSAGE_BODY || evbuffer_get_length(output(&session->server));
}

static void advance(struct session *session)
{
    enum state before;
    do {
        before = session->state;
        if (before == AWAITING_REQUEST)
            read_request(session);
        else if (before == EXCHANGING)
            exchange_continue(session);
        else if (before == UPGRADED)
            exchange_relay(session);
        else if (before == FLUSHING || before == LINGERING)
            close_gently(session);
    } while (session->state != before);
    session->proxy->sending -= session->sending;
    session->sending = is_sending(session);
    session->proxy->sending += session->sending;
    if (session->state == CLOSED) {
        release(session);
        return;
    }
    regulate(&session->client);
    regulate(&session->server);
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
        exchange_break_off(session);
    else
        session->state = CLOSED;
    advance(session);
}

void session_start(struct proxy *proxy, const struct service *listener, int client,
                   const struct host *named)
{
    struct session *session = allocated(calloc(1, sizeof(*session)));
    session->proxy = proxy;
    session->listener = listener;
    if (named) {
        session->named = *named;
        session->named.name = pool_strdup(&session->pool, named->name);
    }
    session->timer = allocated(evtimer_new(proxy->base, on_timeout, session));
    session->client.link =
        allocated(bufferevent_socket_new(proxy->base, client, BEV_OPT_CLOSE_ON_FREE));
    bufferevent_setcb(session->client.link, on_bytes, on_bytes, on_client_event, session);
    message_begin(&session->request, HTTP_REQUEST);
    advance(session);
}
