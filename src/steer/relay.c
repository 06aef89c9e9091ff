/* Writing to the sandbox never blocks, or a command that writes before it reads would wait for
 * ever. */
#include "steer/relay.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/fd.h"

enum {
    FOREGROUND_CHECK_MS = 200, /* fg sends no signal to a job that is running */
    LAST_READS = 1024, /* more than a terminal holds; what comes later is not the command's */
};

struct relay relay_open(struct guest_order *order)
{
    struct relay relay = {-1, -1, -1};
    static const int by_preference[] = {STDIN_FILENO, STDERR_FILENO, STDOUT_FILENO};
    array_each (fd, by_preference)
        if ((order->terminal.streams[*fd] = isatty(*fd)))
            relay.output = *fd;
    if (relay.output < 0)
        return relay;
    relay.input = order->terminal.streams[STDIN_FILENO] ? STDIN_FILENO : -1;
    relay.interactive = relay.input >= 0 && relay.output == STDOUT_FILENO;
    (void)tcgetattr(relay.interactive ? relay.input : relay.output, &order->terminal.modes);
    (void)ioctl(relay.output, TIOCGWINSZ, &order->terminal.size);
    if (!relay.interactive) { /* The caller's terminal still echoes and converts newlines. */
        order->terminal.modes.c_lflag &= ~(tcflag_t)(ECHO | ECHONL);
        order->terminal.modes.c_oflag &= ~(tcflag_t)OPOST;
    }
    return relay;
}

static bool in_background(int terminal)
{
    pid_t group = tcgetpgrp(terminal);
    return group > 0 && group != getpgrp();
}

static void make_raw(struct relay *relay)
{
    if (tcgetattr(relay->input, &relay->modes) < 0)
        return;
    struct termios raw = relay->modes;
    cfmakeraw(&raw);
    relay->is_raw = tcsetattr(relay->input, TCSANOW, &raw) == 0;
    relay_resize(relay);
}

int relay_prepare(struct relay *relay, struct pollfd *polls)
{
    bool open = relay->master >= 0 && !relay->inner_closed;
    bool behind = open && relay->input >= 0 && in_background(relay->input);
    if (open && relay->interactive && !behind && !relay->is_raw)
        make_raw(relay);
    polls[0] = (struct pollfd){open && !behind && !relay->waiting ? relay->input : -1, POLLIN};
    polls[1] =
        (struct pollfd){open ? relay->master : -1, relay->waiting ? POLLIN | POLLOUT : POLLIN};
    return behind ? FOREGROUND_CHECK_MS : -1;
}

static void read_keys(struct relay *relay, bool hung_up)
{
    struct termios inner;
    ssize_t got = read(relay->input, relay->typed, sizeof(relay->typed));
    if (got > 0) {
        relay->waiting = (size_t)got;
    } else if (hung_up) {
        relay->input = -1;
        fd_close(&relay->master); /* This hangs up the inner terminal. */
    } else if (got == 0 && tcgetattr(relay->master, &inner) == 0) {
        relay->typed[relay->waiting++] = (char)inner.c_cc[VEOF];
    }
}

/* Another program may have left the caller's terminal non-blocking. */
static void write_to_terminal(int terminal, const char *bytes, size_t length)
{
    while (length) {
        ssize_t put = write(terminal, bytes, length);
        if (put < 0 && (errno != EAGAIN || poll(&(struct pollfd){terminal, POLLOUT}, 1, -1) < 0))
            return;
        bytes += put > 0 ? put : 0;
        length -= put > 0 ? (size_t)put : 0;
    }
}

static bool show_output(struct relay *relay)
{
    char bytes[4096];
    ssize_t got = read(relay->master, bytes, sizeof(bytes));
    if (got > 0)
        write_to_terminal(relay->output, bytes, (size_t)got);
    else if (got == 0 || errno != EAGAIN)
        relay->inner_closed = true;
    return got > 0;
}

void relay_copy(struct relay *relay, const struct pollfd *polls)
{
    if (polls[0].revents)
        read_keys(relay, polls[0].revents & (POLLHUP | POLLERR));
    ssize_t put = relay->waiting ? write(relay->master, relay->typed, relay->waiting) : 0;
    if (put > 0)
        memmove(relay->typed, relay->typed + put, relay->waiting -= (size_t)put);
    if (polls[1].revents & ~POLLOUT)
        show_output(relay);
    if (relay->inner_closed)
        relay_pause(relay); /* so that the keys give signals again */
}

void relay_resize(const struct relay *relay)
{
    struct winsize size;
    if (relay->master >= 0 && ioctl(relay->output, TIOCGWINSZ, &size) == 0)
        (void)ioctl(relay->master, TIOCSWINSZ, &size);
}

void relay_pause(struct relay *relay)
{
    if (relay->is_raw)
        (void)tcsetattr(STDIN_FILENO, TCSANOW, &relay->modes);
    relay->is_raw = false;
}

void relay_close(struct relay *relay)
{
    for (int i = 0; i < LAST_READS && relay->master >= 0 && show_output(relay); i++)
        continue;
    relay_pause(relay);
    fd_close(&relay->master);
}
