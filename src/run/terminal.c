/* The sandbox has a process group of its own, because kill(0, ...) would otherwise reach the
 * caller through the pid namespace. So the launcher passes the foreground on, as a shell does: at
 * once if both input and output are the terminal, and otherwise only when the command stops for
 * want of it, so that a pager later in the pipeline keeps it. */
#include "run/terminal.h"

#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

struct terminal terminal_open(pid_t job)
{
    int fd = open("/dev/tty", O_RDONLY | O_NOCTTY | O_NONBLOCK | O_CLOEXEC);
    bool wanted = fd >= 0 && tcgetpgrp(STDIN_FILENO) >= 0 && tcgetpgrp(STDOUT_FILENO) >= 0;
    return (struct terminal){fd, job, wanted, false};
}

bool terminal_lend(struct terminal *terminal)
{
    if (!terminal->wanted || terminal->fd < 0 || tcgetpgrp(terminal->fd) != getpgrp())
        return false;
    return terminal->lent = tcsetpgrp(terminal->fd, terminal->job) == 0;
}

void terminal_reclaim(struct terminal *terminal)
{
    if (!terminal->lent)
        return;
    /* A shell inside may have passed it on again. */
    pid_t holder = tcgetpgrp(terminal->fd);
    if (holder > 0 && holder != getpgrp())
        terminal->job = holder;
    (void)tcsetpgrp(terminal->fd, getpgrp());
    terminal->lent = false;
}

bool job_stop(int signal, bool whole_group)
{
    sigset_t only, pending;
    sigemptyset(&only);
    sigaddset(&only, signal);
    (void)kill(whole_group ? 0 : getpid(), signal);
    (void)sigprocmask(SIG_UNBLOCK, &only, NULL);
    (void)sigprocmask(SIG_BLOCK, &only, NULL);
    return sigpending(&pending) == 0 && sigismember(&pending, SIGCONT);
}
