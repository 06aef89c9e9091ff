/* Starting init, giving it the plan, and ending it. */
#include "run/init_process.h"

#include <errno.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/text.h"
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

/* /proc and the temporary folders depend on nesting, which the agent's settings may yet ask for.
 * /etc may yet need room for a [file]. What is missing is made only later. */
static bool is_likely_to_stay(const struct plan *plan, const struct mount *row)
{
    if (row->rule->origin.layer != LAYER_BUILT_IN || row->pins.count || same(row->path, "/etc") ||
        row->rule->at.presence != PATH_FOUND)
        return false;
    if (row->kind == MOUNT_PROC || row->kind == MOUNT_TEMP)
        return !policy_get(&plan->facts->policy, KEY_NESTING_IF);
    return row->kind == MOUNT_HIDE || row->kind == MOUNT_DEV || row->kind == MOUNT_PTS ||
           row->kind == MOUNT_READ || row->kind == MOUNT_DEVICE || row->kind == MOUNT_LINK ||
           row->kind == MOUNT_FOLDER;
}

void init_send_first_rows(struct pool *pool, struct init_process *init, const struct plan *plan)
{
    const struct mount *rows = plan->layout.mounts.items;
    struct plan first = {
        .host_proc = plan->host_proc, .nesting = plan->nesting, .tmp_size = plan->tmp_size};
    size_t *numbers = pool_alloc(pool, plan->layout.mounts.count * sizeof(*numbers));
    vec_each (row, &plan->layout.mounts) {
        if ((row > rows && !numbers[row->parent]) || !is_likely_to_stay(plan, row)) {
            if (same(row->path, "/"))
                return;
            continue;
        }
        vec_push(pool, &first.layout.mounts, *row);
        numbers[row - rows] = first.layout.mounts.count;
        vec_last(&first.layout.mounts)->parent = numbers[row->parent] - 1;
    }
    AUTO_FD int file = memory_file("", 0);
    if (file >= 0 && plan_wire_write(&first, file) == 0 &&
        channel_send(init->channel, MESSAGE_FIRST_ROWS, 0, 0, NULL, file) == 0)
        init->first = first.layout;
}

static bool same_or_none(const char *a, const char *b)
{
    return a && b ? same(a, b) : a == b;
}

/* Whether a row of the plan is the first row with this index. Both lists are sorted. */
static bool is_first_row(const struct init_process *init, size_t index, const struct plan *plan,
                         const struct mount *row)
{
    if (index == init->first.mounts.count)
        return false;
    const struct mount *early = &init->first.mounts.items[index];
    const struct mount *early_parent = &init->first.mounts.items[early->parent];
    const struct mount *parent = &plan->layout.mounts.items[row->parent];
    return same(row->path, early->path) && row->kind == early->kind && !row->pins.count &&
           row->is_folder == early->is_folder && row->closed == early->closed &&
           same_or_none(row->source, early->source) && same_or_none(row->text, early->text) &&
           parent->kind == early_parent->kind && same(parent->path, early_parent->path);
}

bool init_suits(const struct init_process *init, const struct plan *plan)
{
    size_t found = 0;
    vec_each (row, &plan->layout.mounts)
        found += is_first_row(init, found, plan, row);
    return init->own_network == plan->own_network && found == init->first.mounts.count;
}

/* The sandbox gets each mount with the source that was prepared for it. */
static int write_plan(const struct init_process *init, const struct plan *plan,
                      const struct mount_source *sources, int fd)
{
    size_t found = 0;
    AUTO_POOL struct pool pool = {0};
    struct plan sent = *plan;
    sent.layout = (struct layout){0};
    vec_each (row, &plan->layout.mounts) {
        const struct mount_source *source = &sources[sent.layout.mounts.count];
        struct mount mount = *row;
        mount.early = is_first_row(init, found, plan, row) ? ++found : 0;
        mount.source = source->path;
        mount.lower = source->lower;
        mount.work = source->work;
        mount.device = source->device;
        mount.inode = source->inode;
        vec_push(&pool, &sent.layout.mounts, mount);
    }
    return plan_wire_write(&sent, fd);
}

int init_tell(const struct init_process *init, enum message_kind kind, int value, int fd)
{
    int result = channel_send(init->channel, kind, value, 0, NULL, fd);
    return result < 0 && errno != EPIPE && errno != ECONNRESET ? -1 : 0;
}

int init_send_plan(struct init_process *init, const struct plan *plan,
                   const struct mount_source *sources, struct error *err)
{
    AUTO_FD int plan_file = fd_take(&init->plan_file);
    if (write_plan(init, plan, sources, plan_file) < 0)
        return fail(err, "cannot write down the plan: %m");
    if (init_tell(init, MESSAGE_PLAN, 0, -1) < 0)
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
