/* Folders are watched with F_NOTIFY, not inotify: closing an inotify descriptor waits out an SRCU
 * grace period, and a user gets only 128 of them. A look keeps no state, so a missed or a spurious
 * signal does no harm. */
#include "supervise/guard.h"

#include <linux/nsfs.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/child.h"
#include "base/fd.h"
#include "base/path.h"
#include "base/report.h"
#include "base/text.h"
#include "git/files.h"
#include "sandbox/mounts.h"
#include "state/quarantine.h"

enum {
    UNSAID_LIMIT = 100,
    RECORD_LIMIT = 100, /* of worktrees that the command adds, so that a look stays quick */
};

int guard_begin(struct guard *guard, struct error *err)
{
    return seals_open(&guard->seals, guard->plan, err);
}

bool guard_is_needed(const struct guard *guard)
{
    return guard->plan->layout.absent.count || guard->view[VIEW_ROOT] >= 0;
}

static void stop_watching(struct guard *guard)
{
    vec_each (fd, &guard->watches)
        fd_close(fd);
    pool_release(&guard->pool);
    guard->watches = (__typeof__(guard->watches)){0};
}

/* Paths come sorted, so those of one folder share a watch. */
static void watch(struct guard *guard, const char *path, const char **last)
{
    const char *folder = path_parent(&guard->pool, path);
    int events = DN_CREATE | (quarantine_spares_empty(path) ? DN_MODIFY : 0);
    struct reach at;
    if ((same(folder, *last) && events == DN_CREATE) || path_reach(&guard->pool, path, &at) < 0)
        return;
    AUTO_FD int dir = at.dir;
    int fd = open_direct(dir, ".", O_RDONLY | O_DIRECTORY);
    *last = folder;
    if (fd >= 0) {
        (void)fcntl(fd, F_NOTIFY, events);
        vec_push(&guard->pool, &guard->watches, fd);
    }
}

/* The command can make stderr block, and the guard must not wait for that. */
static void say(struct guard *guard, const char *notice, bool wait)
{
    if (notice && guard->unsaid.count < UNSAID_LIMIT)
        vec_push(&guard->unsaid_pool, &guard->unsaid, pool_strdup(&guard->unsaid_pool, notice));
    for (; guard->said < guard->unsaid.count; guard->said++) {
        if (!wait && poll(&(struct pollfd){STDERR_FILENO, POLLOUT}, 1, 0) <= 0)
            return;
        report_warning("%s", guard->unsaid.items[guard->said]);
    }
}

static bool is_uncovered(const struct guard *guard, const char *path)
{
    struct statx st;
    return statx(guard->view[VIEW_ROOT], path + 1, AT_SYMLINK_NOFOLLOW, 0, &st) == 0 &&
           !(st.stx_attributes & STATX_ATTR_MOUNT_ROOT);
}

/* Whoever made a user namespace may join it with every capability, so init need keep none. */
static bool cover_again(const struct guard *guard, const struct mount *mount)
{
    int status, namespace = guard->view[VIEW_NAMESPACE];
    pid_t pid = child_fork();
    if (pid == 0)
        _exit(setns(ioctl(namespace, NS_GET_USERNS), CLONE_NEWUSER) < 0 ||
              setns(namespace, CLONE_NEWNS) < 0 ||
              mounts_cover_again(mount, guard->view[VIEW_SCRATCH]) < 0);
    return pid > 0 && waitpid(pid, &status, 0) == pid && status == 0;
}

/* Whether a record leads to a work tree that the host has and the sandbox does not. */
static bool has_outside_worktree(struct guard *guard, const char *records)
{
    struct pool *pool = &guard->pool;
    struct error err;
    struct git_reader reader = {pool, .err = &err};
    AUTO_DIR DIR *dir = opendir(records);
    size_t count = 0;
    for (struct dirent *record; dir && (record = dir_next(dir));) {
        if (++count > RECORD_LIMIT)
            return true;
        const char *entry =
            git_pointer_read(&reader, path_join(pool, records, record->d_name), "gitdir", "");
        if (entry && access(entry, F_OK) == 0 &&
            mount_access(layout_mount_at(&guard->plan->layout, entry)) != ACCESS_WRITE)
            return true;
    }
    return reader.faulty;
}

/* A repository's first linked worktree brings a folder that could not be covered at the start. One
 * that the command adds is the command's own affair. */
static void cover_first_worktree(struct guard *guard)
{
    const char *records = guard->plan->late_records;
    if (records && is_uncovered(guard, records) && has_outside_worktree(guard, records) &&
        cover_again(guard, &(struct mount){MOUNT_PROTECT, records}))
        report_step("%s appeared, and is covered", records);
}

static void check_seals(struct guard *guard)
{
    vec_each (seal, &guard->seals.list)
        say(guard, seal_check(&guard->pool, seal, guard->state, guard->plan->run), false);
}

/* The watches come first, so that no change falls between a look and the next signal. */
void guard_look(struct guard *guard)
{
    const struct plan *plan = guard->plan;
    const char *last = "";
    stop_watching(guard);
    vec_each (path, &plan->layout.absent)
        watch(guard, *path, &last);
    vec_each (mount, &plan->layout.mounts)
        if (mount->guarded)
            watch(guard, mount->path, &last);

    check_seals(guard);
    vec_each (path, &plan->layout.absent)
        say(guard, quarantine_sweep(&guard->pool, guard->state, plan->run, *path), false);
    vec_each (mount, &plan->layout.mounts)
        if (mount->guarded && is_uncovered(guard, mount->path) && cover_again(guard, mount))
            report_step("%s was replaced, and is covered again", mount->path);
    cover_first_worktree(guard);
}

pid_t guard_stand_in(struct guard *guard, int channel)
{
    pid_t launcher = getpid(), pid = child_fork();
    if (pid != 0)
        return pid;
    sigset_t io;
    sigemptyset(&io);
    sigaddset(&io, SIGIO);
    struct pollfd ready[] = {{channel, 0}, {signalfd(-1, &io, SFD_CLOEXEC | SFD_NONBLOCK), POLLIN}};
    while (!ready[0].revents) {
        struct signalfd_siginfo info;
        guard_look(guard);
        if (poll(ready, LENGTH(ready), GUARD_INTERVAL_MS) > 0 &&
            read(ready[1].fd, &info, sizeof(info)) < 0)
            continue;
    }
    (void)kill(launcher, SIGCONT);
    _exit(0);
}

/* An inner sandbox leaves these behind on every run, so they are not worth a warning. */
static void remove_mount_points(struct guard *guard)
{
    vec_each (path, &guard->plan->layout.absent)
        if (guard->plan->nesting)
            quarantine_remove_empty(&guard->pool, *path);
}

void guard_end(struct guard *guard)
{
    check_seals(guard);
    vec_each (mount, &guard->plan->layout.mounts)
        say(guard, seal_report(&guard->pool, guard->plan, mount), false);
    remove_mount_points(guard);
    seals_close(&guard->seals);
    stop_watching(guard);
    array_each (fd, guard->view)
        fd_close(fd);
    say(guard, NULL, true);
    pool_release(&guard->unsaid_pool);
}
