/* Moves a message from one buffer, through its parser, into another. */
#include "proxy/message.h"

#include <inttypes.h>
#include <openssl/evp.h>

#include "proxy/parsers.h"
#include "proxy/proxy.h"

enum {
    LARGE_PIECE = 8 * 1024,
    OPTION_LIMIT = 256,
};

static const char *const hop_by_hop[] = {
    "Connection", "Proxy-Connection", "Keep-Alive", "Proxy-Authorization", "Proxy-Authenticate",
    "TE",         "Trailer",          "Upgrade",    "Transfer-Encoding",   "Content-Length",
    NULL,
};

bool header_is_valid(const char *name, const char *value)
{
    for (; *value; value++)
        if (is_control(*value))
            return false;
    return *name && !name[strspn(name, TOKEN_CHARACTERS)];
}

const char *header_base64(struct pool *pool, const char *bytes, size_t length)
{
    unsigned char *encoded = pool_alloc(pool, 2 * length + 4);
    EVP_EncodeBlock(encoded, (const unsigned char *)bytes, (int)length);
    return (const char *)encoded;
}

int message_reject(struct http_message *message, const char *problem)
{
    message->problem = problem;
    message->stage = MESSAGE_BAD;
    return -1;
}

int message_reject_size(struct http_message *message)
{
    message->too_large = true;
    return message_reject(message, message->type == HTTP_REQUEST
                                       ? "the head is over the limit of 64 KiB and 256 headers"
                                       : "the head is over the limit of 300 KiB and 5000 headers");
}

int message_add_body(struct http_message *message, const char *bytes, size_t length)
{
    if (!message->body || !length)
        return 0;
    if (message->chunk_output)
        evbuffer_add_printf(message->body, "%zx\r\n", length);
    /* A piece that is all body changes buffers with no copy. Small ones are packed instead. */
    message->moved = length >= LARGE_PIECE && length == evbuffer_get_contiguous_space(message->in);
    if ((message->moved ? evbuffer_remove_buffer(message->in, message->body, length)
                        : evbuffer_add(message->body, bytes, length)) < 0 ||
        (message->chunk_output && evbuffer_add(message->body, "\r\n", 2) < 0))
        return message_reject(message, "the helper is out of memory");
    return 0;
}

void message_finish(struct http_message *message)
{
    if (message->body && message->chunk_output)
        evbuffer_add_printf(message->body, "0\r\n\r\n");
    message->stage = MESSAGE_DONE;
}

/* Parses from the front of `in`, which is not empty. */
static size_t parse_some(struct http_message *message, struct evbuffer *in, size_t most)
{
    size_t length = evbuffer_get_contiguous_space(in);
    length = length == 0 ? 1 : length < most ? length : most;
    message->in = in;
    message->moved = false;
    const char *bytes = (const char *)evbuffer_pullup(in, (ssize_t)length);
    size_t used = message->type == HTTP_REQUEST ? parse_request(message, bytes, length)
                                                : parse_response(message, bytes, length);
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
    message->type = type;
    message->length = NO_LENGTH;
    message->parts = allocated(evbuffer_new());
}

void message_read_head(struct http_message *message, struct evbuffer *in)
{
    size_t limit = message->type == HTTP_REQUEST ? REQUEST_HEAD_LIMIT : RESPONSE_HEAD_LIMIT;
    while (message->stage == MESSAGE_HEAD && evbuffer_get_length(in)) {
        if (message->head_size == limit)
            message_reject_size(message);
        else
            message->head_size += parse_some(message, in, limit - message->head_size);
    }
}

void message_pass_body(struct http_message *message, struct evbuffer *in, struct evbuffer *out)
{
    message->body = out;
    while (message->stage == MESSAGE_BODY && evbuffer_get_length(in))
        parse_some(message, in, SIZE_MAX);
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
        while (rest && options.count < OPTION_LIMIT)
            vec_push(pool, &options, text_trim(strsep(&rest, ",")));
    }
    return options.items;
}

bool message_has_option(const struct http_message *message, const char *option)
{
    AUTO_POOL struct pool pool = {0};
    return is_among(option, connection_options(&pool, message));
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
    if (message->codings)
        evbuffer_add_printf(out, "Transfer-Encoding: %s%s\r\n", message->codings,
                            message->chunk_output ? ", chunked" : "");
    else if (message->chunk_output)
        evbuffer_add_printf(out, "Transfer-Encoding: chunked\r\n");
    else if (message->length != NO_LENGTH)
        evbuffer_add_printf(out, "Content-Length: %" PRIu64 "\r\n", message->length);
    if (message->websocket)
        evbuffer_add_printf(out, "Connection: Upgrade\r\nUpgrade: websocket\r\n");
    else if (close)
        evbuffer_add_printf(out, "Connection: close\r\n");
    evbuffer_add(out, "\r\n", 2);
}
