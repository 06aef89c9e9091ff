/* Init's side of exec. The channels never block, so no client can hold init up. */
#include "sandbox/guests.h"

#include <sys/epoll.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/fd.h"

void guests_admit(struct guests *guests, int channel)
{
    size_t slot = 0;
    while (slot < guests->list.count && guests->list.items[slot].channel >= 0)
        slot++;
    if (slot == guests->list.count)
        vec_push(&guests->pool, &guests->list, (struct guest){-1});
    if (guests->ready < 0)
        guests->ready = epoll_create1(EPOLL_CLOEXEC);
    struct epoll_event event = {EPOLLIN, {.u64 = slot}};
    if (epoll_ctl(guests->ready, EPOLL_CTL_ADD, channel, &event) == 0)
        guests->list.items[slot] = (struct guest){fd_take(&channel), 0, {-1, -1, -1}};
    fd_close(&channel);
}

/* A process that has been forked and has not done its exec holds the channel open too. */
static void dismiss(const struct guests *guests, struct guest *guest)
{
    (void)epoll_ctl(guests->ready, EPOLL_CTL_DEL, guest->channel, NULL);
    fd_close(&guest->channel);
    array_each (stream, guest->streams)
        fd_close(stream);
    guest->pid = 0;
}

static void start(const struct guests *guests, struct guest *guest, int order)
{
    guest->pid = guests->closed ? -1 : fork();
    if (guest->pid == 0)
        command_join(guests->start, guest->channel, order, guest->streams);
    if (guest->pid < 0) {
        (void)channel_send(guest->channel, MESSAGE_FAILED, 0, 0,
                           guests->closed
                               ? "the run is being stopped, and takes no more commands"
                               : "cannot start a process in the sandbox; end some of its others",
                           -1);
        dismiss(guests, guest);
    }
    array_each (stream, guest->streams)
        fd_close(stream);
}

/* It has no process group until it has made its session. */
static void signal_job(const struct guest *guest, int signal)
{
    if (guest->pid && kill(-guest->pid, signal) < 0)
        (void)kill(guest->pid, signal);
}

void guests_serve(struct guests *guests)
{
    struct epoll_event event;
    struct channel_message message;
    AUTO_FD int fd = -1;
    if (epoll_wait(guests->ready, &event, 1, 0) != 1)
        return;
    struct guest *guest = &guests->list.items[event.data.u64];
    if (!channel_receive(guest->channel, &message, &fd)) {
        signal_job(guest, SIGKILL); /* as the first command dies with the launcher */
        dismiss(guests, guest);
    } else if (message.kind == MESSAGE_STREAM && (size_t)message.value < LENGTH(guest->streams)) {
        fd_replace(&guest->streams[message.value], fd_take(&fd));
    } else if (message.kind == MESSAGE_EXEC && !guest->pid) {
        start(guests, guest, fd);
    } else if (message.kind == MESSAGE_SIGNAL_JOB) {
        signal_job(guest, message.value);
    } else if (message.kind == MESSAGE_SIGNAL && guest->pid) {
        (void)kill(guest->pid, message.value);
    }
}

void guests_reaped(struct guests *guests, pid_t pid, int status)
{
    vec_each (guest, &guests->list)
        if (guest->pid == pid && !WIFSTOPPED(status)) {
            (void)channel_send(guest->channel, MESSAGE_EXITED, status, 0, NULL, -1);
            dismiss(guests, guest);
        }
}
