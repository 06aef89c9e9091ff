/* One HTTP message passing through. Nothing is copied as it came: the head is written anew and the
 * body framed anew, so that the two ends cannot disagree on where it stops. */
#pragma once

#include <event2/buffer.h>
#include <llhttp.h>
#include <strings.h>

#include "base/text.h"

#define TOKEN_CHARACTERS LETTERS DIGITS "!#$%&'*+-.^_`|~"
#define NO_LENGTH UINT64_MAX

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
    struct pool pool;
    llhttp_type_t type;
    enum message_stage stage;
    bool bodiless; /* set by the caller, for the answer to HEAD or CONNECT */
    bool chunk_output;
    bool too_large; /* this and `problem` are set with MESSAGE_BAD */
    const char *problem;

    /* Known once the head is read. */
    const char *method, *target; /* of a request */
    const char *reason;          /* of a response, as is `status` */
    const char *codings;         /* the transfer codings other than chunked, or NULL */
    VEC(struct header) headers;
    uint64_t length;
    unsigned status;
    bool is_http_1_0, chunked, keep_alive, websocket;

    /* These are private to the parsers. */
    size_t head_size;
    struct evbuffer *in, *body;
    struct evbuffer *parts; /* a request's head so far, or a response's unfinished line */
    llhttp_t parser;
    size_t part_count; /* of a request: its target, names and values; of a response: its headers */
    buffer fields;     /* a response's header lines, each after a NUL */
    uint64_t left;     /* of a response's body, or of its chunk */
    enum chunk_line {
        CHUNK_SIZE,
        CHUNK_END,
        CHUNK_TRAILER,
    } next_line;
    bool moved; /* the piece being parsed has left `in` */
};

/* Starts a new message in a zeroed or a used struct. */
void message_begin(struct http_message *message, llhttp_type_t type);
void message_release(struct http_message *message);

/* Each consumes what belongs to its part and advances `stage`. With no `out` the body is lost. */
void message_read_head(struct http_message *message, struct evbuffer *in);
void message_pass_body(struct http_message *message, struct evbuffer *in, struct evbuffer *out);

/* Writes the headers that are meant for the far end, but for those in the NULL-terminated `drop`,
 * then those that frame the body, and the empty line. */
void message_write_headers(const struct http_message *message, const char *const *drop, bool close,
                           struct evbuffer *out);

bool header_is_valid(const char *name, const char *value);
const char *header_base64(struct pool *pool, const char *bytes, size_t length);

static inline bool header_is(const struct header *header, const char *name)
{
    return strcasecmp(header->name, name) == 0;
}

static inline bool method_is(const struct http_message *request, const char *method)
{
    return same(request->method, method);
}
