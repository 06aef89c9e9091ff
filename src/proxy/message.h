/* One HTTP message passing through, read by llhttp. Nothing is copied as it came: the head is
 * written anew and the body framed anew, so that the two ends cannot disagree on where it stops. */
#pragma once

#include <event2/buffer.h>
#include <llhttp.h>
#include <strings.h>

#include "base/pool.h"

struct header {
    const char *name, *value;
};

enum message_stage {
    MESSAGE_HEAD,
    MESSAGE_BODY,
    MESSAGE_DONE,
    MESSAGE_BAD,
};

struct http_message {
    llhttp_t parser;
    struct pool pool;
    enum message_stage stage;
    bool bodiless; /* set by the caller, for the answer to HEAD or CONNECT */
    bool chunk_output;

    /* Known once the head is read. */
    const char *target; /* of a request; a response's reason phrase */
    VEC(struct header) headers;
    uint64_t length; /* UINT64_MAX if none was given */
    bool chunked, keep_alive, websocket;

    const char *problem; /* when MESSAGE_BAD */
    bool too_large;

    size_t head_size;
    struct evbuffer *parts; /* the target, the names and the values so far, each ended by a NUL */
    size_t part_count;
    struct evbuffer *in, *body;
    bool moved; /* the piece being parsed has left `in` */
};

/* Starts a new message in a zeroed or a used struct. */
void message_begin(struct http_message *message, llhttp_type_t type);
void message_release(struct http_message *message);

/* Each consumes what belongs to its part and advances `stage`. With no `out` the body is lost. */
void message_read_head(struct http_message *message, struct evbuffer *in);
void message_pass_body(struct http_message *message, struct evbuffer *in, struct evbuffer *out);
/* Tells it that no more bytes will come, which ends some bodies and breaks the others. */
void message_pass_end(struct http_message *message, struct evbuffer *out);

/* Writes the headers that are meant for the far end, but for those in the NULL-terminated `drop`,
 * then those that frame the body, and the empty line. */
void message_write_headers(const struct http_message *message, const char *const *drop, bool close,
                           struct evbuffer *out);

bool header_is_valid(const char *name, const char *value);

static inline bool header_is(const struct header *header, const char *name)
{
    return strcasecmp(header->name, name) == 0;
}
