/* Init's side of exec. The channels never block, so no client can hold init up. */
#include "steer/guests.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/fd.h"

struct guest {
    const struct reaper *reaper;
    int channel; /* to its `crewrt exec`, which the launcher has checked; -1 in a free slot */
    pid_t pid;   /* 0 until it starts */
    int streams[3];
};

static void release_guest(struct guest *guest)
{
    fd_close(&guest->channel);
    array_each (stream, guest->streams)
        fd_close(stream);
    guest->pid = 0;
}

static int read_order(struct pool *pool, int fd, struct guest_order *out)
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

/* `master` gets the other end of the terminal, if the order asks for one. */
static int take_streams(const struct guest_order *order, const int *streams, int *master)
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

/* Signals are reset, since the run's caller may have ignored those that a terminal's keys send. */
static _Noreturn void exec_guest(const struct guest *guest, int file)
{
    struct pool pool = {0};
    struct guest_order order;
    struct error err;
    int master = -1;
    for (int number = 1; number < NSIG; number++)
        (void)signal(number, SIG_DFL);
    if (read_order(&pool, file, &order) < 0)
        error_set(&err, "cannot read the command: %m");
    else if (take_streams(&order, guest->streams, &master) < 0)
        error_set(&err, "cannot give the command its input and output: %m");
    else if (master < 0 ||
             channel_hand_over(guest->channel, MESSAGE_TERMINAL, 0, master, &err) == 0)
        command_join(guest->reaper->start, guest->channel, order.command, order.cwd);
    channel_fail(guest->channel, (struct failure){STEP_OTHER}, &err);
}

/* A command that started while the run is stopping would miss the TERM and the KILL. */
static void start(struct guest *guest, int order)
{
    bool is_late = guest->reaper->stopping;
    guest->pid = is_late ? -1 : fork();
    if (guest->pid == 0)
        exec_guest(guest, order);
    if (guest->pid < 0) {
        (void)channel_send(guest->channel, MESSAGE_FAILED, 0, 0,
                           is_late
                               ? "the run is being stopped, and takes no more commands"
                               : "cannot start a process in the sandbox; end some of its others",
                           -1);
        release_guest(guest);
    }
    array_each (stream, guest->streams)
        fd_close(stream);
}

/* A guest has no process group until it has made its session. */
static void signal_job(const struct guest *guest, int signal)
{
    if (guest->pid && kill(-guest->pid, signal) < 0)
        (void)kill(guest->pid, signal);
}

static void serve(void *context)
{
    struct guest *guest = context;
    struct channel_message message;
    AUTO_FD int fd = -1;
    if (!channel_receive(guest->channel, &message, &fd)) {
        signal_job(guest, SIGKILL); /* A guest dies with its client, as the run does. */
        release_guest(guest);
    } else if (message.kind == MESSAGE_STREAM && (size_t)message.value < LENGTH(guest->streams)) {
        fd_replace(&guest->streams[message.value], fd_take(&fd));
    } else if (message.kind == MESSAGE_EXEC && !guest->pid) {
        start(guest, fd);
    } else if (message.kind == MESSAGE_SIGNAL_JOB) {
        signal_job(guest, message.value);
    } else if (message.kind == MESSAGE_SIGNAL && guest->pid) {
        (void)kill(guest->pid, message.value);
    }
}

/* The slot of a guest that has ended is reused, so that init does not grow with each exec. */
static struct guest *find_free_slot(struct reaper *r)
{
    vec_each (each, &r->awaited)
        if (each->handle == serve && *each->fd < 0)
            return each->context;
    struct guest *guest = pool_alloc(&r->pool, sizeof(*guest));
    reaper_await(r, (struct awaited){&guest->channel, NULL, serve, guest});
    return guest;
}

void guest_admit(struct reaper *r, const struct channel_message *message, int *channel)
{
    if (message->kind == MESSAGE_GUEST)
        *find_free_slot(r) = (struct guest){r, fd_take(channel), 0, {-1, -1, -1}};
}

void guest_reaped(struct reaper *r, pid_t pid, int status)
{
    vec_each (each, &r->awaited) {
        struct guest *guest = each->handle == serve ? each->context : NULL;
        if (guest && guest->pid == pid) {
            (void)channel_send(guest->channel, MESSAGE_EXITED, status, 0, NULL, -1);
            release_guest(guest);
        }
    }
}
