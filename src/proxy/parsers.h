/* What message.c and its two parsers ask of each other. */
#pragma once

#include "proxy/message.h"

/* Each parses from the front of `bytes`, and returns how many it used. */
size_t parse_request(struct http_message *request, const char *bytes, size_t length);
size_t parse_response(struct http_message *response, const char *bytes, size_t length);

/* The first three return -1 if they leave the message at MESSAGE_BAD. */
int message_reject(struct http_message *message, const char *problem);
int message_reject_size(struct http_message *message);
int message_add_body(struct http_message *message, const char *bytes, size_t length);
void message_finish(struct http_message *message);

/* Whether a Connection header lists the option. */
bool message_has_option(const struct http_message *message, const char *option);

static inline bool is_control(char c)
{
    return ((unsigned char)c < ' ' && c != '\t') || c == '\x7f';
}
