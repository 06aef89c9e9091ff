/* The inside of a session, which session.c drives and exchange.c moves one request through. */
#pragma once

#include <event2/bufferevent.h>

#include "proxy/dial.h"
#include "proxy/request.h"
#include "proxy/tls.h"

enum {
    WINDOW = 32 * 1024 /* a buffer that holds this much gets no more */
};

enum session_state {
    AWAITING_REQUEST,
    DIALLING,
    EXCHANGING,
    UPGRADED,  /* a WebSocket */
    FLUSHING,  /* the last bytes are on their way to the client */
    LINGERING, /* closing with input unread would be a reset, which can overtake the answer */
    CLOSED,
};

struct side {
    struct bufferevent *link;
    bool ended;         /* this peer will send no more */
    enum ending ending; /* of the server: how it closed; of the client: how it is to be closed */
    bool corked;
};

struct session {
    LIST_ENTRY(session) link;
    const struct service *listener;
    struct pool pool;
    struct url named; /* the server that the client dialled; its path is NULL if there is none */
    struct handshake handshake;
    enum session_state state;
    struct event timer;
    struct side client, server;
    struct http_message request, response;
    struct route route;   /* of the request */
    unsigned key_version; /* of the value that was sent with it */
    struct dial *dial;
    bool has_turn; /* it may read a large head; see take_or_pass_turn() */

    /* These describe the server's connection, which outlasts a request. */
    char *origin;
    const struct service *granted_by;
    const struct upstream *upstream;
    const char *problem; /* why it broke */
    bool reused, secured;
    bool write_closed;    /* it takes no more bytes */
    bool answering, last; /* the response has begun; no request will follow it */
};

static inline struct evbuffer *input(const struct side *side)
{
    return bufferevent_get_input(side->link);
}

static inline struct evbuffer *output(const struct side *side)
{
    return bufferevent_get_output(side->link);
}

static inline bool has_room(const struct evbuffer *bytes)
{
    return evbuffer_get_length(bytes) < WINDOW;
}

static inline bool is_drained(const struct side *side)
{
    return side->ended && !evbuffer_get_length(input(side));
}

static inline void set_timer(struct session *session, time_t seconds)
{
    evtimer_add(&session->timer, &(struct timeval){.tv_sec = seconds});
}

/* Sends the request's head to the connected server. */
void exchange_begin(struct session *session);
/* These move what the buffers allow: of a request and its response, or of a WebSocket. */
void exchange_continue(struct session *session);
void exchange_relay(struct session *session);
void exchange_drop_server(struct session *session);

/* Ways to end the session: with a bad request, a dial's record, a server's failure, or a reset. */
void exchange_refuse(struct session *session, unsigned status, const char *reason);
void exchange_explain(struct session *session, const struct log_record *record);
void exchange_fail(struct session *session, const char *reason);
void exchange_reset(struct session *session);
