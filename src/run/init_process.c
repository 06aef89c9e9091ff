/* Starting init, and ending it. */
#include "run/init_process.h"

#include <errno.h>
#include <limits.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/fd.h"
#include "sandbox/init.h"

/* The scheduler often queues a new child behind its parent, and init would then start only when
 * planning is half done. So init is moved once, and is at once free to go anywhere again: a pinned
 * one would wait for a busy CPU. It gets no limit of its own unless the caller has one, so that it
 * follows a cpuset that grows. */
static int move_to_another_cpu(pid_t pid)
{
    cpu_set_t allowed, set;
    if (sched_getaffinity(0, sizeof(allowed), &allowed) < 0)
        return 0;
    set = allowed;
    CPU_CLR((size_t)sched_getcpu(), &set);
    if (sched_setaffinity(pid, sizeof(set), &set) < 0)
        return 0;
    memset(&set, UCHAR_MAX, sizeof(set));
    bool is_restored = sched_setaffinity(pid, sizeof(set), &set) == 0 &&
                       sched_getaffinity(pid, sizeof(set), &set) == 0 && CPU_EQUAL(&set, &allowed);
    return is_restored ? 0 : sched_setaffinity(pid, sizeof(allowed), &allowed);
}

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
    if (init.pid < 0 || setpgid(init.pid, init.pid) < 0 || move_to_another_cpu(init.pid) < 0 ||
        init_tell(&init, MESSAGE_MOVED, 0, -1) < 0)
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
