/* Adapts llhttp's callbacks to buffers. */
#include "proxy/message.h"

#include <inttypes.h>
#include <strings.h>

#include "base/text.h"
#include "proxy/proxy.h"

enum {
    LARGE_PIECE = 8 * 1024
};

static const char *const hop_by_hop[] = {
    "Connection", "Proxy-Connection", "Keep-Alive", "Proxy-Authorization", "Proxy-Authenticate",
    "TE",         "Trailer",          "Upgrade",    "Transfer-Encoding",   "Content-Length",
    NULL,
};

static bool has_control(const char *bytes, size_t length)
{
    for (size_t i = 0; i < length; i++)
        if (((unsigned char)bytes[i] < ' ' && bytes[i] != '\t') || bytes[i] == '\x7f')
            return true;
    return false;
}

bool header_is_valid(const char *name, const char *value)
{
    return *name && !name[strspn(name, LETTERS DIGITS "!#$%&'*+-.^_`|~")] &&
           !has_control(value, strlen(value));
}

static int reject(struct http_message *message, const char *problem)
{
    message->problem = problem;
    message->stage = MESSAGE_BAD;
    return -1;
}

static int reject_size(struct http_message *message)
{
    message->too_large = true;
    return reject(message, "the head is over the limit of 64 KiB and 256 headers");
}

/* The head's parts come in pieces. What comes after the head is a trailer, which is dropped. */
static int on_piece(llhttp_t *parser, const char *bytes, size_t length)
{
    struct http_message *message = parser->data;
    if (message->stage != MESSAGE_HEAD)
        return 0;
    if (has_control(bytes, length))
        return reject(message, "the head holds a control character");
    return evbuffer_add(message->parts, bytes, length);
}

static int on_part_end(llhttp_t *parser)
{
    struct http_message *message = parser->data;
    if (message->stage != MESSAGE_HEAD)
        return 0;
    if (++message->part_count > 1 + 2 * HEADER_LIMIT)
        return reject_size(message);
    return evbuffer_add(message->parts, "", 1);
}

/* A response with no reason phrase reports no end of one, so the first name stands in for it. */
static int on_name(llhttp_t *parser, const char *bytes, size_t length)
{
    struct http_message *message = parser->data;
    if (!message->part_count && on_part_end(parser) < 0)
        return -1;
    return on_piece(parser, bytes, length);
}

static char *next_part(char **rest)
{
    char *part = *rest;
    *rest += strlen(part) + 1;
    return part;
}

static void take_parts(struct http_message *message)
{
    size_t size = evbuffer_get_length(message->parts);
    char *rest = pool_alloc(&message->pool, size + 1);
    evbuffer_remove(message->parts, rest, size);
    message->target = next_part(&rest);
    for (size_t taken = 1; taken + 2 <= message->part_count; taken += 2) {
        struct header header = {next_part(&rest)};
        header.value = text_trim(next_part(&rest));
        vec_push(&message->pool, &message->headers, header);
    }
}

static int check_header(struct http_message *message, const struct header *header)
{
    if (!header_is_valid(header->name, header->value))
        return reject(message, "a header's name is not valid");
    if (header_is(header, "Transfer-Encoding") &&
        (strcasecmp(header->value, "chunked") != 0 || !message->chunked))
        return reject(message, "the only transfer encoding is chunked");
    if (header_is(header, "Upgrade") && strcasecmp(header->value, "websocket") == 0)
        message->websocket = message->parser.upgrade;
    return 0;
}

static int on_head(llhttp_t *parser)
{
    struct http_message *message = parser->data;
    unsigned status = parser->status_code;
    bool has_length = parser->flags & F_CONTENT_LENGTH;
    take_parts(message);
    message->chunked = parser->flags & F_CHUNKED;
    message->chunk_output = message->chunked;
    message->length = has_length ? parser->content_length : UINT64_MAX;
    if (parser->http_major != 1)
        return reject(message, "the protocol is not HTTP/1");
    if (has_length && (message->chunked || message->length == UINT64_MAX))
        return reject(message, "the body's length is not valid");
    vec_each (header, &message->headers)
        if (check_header(message, header) < 0)
            return -1;
    /* Returning 1 would say the same, but a callback cannot both do that and pause. */
    if (message->bodiless || status / 100 == 1 || status == 204 || status == 304)
        parser->flags |= F_SKIPBODY;
    message->keep_alive = llhttp_should_keep_alive(parser);
    message->stage = MESSAGE_BODY;
    return HPE_PAUSED;
}

static int on_body(llhttp_t *parser, const char *bytes, size_t length)
{
    struct http_message *message = parser->data;
    if (!message->body || !length)
        return 0;
    if (message->chunk_output)
        evbuffer_add_printf(message->body, "%zx\r\n", length);
    /* A piece that is all body changes buffers with no copy. Small ones are packed instead. */
    message->moved = length >= LARGE_PIECE && length == evbuffer_get_contiguous_space(message->in);
    if ((message->moved ? evbuffer_remove_buffer(message->in, message->body, length)
                        : evbuffer_add(message->body, bytes, length)) < 0)
        return -1;
    return message->chunk_output ? evbuffer_add(message->body, "\r\n", 2) : 0;
}

static int on_end(llhttp_t *parser)
{
    struct http_message *message = parser->data;
    if (message->body && message->chunk_output)
        evbuffer_add_printf(message->body, "0\r\n\r\n");
    message->stage = MESSAGE_DONE;
    return HPE_PAUSED;
}

static const llhttp_settings_t settings = {
    .on_url = on_piece,
    .on_url_complete = on_part_end,
    .on_status = on_piece,
    .on_status_complete = on_part_end,
    .on_header_field = on_name,
    .on_header_field_complete = on_part_end,
    .on_header_value = on_piece,
    .on_header_value_complete = on_part_end,
    .on_headers_complete = on_head,
    .on_body = on_body,
    .on_message_complete = on_end,
};

/* Returns how many bytes it used. */
static size_t parse(struct http_message *message, const char *bytes, size_t length)
{
    llhttp_t *parser = &message->parser;
    llhttp_errno_t code = llhttp_execute(parser, bytes, length);
    if (code == HPE_PAUSED) {
        llhttp_resume(parser);
        return (size_t)(llhttp_get_error_pos(parser) - bytes);
    }
    if (code != HPE_OK && message->stage != MESSAGE_BAD)
        reject(message, code == HPE_PAUSED_H2_UPGRADE ? "HTTP/2 is not spoken here; use HTTP/1.1"
                                                      : llhttp_get_error_reason(parser));
    return length;
}

/* Parses from the front of `in`, which is not empty. */
static size_t parse_some(struct http_message *message, struct evbuffer *in, size_t most)
{
    size_t length = evbuffer_get_contiguous_space(in);
    length = length == 0 ? 1 : length < most ? length : most;
    message->in = in;
    message->moved = false;
    size_t used = parse(message, (const char *)evbuffer_pullup(in, (ssize_t)length), length);
    if (!message->moved)
        evbuffer_drain(in, used);
    return used;
}

void message_release(struct http_message *message)
{
    if (message->parts)
        evbuffer_free(message->parts);
    pool_release(&message->pool);
    *message = (struct http_message){0};
}

void message_begin(struct http_message *message, llhttp_type_t type)
{
    message_release(message);
    llhttp_init(&message->parser, type, &settings);
    message->parts = allocated(evbuffer_new());
    message->parser.data = message;
}

void message_read_head(struct http_message *message, struct evbuffer *in)
{
    while (message->stage == MESSAGE_HEAD && evbuffer_get_length(in)) {
        if (message->head_size == HEAD_LIMIT)
            reject_size(message);
        else
            message->head_size += parse_some(message, in, HEAD_LIMIT - message->head_size);
    }
    /* Once it goes on from its pause, the parser ends a message that has no body. */
    if (message->stage == MESSAGE_BODY)
        parse(message, "", 0);
}

void message_pass_body(struct http_message *message, struct evbuffer *in, struct evbuffer *out)
{
    message->body = out;
    while (message->stage == MESSAGE_BODY && evbuffer_get_length(in))
        parse_some(message, in, SIZE_MAX);
}

void message_pass_end(struct http_message *message, struct evbuffer *out)
{
    message->body = out;
    (void)llhttp_finish(&message->parser);
    if (message->stage != MESSAGE_DONE)
        reject(message, "the connection closed early");
}

static bool is_among(const char *name, const char *const *names)
{
    for (; *names; names++)
        if (strcasecmp(name, *names) == 0)
            return true;
    return false;
}

/* The headers that Connection declares to be for this hop alone. */
static const char *const *connection_options(struct pool *pool, const struct http_message *message)
{
    strings options = {0};
    vec_push(pool, &options, "Connection");
    vec_each (header, &message->headers) {
        if (!header_is(header, "Connection"))
            continue;
        char *rest = pool_strdup(pool, header->value);
        while (rest && options.count < HEADER_LIMIT)
            vec_push(pool, &options, text_trim(strsep(&rest, ",")));
    }
    return options.items;
}

void message_write_headers(const struct http_message *message, const char *const *drop, bool close,
                           struct evbuffer *out)
{
    AUTO_POOL struct pool pool = {0};
    const char *const *options = connection_options(&pool, message);
    vec_each (header, &message->headers) {
        const char *name = header->name;
        if (!is_among(name, hop_by_hop) && !is_among(name, options) && !is_among(name, drop))
            evbuffer_add_printf(out, "%s: %s\r\n", name, header->value);
    }
    if (message->chunk_output)
        evbuffer_add_printf(out, "Transfer-Encoding: chunked\r\n");
    else if (message->length != UINT64_MAX)
        evbuffer_add_printf(out, "Content-Length: %" PRIu64 "\r\n", message->length);
    if (message->websocket)
        evbuffer_add_printf(out, "Connection: Upgrade\r\nUpgrade: websocket\r\n");
    else if (close)
        evbuffer_add_printf(out, "Connection: close\r\n");
    evbuffer_add(out, "\r\n", 2);
}
