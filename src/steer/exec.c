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

struct visit {
    const struct run *run;
    int channel, signals;
    struct relay relay;
    int status; /* -1 until the command has ended */
};

static int send_order(const struct visit *visit, const struct guest_order *order, struct error *err)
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
            result = channel_send(visit->channel, MESSAGE_STREAM, fd, 0, NULL, fd);
    if (result < 0 || channel_send(visit->channel, MESSAGE_EXEC, 0, 0, NULL, file) < 0)
        return fail(err, "cannot send the command to run %s: %m", visit->run->id);
    return 0;
}

static int take_signals(struct visit *visit, struct error *err)
{
    static const int handled[] = {SIGTERM, SIGINT,  SIGHUP,  SIGQUIT,
                                  SIGUSR1, SIGUSR2, SIGTSTP, SIGWINCH};
    sigset_t set;
    sigemptyset(&set);
    array_each (number, handled) {
        struct sigaction now;
        if (sigaction(*number, NULL, &now) == 0 && now.sa_handler != SIG_IGN) /* as under nohup */
            sigaddset(&set, *number);
    }
    if (sigprocmask(SIG_BLOCK, &set, NULL) < 0 ||
        (visit->signals = signalfd(-1, &set, SFD_CLOEXEC)) < 0)
        return fail(err, "cannot wait for signals: %m");
    return 0;
}

static void tell(const struct visit *visit, enum message_kind kind, int signal)
{
    (void)channel_send(visit->channel, kind, signal, 0, NULL, -1);
}

static void on_signal(struct visit *visit)
{
    struct signalfd_siginfo info;
    if (read(visit->signals, &info, sizeof(info)) != sizeof(info))
        return;
    if (info.ssi_signo == SIGWINCH) {
        relay_resize(&visit->relay);
    } else if (info.ssi_signo == SIGTSTP) {
        /* The kernel drops TSTP for a job whose parent is in another session, as init is. */
        relay_pause(&visit->relay);
        tell(visit, MESSAGE_SIGNAL_JOB, SIGSTOP);
        (void)job_stop(SIGTSTP, false);
        tell(visit, MESSAGE_SIGNAL_JOB, SIGCONT);
    } else {
        tell(visit, info.ssi_code == SI_KERNEL ? MESSAGE_SIGNAL_JOB : MESSAGE_SIGNAL,
             (int)info.ssi_signo);
    }
}

static void on_message(struct visit *visit)
{
    struct channel_message message = {0};
    AUTO_FD int fd = -1;
    bool received = channel_receive(visit->channel, &message, &fd);
    if (received && message.kind == MESSAGE_TERMINAL) {
        (void)fcntl(fd, F_SETFL, O_NONBLOCK);
        fd_replace(&visit->relay.master, fd_take(&fd));
        return;
    }
    relay_close(&visit->relay);
    if (!received) {
        visit->status = EXIT_SIGNALLED + SIGKILL;
        report_note("run %s has ended, and the command with it", visit->run->id);
    } else if (message.kind == MESSAGE_EXITED) {
        visit->status = WIFSIGNALED(message.value) ? EXIT_SIGNALLED + WTERMSIG(message.value)
                                                   : WEXITSTATUS(message.value);
    } else {
        visit->status = failure_status(message.failure, message.value);
        report_failure(visit->status, message.text);
    }
}

static int attend(struct visit *visit, struct error *err)
{
    while (visit->status < 0) {
        struct pollfd ready[2 + RELAY_POLLS] = {{visit->channel, POLLIN}, {visit->signals, POLLIN}};
        int wait_ms = relay_prepare(&visit->relay, ready + 2);
        if (poll(ready, LENGTH(ready), wait_ms) < 0 && errno != EINTR)
            return fail(err, "cannot wait for the command: %m");
        relay_copy(&visit->relay, ready + 2);
        if (ready[1].revents)
            on_signal(visit);
        if (ready[0].revents)
            on_message(visit);
    }
    return visit->status;
}

int exec_in_run(const struct run *run, const char *cwd, const strings *command, struct error *err)
{
    struct guest_order order = {.cwd = cwd, .command = *command};
    AUTO_FD int channel = -1;
    json_auto_t *admitted = control_ask(
        run, json_pack("{ss so}", "request", "exec", "program", json_text(command->items[0])),
        &channel, err);
    struct visit visit = {run, channel, -1, relay_open(&order), -1};
    if (!admitted || take_signals(&visit, err) < 0)
        return -1;
    int status = send_order(&visit, &order, err) < 0 ? -1 : attend(&visit, err);
    relay_close(&visit.relay);
    fd_close(&visit.signals);
    return status;
}
