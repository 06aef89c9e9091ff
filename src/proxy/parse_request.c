/* Reads a request with llhttp, strictly: its sender is not trusted, and a key may be added to it.
 */
#include "proxy/parsers.h"
#include "proxy/proxy.h"

/* The head's parts come in pieces. What comes after the head is a trailer, which is dropped. */
static int on_piece(llhttp_t *parser, const char *bytes, size_t length)
{
    struct http_message *request = parser->data;
    if (request->stage != MESSAGE_HEAD)
        return 0;
    for (size_t i = 0; i < length; i++)
        if (is_control(bytes[i]))
            return message_reject(request, "the head holds a control character");
    return evbuffer_add(request->parts, bytes, length);
}

static int on_part_end(llhttp_t *parser)
{
    struct http_message *request = parser->data;
    if (request->stage != MESSAGE_HEAD)
        return 0;
    if (++request->part_count > 1 + 2 * REQUEST_HEADER_LIMIT)
        return message_reject_size(request);
    return evbuffer_add(request->parts, "", 1);
}

static char *take_parts(struct http_message *request)
{
    size_t size = evbuffer_get_length(request->parts);
    char *parts = pool_alloc(&request->pool, size + 1);
    evbuffer_remove(request->parts, parts, size);
    return parts;
}

static char *next_part(char **rest)
{
    char *part = *rest;
    *rest += strlen(part) + 1;
    return part;
}

static int add_header(struct http_message *request, struct header header)
{
    if (!header_is_valid(header.name, header.value))
        return message_reject(request, "a header's name is not valid");
    if (header_is(&header, "Transfer-Encoding") &&
        (strcasecmp(header.value, "chunked") != 0 || !request->chunked))
        return message_reject(request, "the only transfer encoding is chunked");
    if (header_is(&header, "Upgrade") && strcasecmp(header.value, "websocket") == 0)
        request->websocket = request->parser.upgrade;
    vec_push(&request->pool, &request->headers, header);
    return 0;
}

static int on_head(llhttp_t *parser)
{
    struct http_message *request = parser->data;
    bool has_length = parser->flags & F_CONTENT_LENGTH;
    request->chunked = request->chunk_output = parser->flags & F_CHUNKED;
    request->length = has_length ? parser->content_length : NO_LENGTH;
    request->is_http_1_0 = parser->http_minor == 0;
    request->keep_alive = llhttp_should_keep_alive(parser);
    if (parser->http_major != 1)
        return message_reject(request, parser->http_major == 2
                                           ? "HTTP/2 is not spoken here; use HTTP/1.1"
                                           : "the protocol is not HTTP/1");
    if (has_length && (request->chunked || request->length == NO_LENGTH))
        return message_reject(request, "the body's length is not valid");
    char *rest = take_parts(request);
    request->target = next_part(&rest);
    for (size_t taken = 1; taken + 2 <= request->part_count; taken += 2) {
        const char *name = next_part(&rest);
        if (add_header(request, (struct header){name, text_trim(next_part(&rest))}) < 0)
            return -1;
    }
    request->stage = MESSAGE_BODY;
    return HPE_PAUSED;
}

static int on_body(llhttp_t *parser, const char *bytes, size_t length)
{
    return message_add_body(parser->data, bytes, length);
}

static int on_end(llhttp_t *parser)
{
    message_finish(parser->data);
    return HPE_PAUSED;
}

static const llhttp_settings_t callbacks = {
    .on_url = on_piece,
    .on_url_complete = on_part_end,
    .on_header_field = on_piece,
    .on_header_field_complete = on_part_end,
    .on_header_value = on_piece,
    .on_header_value_complete = on_part_end,
    .on_headers_complete = on_head,
    .on_body = on_body,
    .on_message_complete = on_end,
};

static size_t run_parser(struct http_message *request, const char *bytes, size_t length)
{
    llhttp_t *parser = &request->parser;
    llhttp_errno_t code = llhttp_execute(parser, bytes, length);
    if (code == HPE_PAUSED) {
        llhttp_resume(parser);
        return (size_t)(llhttp_get_error_pos(parser) - bytes);
    }
    if (code != HPE_OK && request->stage != MESSAGE_BAD)
        message_reject(request, llhttp_get_error_reason(parser));
    return length;
}

/* A method is any token, but llhttp knows a fixed list. So llhttp is given a stand-in, which is
 * enough because only CONNECT changes how the rest is read. */
static void read_method(struct http_message *request, char c)
{
    bool begun = evbuffer_get_length(request->parts);
    if (c && strchr(TOKEN_CHARACTERS, c)) {
        evbuffer_add(request->parts, &c, 1);
    } else if (begun && c == ' ') {
        request->method = take_parts(request);
        const char *stand_in = method_is(request, "CONNECT") ? "CONNECT " : "PUT ";
        llhttp_init(&request->parser, HTTP_REQUEST, &callbacks);
        request->parser.data = request;
        run_parser(request, stand_in, strlen(stand_in));
    } else if (begun || (c != '\r' && c != '\n')) {
        message_reject(request, "the method is not valid");
    }
}

size_t parse_request(struct http_message *request, const char *bytes, size_t length)
{
    if (!request->method) {
        read_method(request, *bytes);
        return 1;
    }
    bool in_head = request->stage == MESSAGE_HEAD;
    size_t used = run_parser(request, bytes, length);
    /* Once it goes on from its pause, the parser ends a request that has no body. */
    if (in_head && request->stage == MESSAGE_BODY)
        run_parser(request, "", 0);
    return used;
}
