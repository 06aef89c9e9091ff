/* Streams one request to its server and the response back, or answers in the server's place. */
#include "proxy/exchange.h"

#include <stdlib.h>

#include "base/text.h"
#include "proxy/lent_keys.h"
#include "proxy/request.h"
#include "proxy/sockets.h"

enum {
    DOWNLOAD_WINDOW = 4 * WINDOW, /* for a response's body on its way to the client */
    LARGE_READ = 4096,
};

void exchange_drop_server(struct session *session)
{
    if (session->server.link)
        bufferevent_free(session->server.link);
    free(session->origin);
    session->server = (struct side){0};
    session->origin = NULL;
    session->problem = NULL;
    session->reused = session->write_closed = session->secured = false;
}

/* The client still gets what is on its way to it. */
static void close_after_flush(struct session *session, enum ending ending)
{
    session->client.ending = ending;
    exchange_drop_server(session);
    evtimer_del(&session->timer);
    session->state = FLUSHING;
}

void exchange_reset(struct session *session)
{
    socket_reset_on_close(bufferevent_getfd(session->client.link), true);
    session->state = CLOSED;
}

static void answer(struct session *session, unsigned status, const char *text)
{
    const char *response = refusal_format(&session->pool, status, text);
    evbuffer_add(output(&session->client), response, strlen(response));
    close_after_flush(session, END_CLEAN);
}

void exchange_refuse(struct session *session, unsigned status, const char *reason)
{
    journal_record(&(struct log_record){session->listener, VERDICT_DENIED, reason});
    answer(session, status, reason);
}

static const char *why_no_key(struct pool *pool, const struct lent_key *key)
{
    if (!key)
        return "";
    return pool_printf(pool, "[credential %s] is only for %s under %s/. ", key->name,
                       key->methods.count ? text_join(pool, &key->methods, " and ") : "requests",
                       key->url.path);
}

void exchange_explain(struct session *session, const struct log_record *record)
{
    struct pool *pool = &session->pool;
    const char *target = host_format(pool, record->target), *why = record->reason;
    if (record->verdict == VERDICT_FAILED) {
        answer(session, HTTP_STATUS_BAD_GATEWAY,
               pool_printf(pool, "cannot reach %s: %s", target, why));
        return;
    }
    const char *remedy = journal_advice(pool, record);
    answer(session, HTTP_STATUS_FORBIDDEN,
           pool_printf(pool, "%s is refused: %s. %s%s", target, why,
                       why_no_key(pool, session->route.missed), remedy));
}

void exchange_fail(struct session *session, const char *reason)
{
    struct log_record record = {session->route.by, VERDICT_FAILED, reason,
                                &session->route.url.server};
    journal_record(&record);
    exchange_explain(session, &record);
}

static void await_response(struct session *session)
{
    message_begin(&session->response, HTTP_RESPONSE);
    session->response.bodiless = method_is(&session->request, "HEAD");
    session->answering = false;
}

void exchange_begin(struct session *session)
{
    session->key_version = session->route.by->credential.version;
    request_write_head(&session->request, &session->route, session->upstream,
                       output(&session->server));
    await_response(session);
    session->state = EXCHANGING;
}

static void pass_request_body(struct session *session)
{
    struct http_message *request = &session->request;
    if (session->write_closed || has_room(output(&session->server)))
        message_pass_body(request, input(&session->client),
                          session->write_closed ? NULL : output(&session->server));
    if (request->stage == MESSAGE_BAD && !session->answering)
        exchange_refuse(session, HTTP_STATUS_BAD_REQUEST, request->problem);
    else if (request->stage == MESSAGE_BAD ||
             (request->stage == MESSAGE_BODY && is_drained(&session->client)))
        exchange_reset(session);
}

static void write_response_head(struct session *session)
{
    struct http_message *response = &session->response;
    unsigned status = response->status;
    bool old_client = session->request.is_http_1_0, interim = status / 100 == 1;
    response->chunk_output &= !old_client;
    bool unframed =
        response->stage != MESSAGE_DONE && !response->chunk_output && response->length == NO_LENGTH;
    session->last = old_client || unframed || !session->request.keep_alive;
    /* This body ends with the connection, so the helper's death must show as a reset. */
    if (unframed)
        socket_reset_on_close(bufferevent_getfd(session->client.link), true);
    if ((status == HTTP_STATUS_UNAUTHORIZED || status == HTTP_STATUS_FORBIDDEN) &&
        session->route.by->kind != LISTEN_CREDENTIAL)
        report_tokenless(&session->route.url, status);
    if (!interim || !old_client) {
        evbuffer_add_printf(output(&session->client), "HTTP/1.1 %03u %s\r\n", status,
                            response->reason);
        message_write_headers(response, (const char *[]){NULL}, session->last && !interim,
                              output(&session->client));
    }
    if (status == HTTP_STATUS_SWITCHING_PROTOCOLS)
        session->state = UPGRADED;
    else if (interim)
        await_response(session);
    else
        session->answering = true;
}

/* Squid's error pages can quote the request, and with it the proxy's password. */
static bool is_upstreams_own(const struct http_message *response)
{
    vec_each (header, &response->headers)
        if (header_is(header, "X-Squid-Error"))
            return true;
    return response->status == HTTP_STATUS_PROXY_AUTHENTICATION_REQUIRED;
}

/* Returns whether it got a head, after which another may be waiting. */
static bool read_response_head(struct session *session)
{
    struct http_message *response = &session->response;
    message_read_head(response, input(&session->server));
    unsigned status = response->status;
    if (response->stage == MESSAGE_HEAD) {
        /* An idle connection may close just as it is used. The client sees that, and retries. */
        if (session->server.ended && session->reused && !response->head_size)
            close_after_flush(session, session->server.ending);
        else if (session->server.ended)
            exchange_fail(session,
                          session->problem ? session->problem : "it closed the connection");
        return false;
    }
    if (response->stage == MESSAGE_BAD)
        exchange_fail(session, response->problem);
    else if (session->upstream && is_upstreams_own(response))
        exchange_fail(session, pool_printf(&session->pool,
                                           "upstream proxy: it answered with status %u", status));
    else if (status == HTTP_STATUS_SWITCHING_PROTOCOLS &&
             !(session->request.websocket && response->websocket))
        exchange_fail(session, "it switched protocols unasked");
    /* The request is not kept, so the client must repeat it: a 503 asks that, a 401 does not. */
    else if (status == HTTP_STATUS_UNAUTHORIZED &&
             lent_key_may_recover(&session->route.by->credential, session->key_version))
        answer(session, HTTP_STATUS_SERVICE_UNAVAILABLE, "the login is being renewed; try again");
    else
        write_response_head(session);
    return true;
}

/* libevent reads one piece in each turn of its loop. After a large piece more is usually waiting,
 * so it is told to read again at once. The window fills, which gives other sessions their turn. */
static void fill_download_window(struct session *session)
{
    struct evbuffer *out = output(&session->client);
    size_t before = evbuffer_get_length(out);
    if (before >= DOWNLOAD_WINDOW)
        return;
    message_pass_body(&session->response, input(&session->server), out);
    size_t after = evbuffer_get_length(out);
    if (after - before >= LARGE_READ && after < DOWNLOAD_WINDOW)
        event_base_active_by_fd(proxy.base, bufferevent_getfd(session->server.link), EV_READ);
}

static void pass_response_body(struct session *session)
{
    struct http_message *response = &session->response;
    fill_download_window(session);
    if (response->stage == MESSAGE_BODY && !is_drained(&session->server))
        return;
    if (response->stage != MESSAGE_DONE) {
        /* The client's connection ends as the server's did. But an HTTP/1.0 client, which gets no
         * chunks, could not tell that the last one is missing. */
        bool reset =
            response->stage == MESSAGE_BAD || (response->chunked && !response->chunk_output);
        close_after_flush(session, reset ? END_RESET : session->server.ending);
    } else if (session->last || session->request.stage != MESSAGE_DONE) {
        close_after_flush(session, END_CLEAN);
    } else {
        if (!response->keep_alive)
            exchange_drop_server(session);
        message_release(response);
        message_begin(&session->request, HTTP_REQUEST);
        evtimer_del(&session->timer);
        session->state = AWAITING_REQUEST;
    }
}

void exchange_continue(struct session *session)
{
    /* A client that has stopped sending has usually left, so a silent server gets a time limit. */
    if (session->client.ended)
        set_timer(session, HEAD_SECONDS);
    pass_request_body(session);
    while (session->state == EXCHANGING && !session->answering)
        if (!has_room(output(&session->client)) || !read_response_head(session))
            return;
    if (session->state == EXCHANGING)
        pass_response_body(session);
}

void exchange_relay(struct session *session)
{
    if (has_room(output(&session->server)))
        evbuffer_add_buffer(output(&session->server), input(&session->client));
    if (has_room(output(&session->client)))
        evbuffer_add_buffer(output(&session->client), input(&session->server));
    if (is_drained(&session->server)) {
        close_after_flush(session, session->server.ending);
    } else if (is_drained(&session->client) && !evbuffer_get_length(output(&session->server))) {
        (void)shutdown(bufferevent_getfd(session->server.link), SHUT_WR);
        set_timer(session, HEAD_SECONDS);
    }
}
