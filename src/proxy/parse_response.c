/* Reads a response as leniently as curl does, which no setting of llhttp 8 can. Leniency is safe
 * here because the client only ever sees the one reading that message.c writes anew. */
#include <stdio.h>
#include <stdlib.h>

#include "proxy/parsers.h"
#include "proxy/proxy.h"

static void read_status_line(struct http_message *response, char *line)
{
    char version[4], status[4];
    int end = 0;
    if (strncasecmp(line, "HTTP/", strlen("HTTP/")) != 0 ||
        sscanf(line, "%*5c%3[0-9.] %3[0-9]%n", version, status, &end) != 2 ||
        (response->status = (unsigned)strtoul(status, NULL, 10)) < HTTP_STATUS_CONTINUE) {
        message_reject(response, "its answer is not HTTP");
        return;
    }
    response->is_http_1_0 = !same(version, "1.1");
    response->reason = pool_strdup(&response->pool, text_trim(line + end));
}

/* A line that starts with a blank goes on with the header before it. */
static void add_field_line(struct http_message *response, char *line)
{
    bool folded = *line == ' ' || *line == '\t';
    line = text_trim(line);
    buffer_add(&response->pool, &response->fields, folded ? " " : "", 1);
    buffer_add(&response->pool, &response->fields, line, strlen(line));
    if (!folded && ++response->part_count > RESPONSE_HEADER_LIMIT)
        message_reject_size(response);
}

/* Lengths that differ are refused, since the shorter would pass a part off as the whole. One too
 * large to count becomes NO_LENGTH. */
static void read_lengths(struct http_message *response, const char *value)
{
    do {
        value += strspn(value, " \t,+");
        uint64_t length = strtoull(value, NULL, 10);
        if (!strspn(value, DIGITS) || (response->length != NO_LENGTH && response->length != length))
            message_reject(response, "the body's length is not valid");
        response->length = length;
    } while ((value = strchr(value, ',')) && value[strspn(value, " \t,")]);
}

/* The codings other than chunked are the client's to undo. */
static void read_codings(struct http_message *response, char *list, strings *codings)
{
    for (const char *coding; (coding = strsep(&list, ", \t"));)
        if (strcasecmp(coding, "chunked") == 0)
            response->chunked = true;
        else if (coding[strspn(coding, TOKEN_CHARACTERS)])
            message_reject(response, "a transfer coding is not valid");
        else if (*coding && strcasecmp(coding, "identity") != 0)
            vec_push(&response->pool, codings, coding);
}

/* As in curl, a header with a blank before its colon has no say in the framing. A header whose name
 * is no token is dropped, since clients differ on what it means. */
static void read_headers(struct http_message *response)
{
    strings codings = {0};
    bool encoded = false;
    const buffer *fields = &response->fields;
    for (size_t at = strlen(buffer_text(fields)) + 1; at < fields->count;) {
        char *value = fields->items + at;
        at += strlen(value) + 1;
        char *name = strsep(&value, ":");
        if (!value) {
            message_reject(response, "a header has no colon");
        } else if (strcasecmp(name, "Content-Length") == 0) {
            read_lengths(response, value);
        } else if (strcasecmp(name, "Transfer-Encoding") == 0) {
            read_codings(response, value, &codings);
            encoded = true;
        } else if (header_is_valid(text_trim(name), value)) {
            struct header header = {name, text_trim(value)};
            vec_push(&response->pool, &response->headers, header);
            if (header_is(&header, "Upgrade") && strcasecmp(header.value, "websocket") == 0)
                response->websocket = true;
        }
    }
    response->websocket &= message_has_option(response, "upgrade") &&
                           response->status == HTTP_STATUS_SWITCHING_PROTOCOLS;
    response->keep_alive = response->is_http_1_0 ? message_has_option(response, "keep-alive")
                                                 : !message_has_option(response, "close");
    /* After two framings at once, what follows on the connection cannot be trusted. */
    if (encoded && response->length != NO_LENGTH) {
        response->length = NO_LENGTH;
        response->keep_alive = false;
    }
    response->codings = codings.count ? text_join(&response->pool, &codings, ", ") : NULL;
}

static void end_head(struct http_message *response)
{
    read_headers(response);
    if (response->stage == MESSAGE_BAD)
        return;
    unsigned status = response->status;
    bool empty = response->bodiless || status / 100 == 1 || status == HTTP_STATUS_NO_CONTENT ||
                 status == HTTP_STATUS_NOT_MODIFIED || response->length == 0;
    response->chunk_output = response->chunked;
    response->left = response->chunked ? 0 : response->length;
    response->stage = empty ? MESSAGE_DONE : MESSAGE_BODY;
}

/* What follows a chunk's size on its line is ignored, and so are the trailers. */
static void read_chunk_line(struct http_message *response, char *line)
{
    if (response->next_line == CHUNK_TRAILER) {
        if (!*line)
            message_finish(response);
    } else if (response->next_line == CHUNK_END) {
        if (*line)
            message_reject(response, "a chunk is longer than its size");
        response->next_line = CHUNK_SIZE;
    } else {
        response->left = strtoull(line, NULL, 16);
        if (!strspn(line, DIGITS "abcdefABCDEF") || response->left == NO_LENGTH)
            message_reject(response, "a chunk's size is not valid");
        response->next_line = response->left ? CHUNK_END : CHUNK_TRAILER;
    }
}

/* Control characters become blanks, so that no client can take one for the end of a line. */
static void read_line(struct http_message *response)
{
    size_t length = evbuffer_get_length(response->parts) - 1;
    char *line = allocated(evbuffer_pullup(response->parts, -1));
    while (length && line[length - 1] == '\r')
        length--;
    for (size_t i = 0; i < length; i++)
        if (is_control(line[i]))
            line[i] = ' ';
    line[length] = '\0';
    if (response->stage == MESSAGE_BODY)
        read_chunk_line(response, line);
    else if (length && !response->reason)
        read_status_line(response, line);
    else if (length)
        add_field_line(response, line);
    else if (response->reason)
        end_head(response);
    evbuffer_drain(response->parts, SIZE_MAX);
}

size_t parse_response(struct http_message *response, const char *bytes, size_t length)
{
    if (response->left) {
        size_t used = length < response->left ? length : (size_t)response->left;
        response->left -= used;
        if (message_add_body(response, bytes, used) == 0 && !response->left && !response->chunked)
            message_finish(response);
        return used;
    }
    const char *end = memchr(bytes, '\n', length);
    size_t used = end ? (size_t)(end - bytes) + 1 : length;
    evbuffer_add(response->parts, bytes, used);
    if (evbuffer_get_length(response->parts) > RESPONSE_HEAD_LIMIT)
        message_reject_size(response);
    else if (end)
        read_line(response);
    return used;
}
