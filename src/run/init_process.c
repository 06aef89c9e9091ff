/* Starting init, and ending it. */
#include "run/init_process.h"

#include <errno.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/fd.h"
#include "sandbox/init.h"

int init_spawn(const struct caller *caller, bool own_network, struct init_process *out)
{
    AUTO_INIT struct init_process init = {0, -1, memfd_create("plan", MFD_CLOEXEC), own_network};
    int pair[2];
    if (init.plan_file < 0 || signal(SIGCHLD, SIG_DFL) == SIG_ERR ||
        socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
        return -1;
    AUTO_FD int theirs = pair[1];
    init.channel = pair[0];
    init.pid = init_clone(&(struct init_start){caller, theirs, init.plan_file, own_network});
    /* Init calls setpgid too, since either process may run first. */
    if (init.pid < 0 || setpgid(init.pid, init.pid) < 0)
        return -1;
    *out = init;
    init = NO_INIT; /* NOLINT(clang-analyzer-deadcode.DeadStores): the cleanup reads it */
    return 0;
}

int init_tell(const struct init_process *init, enum message_kind kind, int value, int fd)
{
    int result = channel_send(init->channel, kind, value, 0, NULL, fd);
    return result < 0 && errno != EPIPE && errno != ECONNRESET ? -1 : 0;
}

void init_end(struct init_process *init)
{
    int saved = errno;
    if (init->pid > 0 && kill(init->pid, SIGKILL) == 0)
        (void)wait4(init->pid, NULL, 0, &init->usage);
    init->pid = 0;
    errno = saved;
    fd_close(&init->channel);
    fd_close(&init->plan_file);
}
