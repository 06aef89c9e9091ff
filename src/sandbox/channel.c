/* Sending and receiving messages. */
#include "sandbox/channel.h"

#include <errno.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/text.h"

int failure_status(struct failure failure, int code)
{
    if (failure.step != STEP_EXEC)
        return EXIT_REFUSED;
    return code == ENOENT ? EXIT_NOT_FOUND : EXIT_NOT_RUNNABLE;
}

static int send_with_text(int channel, struct channel_message *message, const char *text, int fd)
{
    size_t length = strnlen(text, sizeof(message->text) - 1);
    memcpy(message->text, text, length);
    return fd_send(channel, message, offsetof(struct channel_message, text) + length + 1, fd);
}

int channel_send(int channel, enum message_kind kind, int value, int detail, const char *text,
                 int fd)
{
    return send_with_text(channel, &(struct channel_message){kind, value, detail}, text ? text : "",
                          fd);
}

int channel_hand_over(int channel, enum message_kind kind, int value, int fd, struct error *err)
{
    if (fd < 0 || channel_send(channel, kind, value, 0, NULL, fd) < 0)
        return fail(err, "cannot pass a descriptor to the launcher: %m");
    return 0;
}

void channel_fail(int channel, struct failure failure, const struct error *err)
{
    (void)send_with_text(channel,
                         &(struct channel_message){MESSAGE_FAILED, err->code, .failure = failure},
                         err->text, -1);
    _exit(failure_status(failure, err->code));
}

int channel_receive(int channel, struct channel_message *message, int *fd)
{
    ssize_t got = fd_receive(channel, message, sizeof(*message), fd, 0);
    /* If the peer closed with messages unread, one ECONNRESET comes before its last messages. */
    if (got < 0 && errno == ECONNRESET)
        got = fd_receive(channel, message, sizeof(*message), fd, 0);
    return got > (ssize_t)offsetof(struct channel_message, text);
}
