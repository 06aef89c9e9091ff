/* Starting init, giving it the plan, and ending it. */
#include "run/init_process.h"

#include <errno.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/fd.h"
#include "sandbox/channel.h"
#include "sandbox/init.h"
#include "sandbox/plan_wire.h"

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
    /* On both sides, so that neither can be late. */
    if (init.pid < 0 || setpgid(init.pid, init.pid) < 0)
        return -1;
    *out = init;
    init = NO_INIT; /* NOLINT(clang-analyzer-deadcode.DeadStores): the cleanup reads it */
    return 0;
}

/* The sandbox gets each mount with the source that was prepared for it. */
static int write_plan(const struct plan *plan, const struct mount_source *sources, int fd)
{
    AUTO_POOL struct pool pool = {0};
    struct plan sent = *plan;
    sent.layout = (struct layout){0};
    vec_each (row, &plan->layout.mounts) {
        const struct mount_source *source = &sources[sent.layout.mounts.count];
        struct mount mount = *row;
        mount.source = source->path;
        mount.lower = source->lower;
        mount.work = source->work;
        mount.device = source->device;
        mount.inode = source->inode;
        mount.bytes = source->bytes;
        vec_push(&pool, &sent.layout.mounts, mount);
    }
    return plan_wire_write(&sent, fd);
}

int init_send_plan(struct init_process *init, const struct plan *plan,
                   const struct mount_source *sources, int sockets, struct error *err)
{
    AUTO_FD int plan_file = fd_take(&init->plan_file);
    if (write_plan(plan, sources, plan_file) < 0)
        return fail(err, "cannot write down the plan: %m");

    /* If init has failed already, its own message says why. */
    if (channel_send(init->channel, MESSAGE_PLAN, 0, 0, NULL, sockets) < 0 && errno != EPIPE)
        return fail(err, "cannot reach the sandbox's init: %m");
    return 0;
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
