/* Reading an order, and setting up the streams that it asks for. */
#include "steer/guest_order.h"

#include <errno.h>
#include <stdint.h>
#include <string.h>
#include <unistd.h>

#include "base/fd.h"

int guest_order_read(struct pool *pool, int fd, struct guest_order *out)
{
    buffer bytes;
    strings words = {0};
    if (fd_read_all(pool, fd, SIZE_MAX, &bytes) < 0)
        return -1;
    for (size_t at = sizeof(out->terminal); at < bytes.count; at += strlen(bytes.items + at) + 1)
        vec_push(pool, &words, bytes.items + at);
    errno = EPROTO;
    if (words.count < 2)
        return -1;
    memcpy(&out->terminal, bytes.items, sizeof(out->terminal));
    out->cwd = words.items[0];
    out->command = (strings){words.items + 1, words.count - 1};
    return 0;
}

/* /dev/pts is a mount point in a read-only folder, so no command can have changed what it is. */
static int open_terminal(const struct guest_order *order, int *master)
{
    const int flags = O_RDWR | O_NOCTTY | O_CLOEXEC;
    if ((*master = open_direct(AT_FDCWD, "/dev/pts/ptmx", flags)) < 0 ||
        ioctl(*master, TIOCSPTLCK, &(int){0}) < 0)
        return -1;
    AUTO_FD int fd = ioctl(*master, TIOCGPTPEER, flags);
    if (fd < 0 || ioctl(fd, TIOCSCTTY, 0) < 0 || ioctl(fd, TIOCSWINSZ, &order->terminal.size) < 0 ||
        tcsetattr(fd, TCSANOW, &order->terminal.modes) < 0)
        return -1;
    return fd_take(&fd);
}

int guest_take_streams(const struct guest_order *order, const int *streams, int *master)
{
    AUTO_FD int terminal = -1;
    if (setsid() < 0)
        return -1;
    for (int fd = 0; fd <= STDERR_FILENO; fd++) {
        bool is_terminal = order->terminal.streams[fd];
        if ((is_terminal && terminal < 0 && (terminal = open_terminal(order, master)) < 0) ||
            dup2(is_terminal ? terminal : streams[fd], fd) < 0)
            return -1;
    }
    return 0;
}
