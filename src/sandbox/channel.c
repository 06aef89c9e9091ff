/* Sending and receiving messages. */
#include "sandbox/channel.h"

#include <errno.h>

#include "base/fd.h"
#include "base/text.h"

int channel_send(int channel, enum message_kind kind, int value, int detail, const char *text,
                 int fd)
{
    struct message message;
    size_t length = text ? strnlen(text, sizeof(message.text) - 1) : 0;
    message.kind = kind;
    message.value = value;
    message.detail = detail;
    memcpy(message.text, text ? text : "", length);
    message.text[length] = '\0';
    return fd_send(channel, &message, offsetof(struct message, text) + length + 1, fd);
}

int channel_receive(int channel, struct message *message, int *fd)
{
    ssize_t got = fd_receive(channel, message, sizeof(*message), fd, 0);
    /* A side that ends with messages unread resets the other once, ahead of its own last words. */
    if (got < 0 && errno == ECONNRESET)
        got = fd_receive(channel, message, sizeof(*message), fd, 0);
    return got > (ssize_t)offsetof(struct message, text);
}
