/* Starts a command in a running sandbox, and waits on it, on signals and on the terminal. */
#include "steer/exec.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/report.h"
#include "records/control.h"
#include "run/terminal.h"
#include "sandbox/channel.h"
#include "steer/relay.h"

struct exec_client {
    const struct run *run;
    int channel, signals;
    struct relay relay;
    int status; /* -1 until the command has ended */
};

static int send_order(const struct exec_client *client, const struct guest_order *order,
                      struct error *err)
{
    AUTO_POOL struct pool pool = {0};
    buffer bytes = {0};
    buffer_add(&pool, &bytes, (const char *)&order->terminal, sizeof(order->terminal));
    buffer_add(&pool, &bytes, order->cwd, strlen(order->cwd) + 1);
    vec_each (word, &order->command)
        buffer_add(&pool, &bytes, *word, strlen(*word) + 1);
    AUTO_FD int file = memory_file(bytes.items, bytes.count);
    int result = file < 0 ? -1 : 0;
    for (int fd = 0; fd <= STDERR_FILENO && result == 0; fd++)
        if (!order->terminal.streams[fd])
            result = channel_send(client->channel, MESSAGE_STREAM, fd, 0, NULL, fd);
    if (result < 0 || channel_send(client->channel, MESSAGE_EXEC, 0, 0, NULL, file) < 0)
        return fail(err, "cannot send the command to run %s: %m", client->run->id);
    return 0;
}

static int take_signals(struct exec_client *client, struct error *err)
{
    static const int handled[] = {SIGTERM, SIGINT,  SIGHUP,  SIGQUIT,
                                  SIGUSR1, SIGUSR2, SIGTSTP, SIGWINCH};
    sigset_t set;
    sigemptyset(&set);
    array_each (number, handled) {
        struct sigaction now;
        /* A signal that the caller ignores, as under nohup, stays ignored. */
        if (sigaction(*number, NULL, &now) == 0 && now.sa_handler != SIG_IGN)
            sigaddset(&set, *number);
    }
    if (sigprocmask(SIG_BLOCK, &set, NULL) < 0 ||
        (client->signals = signalfd(-1, &set, SFD_CLOEXEC)) < 0)
        return fail(err, "cannot wait for signals: %m");
    return 0;
}

static void send_signal(const struct exec_client *client, enum message_kind kind, int signal)
{
    (void)channel_send(client->channel, kind, signal, 0, NULL, -1);
}

static void on_signal(struct exec_client *client)
{
    struct signalfd_siginfo info;
    if (read(client->signals, &info, sizeof(info)) != sizeof(info))
        return;
    if (info.ssi_signo == SIGWINCH) {
        relay_resize(&client->relay);
    } else if (info.ssi_signo == SIGTSTP) {
        /* The kernel drops TSTP for a job whose parent is in another session, as init is. */
        relay_pause(&client->relay);
        send_signal(client, MESSAGE_SIGNAL_JOB, SIGSTOP);
        (void)job_stop(SIGTSTP, false);
        send_signal(client, MESSAGE_SIGNAL_JOB, SIGCONT);
    } else {
        send_signal(client, info.ssi_code == SI_KERNEL ? MESSAGE_SIGNAL_JOB : MESSAGE_SIGNAL,
                    (int)info.ssi_signo);
    }
}

static void on_message(struct exec_client *client)
{
    struct channel_message message = {0};
    AUTO_FD int fd = -1;
    bool received = channel_receive(client->channel, &message, &fd);
    if (received && message.kind == MESSAGE_TERMINAL) {
        (void)fcntl(fd, F_SETFL, O_NONBLOCK);
        fd_replace(&client->relay.master, fd_take(&fd));
        return;
    }
    relay_close(&client->relay);
    if (!received) {
        client->status = EXIT_SIGNALLED + SIGKILL;
        report_note("run %s has ended, and the command with it", client->run->id);
    } else if (message.kind == MESSAGE_EXITED) {
        client->status = WIFSIGNALED(message.value) ? EXIT_SIGNALLED + WTERMSIG(message.value)
                                                    : WEXITSTATUS(message.value);
    } else {
        client->status = failure_status(message.failure, message.value);
        report_failure(client->status, message.text);
    }
}

static int wait_for_command(struct exec_client *client, struct error *err)
{
    while (client->status < 0) {
        struct pollfd ready[2 + RELAY_POLLS] = {{client->channel, POLLIN},
                                                {client->signals, POLLIN}};
        int wait_ms = relay_prepare(&client->relay, ready + 2);
        if (poll(ready, LENGTH(ready), wait_ms) < 0 && errno != EINTR)
            return fail(err, "cannot wait for the command: %m");
        relay_copy(&client->relay, ready + 2);
        if (ready[1].revents)
            on_signal(client);
        if (ready[0].revents)
            on_message(client);
    }
    return client->status;
}

int exec_in_run(const struct run *run, const char *cwd, const strings *command, struct error *err)
{
    struct guest_order order = {.cwd = cwd, .command = *command};
    AUTO_FD int channel = -1;
    json_auto_t *admitted = control_ask(
        run, json_pack("{ss so}", "request", "exec", "program", json_text(command->items[0])),
        &channel, err);
    struct exec_client client = {run, channel, -1, relay_open(&order), -1};
    if (!admitted || take_signals(&client, err) < 0)
        return -1;
    int status = send_order(&client, &order, err) < 0 ? -1 : wait_for_command(&client, err);
    relay_close(&client.relay);
    fd_close(&client.signals);
    return status;
}
