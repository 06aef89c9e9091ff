/* Adapts http-parser's callbacks to buffers. */
#include "proxy/message.h"

#include <inttypes.h>
#include <strings.h>

#include "base/text.h"
#include "proxy/proxy.h"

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

static int collect(struct http_message *message, buffer *text, const char *bytes, size_t length)
{
    if (has_control(bytes, length))
        return reject(message, "the head holds a control character");
    buffer_add(&message->pool, text, bytes, length);
    return 0;
}

static int on_target(http_parser *parser, const char *bytes, size_t length)
{
    struct http_message *message = parser->data;
    return collect(message, &message->target, bytes, length);
}

/* Names and values come in pieces. After the head they are trailers, which are dropped. */
static int on_name(http_parser *parser, const char *bytes, size_t length)
{
    struct http_message *message = parser->data;
    if (message->stage != MESSAGE_HEAD)
        return 0;
    if (message->in_value || !message->headers.count) {
        if (message->headers.count == HEADER_LIMIT)
            return reject_size(message);
        vec_push(&message->pool, &message->headers, (struct header){0});
    }
    message->in_value = false;
    return collect(message, &vec_last(&message->headers)->name, bytes, length);
}

static int on_value(http_parser *parser, const char *bytes, size_t length)
{
    struct http_message *message = parser->data;
    if (message->stage != MESSAGE_HEAD || !message->headers.count)
        return 0;
    message->in_value = true;
    return collect(message, &vec_last(&message->headers)->value, bytes, length);
}

static int check_header(struct http_message *message, struct header *header)
{
    const char *name = buffer_text(&header->name);
    const char *value = header->value.items ? text_trim(header->value.items) : "";
    if (!header_is_valid(name, value))
        return reject(message, "a header's name is not valid");
    if (strcasecmp(name, "Transfer-Encoding") == 0 &&
        (strcasecmp(value, "chunked") != 0 || !message->chunked))
        return reject(message, "the only transfer encoding is chunked");
    if (strcasecmp(name, "Upgrade") == 0 && strcasecmp(value, "websocket") == 0)
        message->websocket = message->parser.upgrade;
    return 0;
}

static int on_head(http_parser *parser)
{
    struct http_message *message = parser->data;
    unsigned status = parser->status_code;
    message->bodiless |= status / 100 == 1 || status == 204 || status == 304;
    message->chunked = parser->flags & F_CHUNKED;
    message->chunk_output = message->chunked;
    message->length = message->chunked ? UINT64_MAX : parser->content_length;
    if (parser->http_major != 1)
        return reject(message, "the protocol is not HTTP/1");
    vec_each (header, &message->headers)
        if (check_header(message, header) < 0)
            return -1;
    message->stage = MESSAGE_BODY;
    http_parser_pause(parser, 1);
    return message->bodiless; /* 1 tells the parser to expect no body */
}

static int on_body(http_parser *parser, const char *bytes, size_t length)
{
    struct http_message *message = parser->data;
    if (!message->body || !length)
        return 0;
    if (message->chunk_output)
        evbuffer_add_printf(message->body, "%zx\r\n", length);
    if (evbuffer_add(message->body, bytes, length) < 0)
        return -1;
    return message->chunk_output ? evbuffer_add(message->body, "\r\n", 2) : 0;
}

static int on_end(http_parser *parser)
{
    struct http_message *message = parser->data;
    if (message->body && message->chunk_output)
        evbuffer_add_printf(message->body, "0\r\n\r\n");
    message->stage = MESSAGE_DONE;
    http_parser_pause(parser, 1);
    return 0;
}

static size_t parse(struct http_message *message, const void *bytes, size_t length)
{
    static const http_parser_settings settings = {
        .on_url = on_target,
        .on_status = on_target,
        .on_header_field = on_name,
        .on_header_value = on_value,
        .on_headers_complete = on_head,
        .on_body = on_body,
        .on_message_complete = on_end,
    };
    size_t used = http_parser_execute(&message->parser, &settings, bytes, length);
    enum http_errno code = HTTP_PARSER_ERRNO(&message->parser);
    if (code == HPE_PAUSED)
        http_parser_pause(&message->parser, 0);
    else if (code != HPE_OK && message->stage != MESSAGE_BAD)
        reject(message, http_errno_description(code));
    return used;
}

/* Parses from the front of `in`, which is not empty. */
static size_t parse_some(struct http_message *message, struct evbuffer *in, size_t most)
{
    size_t length = evbuffer_get_contiguous_space(in);
    length = length == 0 ? 1 : length < most ? length : most;
    size_t used = parse(message, evbuffer_pullup(in, (ssize_t)length), length);
    evbuffer_drain(in, used);
    return used;
}

void message_release(struct http_message *message)
{
    pool_release(&message->pool);
    *message = (struct http_message){0};
}

void message_begin(struct http_message *message, enum http_parser_type type)
{
    message_release(message);
    http_parser_init(&message->parser, type);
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
    /* The parser paused before the head's last byte. With it, it says whether a body follows. */
    if (message->stage == MESSAGE_BODY) {
        parse_some(message, in, 1);
        message->keep_alive = http_should_keep_alive(&message->parser);
    }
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
    parse(message, "", 0);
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
        if (strcasecmp(buffer_text(&header->name), "Connection") != 0)
            continue;
        char *rest = pool_strdup(pool, buffer_text(&header->value));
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
        const char *name = buffer_text(&header->name);
        if (!is_among(name, hop_by_hop) && !is_among(name, options) && !is_among(name, drop))
            evbuffer_add_printf(out, "%s: %s\r\n", name, buffer_text(&header->value));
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
