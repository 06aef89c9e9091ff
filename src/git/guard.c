/* The watcher starts a moment after the command. One that is over by then gets no watcher at all,
 * if the stamps show that it has left git's files alone. */
#include "git/guard.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/child.h"
#include "base/clock.h"
#include "base/fd.h"
#include "base/report.h"
#include "base/text.h"
#include "copies/git_copies.h"
#include "git/recovery.h"

enum {
    START_DELAY_MS = 5
};

struct guard guard_new(struct pool *pool, const struct plan *plan, const struct folder *state,
                       const struct mount_source *sources, const struct init_process *init)
{
    return (struct guard){state, sources, init, {pool, plan}, {-1, -1, -1}, -1, -1};
}

int guard_begin(struct guard *guard, struct error *err)
{
    struct watcher *w = &guard->watcher;
    if (watcher_prepare(w, err) < 0 ||
        (guard->list = recovery_begin(w->pool, guard->state, w->plan, err)) < 0)
        return -1;
    changed_begin(&guard->changed, w);
    return 0;
}

/* Init freezes the command while that process is stopped. */
static int tie(const struct guard *guard, const char *stat, enum keeper keeper)
{
    AUTO_FD int fd = open(stat, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return -1;
    if (channel_send(guard->init->channel, MESSAGE_KEEPER, (int)keeper, 0, NULL, fd) < 0)
        return errno == EPIPE || errno == ECONNRESET ? 0 : -1; /* init has ended already */
    return 0;
}

int guard_tie_to_launcher(struct guard *guard, struct error *err)
{
    return tie(guard, "/proc/self/stat", KEEPER_LAUNCHER) < 0
               ? fail(err, "cannot hand /proc/self/stat to init: %m")
               : 0;
}

void guard_schedule(struct guard *guard)
{
    guard->start_at = now_ms() + START_DELAY_MS;
}

static void give_up(struct guard *guard, const char *cause)
{
    if (guard->failure)
        return;
    guard->failure = pool_printf(guard->watcher.pool,
                                 guard->watcher.is_last
                                     ? "the last look at the workspace failed: %s; check what the "
                                       "command did to git's folders before you run git there"
                                     : "the run was ended, because watching could not go on: %s",
                                 cause);
    (void)channel_send(guard->init->channel, MESSAGE_STOP, 0, 0, NULL, -1);
}

static _Noreturn void become_watcher(struct guard *guard, int socket)
{
    struct watcher *w = &guard->watcher;
    int *keep = pool_alloc(w->pool, (w->roots.count + 3) * sizeof(*keep)), *next = keep;
    *next++ = w->launcher = socket;
    *next++ = w->view = guard->view[VIEW_ROOT];
    /* Or the covers would drop when the launcher is killed, and look like the command's doing. */
    *next++ = guard->view[VIEW_NAMESPACE];
    vec_each (root, &w->roots)
        *next++ = root->host;
    if (fd_close_others(keep, (size_t)(next - keep)) < 0)
        _exit(EXIT_REFUSED);
    watcher_run(w);
}

void guard_start(struct guard *guard)
{
    struct pool *pool = guard->watcher.pool;
    int pair[2] = {-1, -1};
    guard->start_at = 0;
    if (guard->pid > 0)
        return;
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) == 0 &&
        (guard->pid = child_fork()) == 0)
        become_watcher(guard, pair[1]);
    fd_close(&pair[1]);
    guard->socket = pair[0];
    if (guard->pid <= 0 ||
        (!guard->watcher.is_last &&
         tie(guard, pool_printf(pool, "/proc/%d/stat", guard->pid), KEEPER_WATCHER) < 0))
        give_up(guard, pool_printf(pool, "cannot start the watcher: %m"));
    if (guard->pid <= 0)
        fd_close(&guard->socket);
}

/* The watcher never names a source, so it cannot have more mounted than a private copy. */
static void choose_copy(const struct guard *guard, struct pool *pool,
                        const struct watcher_message *asked, struct cover *cover)
{
    const struct plan *plan = guard->watcher.plan;
    const struct mount *row = asked->row && asked->row < plan->layout.mounts.count
                                  ? &plan->layout.mounts.items[asked->row]
                                  : NULL;
    bool is_gits = !row || (row->rule->flags & RULE_GIT);
    struct error err;
    cover->kind = COVER_BIND;
    cover->text =
        row ? guard->sources[asked->row].path : git_copy_path(pool, plan, asked->text, true);
    if (!cover->text || (row && row->kind != MOUNT_PRIVATE && row->kind != MOUNT_REDIRECT)) {
        cover->kind = is_gits ? COVER_READ_ONLY : COVER_HIDE;
    } else if (is_gits &&
               git_copy_renew(pool, cover->text, asked->text, !row || row->is_folder, &err) < 0) {
        cover->kind = COVER_READ_ONLY;
        if (cover->target >= 0)
            report_warning("%s is read-only instead of private, because %s", asked->text, err.text);
    } else if (row && row->kind == MOUNT_REDIRECT) {
        *cover = (struct cover){COVER_LINK, cover->target, row->text};
    }
}

/* Returns an errno. */
static int make_cover(const struct guard *guard, const struct watcher_message *asked, int target)
{
    AUTO_POOL struct pool pool = {0};
    struct cover cover = {asked->cover, target};
    int status;
    if (cover.kind > COVER_PIN)
        choose_copy(guard, &pool, asked, &cover);
    if (target < 0)
        return asked->cover == COVER_BIND ? 0 : EMFILE;
    pid_t pid = child_fork();
    if (pid == 0)
        _exit(cover_attach(guard->view, &cover));
    if (pid < 0 || waitpid(pid, &status, 0) < 0)
        return errno;
    if (status == 0)
        report_step("%s is new or was replaced, and is covered", asked->text);
    return WIFEXITED(status) ? WEXITSTATUS(status) : EINTR;
}

/* Returns whether the watcher has done its last look. */
static bool receive(struct guard *guard)
{
    struct watcher_message message = {0};
    AUTO_FD int fd = -1;
    if (fd_receive(guard->socket, &message, sizeof(message) - 1, &fd, 0) <= 0)
        message =
            (struct watcher_message){WATCHER_FAILED, .answer = -1, .text = "the watcher died"};
    if (message.kind == WATCHER_NOTICE) {
        report_notice("%s", message.text);
    } else if (message.kind == WATCHER_FAILED) {
        give_up(guard, message.text);
    } else if (message.kind == WATCHER_COVER && !guard->watcher.is_last) {
        message.answer = make_cover(guard, &message, fd);
        (void)fd_send(guard->socket, &message, offsetof(struct watcher_message, text), -1);
        return false;
    }
    if (message.kind == WATCHER_DONE || message.answer < 0) {
        child_end(&guard->pid);
        fd_close(&guard->socket);
    }
    return message.kind == WATCHER_DONE;
}

void guard_read(struct guard *guard)
{
    (void)receive(guard);
}

void guard_add_row(struct guard *guard, const struct mount *row)
{
    struct watcher_message message = {WATCHER_ADD_ROW,
                                      row->kind == MOUNT_HIDE ? COVER_HIDE : COVER_READ_ONLY};
    guard_start(guard);
    (void)snprintf(message.text, sizeof(message.text), "%s", row->path);
    if (fd_send(guard->socket, &message,
                offsetof(struct watcher_message, text) + strlen(message.text) + 1, -1) < 0)
        give_up(guard, "the watcher died");
}

static bool look_last(struct guard *guard)
{
    bool done = false;
    guard->watcher.is_last = true;
    if (guard->pid <= 0 && !guard->failure && !watcher_has_work_left(&guard->watcher))
        return true;
    if (guard->view[VIEW_ROOT] < 0) {
        give_up(guard, "the sandbox was lost before its mounts were known");
        return false;
    }
    guard_start(guard);
    /* A watcher that cannot be told of the end would be waited for in vain. */
    if (guard->socket >= 0)
        (void)kill(guard->pid, shutdown(guard->socket, SHUT_WR) == 0 ? SIGCONT : SIGKILL);
    while (guard->socket >= 0)
        done = receive(guard);
    return done;
}

void guard_end(struct guard *guard, bool may_have_run)
{
    bool done = !may_have_run || look_last(guard);
    array_each (fd, guard->view)
        fd_close(fd);
    if (may_have_run)
        changed_report(&guard->changed, &guard->watcher);
    if (guard->list >= 0 && done)
        recovery_end(guard->state, guard->watcher.plan->run);
    fd_close(&guard->list);
    watcher_release(&guard->watcher);
}
