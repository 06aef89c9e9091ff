/* The watcher starts a moment after the command. One that is over by then gets no watcher at all,
 * if the stamps show that it has left git's files alone. */
#include "git/guard.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/child.h"
#include "base/clock.h"
#include "base/fd.h"
#include "base/path.h"
#include "base/report.h"
#include "base/text.h"
#include "copies/git_copies.h"
#include "git/rules.h"
#include "watch/freeze.h"
#include "watch/renamed.h"

enum {
    START_DELAY_MS = 5
};

static struct git_guard *guard_of(const struct launch *l)
{
    return launch_part(l, &git_feature);
}

int guard_recover(struct launch *l)
{
    guard_of(l)->launch = l;
    guard_of(l)->watcher = (struct watcher){l->pool, l->plan, .began_at = now_ms()};
    recovery_finish_others(&l->state, l->plan->facts->caller->home);
    return 0;
}

/* No file is stamped earlier than the coarse clock. Newer kernels give the list, which has just
 * been written, a finer time, which parts the command's writes from those just before the start. */
static int64_t time_of_start(int list)
{
    struct timespec now;
    struct stamp written = stamp_at(list, "", AT_EMPTY_PATH);
    clock_gettime(CLOCK_REALTIME_COARSE, &now);
    int64_t coarse = now.tv_sec * 1000000000LL + now.tv_nsec;
    return written.changed > coarse && stamp_age_ms(written) >= 0 ? written.changed : coarse;
}

int guard_begin(struct launch *l)
{
    struct git_guard *guard = guard_of(l);
    if ((guard->list = recovery_begin(l->pool, &l->state, l->plan, l->err)) < 0 ||
        watcher_prepare(&guard->watcher, time_of_start(guard->list), l->err) < 0)
        return -1;
    guard->watched = changes_begin(l->pool, l->plan);
    guard->main_head = git_main_head(&guard->watcher);
    return 0;
}

int guard_note_vanished(struct launch *l)
{
    if (l->message->kind == MESSAGE_VANISHED)
        vec_push(l->pool, &guard_of(l)->watcher.vanished, pool_strdup(l->pool, l->message->text));
    return 0;
}

static void give_up(struct git_guard *guard, const char *cause)
{
    if (guard->failure)
        return;
    guard->failure = pool_printf(guard->watcher.pool,
                                 guard->watcher.is_over
                                     ? "the last check of the workspace failed: %s; check what the "
                                       "command did to git's folders before you run git there"
                                     : "the run was ended, because watching could not go on: %s",
                                 cause);
    (void)channel_send(guard->launch->init.channel, MESSAGE_STOP, 0, 0, NULL, -1);
}

static _Noreturn void become_watcher(struct git_guard *guard, int socket)
{
    struct watcher *w = &guard->watcher;
    int *keep = pool_alloc(w->pool, (w->roots.count + 3) * sizeof(*keep)), *next = keep;
    *next++ = w->launcher = socket;
    *next++ = w->view = guard->launch->view[VIEW_ROOT];
    /* Or the covers would drop when the launcher is killed, and look like the command's doing. */
    *next++ = guard->launch->view[VIEW_NAMESPACE];
    vec_each (root, &w->roots)
        *next++ = root->host;
    if (fd_close_others(keep, (size_t)(next - keep)) < 0)
        _exit(EXIT_REFUSED);
    report_setup(VERBOSITY_NORMAL, -1);
    watcher_run(w);
}

int guard_start(struct launch *l)
{
    struct git_guard *guard = guard_of(l);
    struct pool *pool = guard->watcher.pool;
    int pair[2] = {-1, -1};
    guard->start_at = 0;
    if (guard->pid > 0)
        return 0;
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) == 0 &&
        (guard->pid = child_fork()) == 0)
        become_watcher(guard, pair[1]);
    fd_close(&pair[1]);
    guard->socket = pair[0];
    if (guard->pid <= 0 || (!guard->watcher.is_over && freeze_with(l, guard->pid) < 0))
        give_up(guard, pool_printf(pool, "cannot start the watcher: %m"));
    if (guard->pid <= 0)
        fd_close(&guard->socket);
    return 0;
}

/* Landlock lets the command write a new mount only where it could write before. */
static const char *place_for_copy(struct pool *pool, const struct plan *plan, const char *copy)
{
    static const char *const folders[] = {"/tmp", "/var/tmp", "/dev/shm"};
    array_each (folder, folders)
        if (layout_mount_at(&plan->layout, *folder)->kind == MOUNT_TEMP)
            return pool_printf(pool, "%s/.crewrt-git-%s", *folder, text_hash(pool, copy));
    return NULL;
}

/* The watcher never names a source, so it cannot have more mounted than a private copy. */
static void choose_copy(const struct git_guard *guard, struct pool *pool,
                        const struct watcher_message *asked, const struct mount *row,
                        struct cover *cover)
{
    bool is_gits = !row || (row->rule->flags & RULE_GIT);
    struct error err;
    cover->source = row ? guard->launch->sources[asked->row].path
                        : git_copy_path(pool, guard->watcher.plan, asked->text, asked->is_folder);
    if (!cover->source || (row && mount_access(row) != ACCESS_PRIVATE)) {
        cover->kind = is_gits ? COVER_READ_ONLY : COVER_HIDE;
    } else if (is_gits &&
               git_copy_renew(pool, cover->source, asked->text, asked->is_folder, &err) < 0) {
        cover->kind = COVER_READ_ONLY;
        if (cover->target >= 0)
            report_warning("%s is read-only instead of private, because %s", asked->text, err.text);
    } else if (row && row->kind == MOUNT_REDIRECT) {
        cover->link = row->text;
    } else if (cover->kind == COVER_LINK) {
        cover->shown_at = place_for_copy(pool, guard->watcher.plan, cover->source);
        if (cover->shown_at)
            cover->link = git_link_between(
                pool, asked->text, path_join(pool, cover->shown_at, path_name(cover->source)));
        else
            cover->kind = COVER_READ_ONLY;
    }
}

/* Returns an errno. */
static int make_cover(const struct git_guard *guard, const struct watcher_message *asked,
                      int target)
{
    AUTO_POOL struct pool pool = {0};
    const struct plan *plan = guard->watcher.plan;
    const struct mount *row = asked->row && asked->row < plan->layout.mounts.count
                                  ? &plan->layout.mounts.items[asked->row]
                                  : NULL;
    struct cover cover = {plan, guard->launch->view, asked->cover, target,
                          .unless =
                              asked->may_wait ? pool_printf(&pool, "%s.lock", asked->text) : NULL};
    if (cover.kind >= COVER_COPY)
        choose_copy(guard, &pool, asked, row, &cover);
    if (target < 0)
        return asked->cover >= COVER_COPY ? 0 : EMFILE;
    int code = cover_attach(&cover);
    if (!code && asked->cover == COVER_HIDE)
        renamed_record(&pool, plan, asked->text);
    if (!code)
        report_step("%s is new or was replaced, and is covered", asked->text);
    return code;
}

/* Returns whether the watcher has done its last audit. */
static bool receive(struct git_guard *guard)
{
    struct watcher_message message = {0};
    AUTO_FD int fd = -1;
    if (fd_receive(guard->socket, &message, sizeof(message) - 1, &fd, 0) <= 0)
        message =
            (struct watcher_message){WATCHER_FAILED, .answer = -1, .text = "the watcher died"};
    if (message.kind == WATCHER_NOTICE) {
        report_notice("%s", message.text);
    } else if (message.kind == WATCHER_CHANGED || message.kind == WATCHER_WORKTREE) {
        strings *paths = message.kind == WATCHER_CHANGED ? &guard->changed : &guard->worktrees;
        vec_push(guard->watcher.pool, paths, pool_strdup(guard->watcher.pool, message.text));
    } else if (message.kind == WATCHER_FAILED) {
        give_up(guard, message.text);
    } else if (message.kind == WATCHER_COVER && !guard->watcher.is_over) {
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

static void on_message(void *launch)
{
    (void)receive(guard_of(launch));
}

static void on_time(void *launch)
{
    guard_start(launch);
}

int guard_schedule(struct launch *l)
{
    struct git_guard *guard = guard_of(l);
    guard->watcher.began_at = now_ms();
    guard->start_at = guard->watcher.began_at + START_DELAY_MS;
    launch_await(l, (struct awaited){.at = &guard->start_at, .handle = on_time});
    launch_await(l, (struct awaited){&guard->socket, .handle = on_message});
    return 0;
}

void guard_add_row(struct launch *l, const struct mount *row)
{
    struct git_guard *guard = guard_of(l);
    struct watcher_message message = {WATCHER_ADD_ROW,
                                      row->kind == MOUNT_HIDE ? COVER_HIDE : COVER_READ_ONLY};
    guard_start(guard->launch);
    (void)snprintf(message.text, sizeof(message.text), "%s", row->path);
    if (fd_send(guard->socket, &message,
                offsetof(struct watcher_message, text) + strlen(message.text) + 1, -1) < 0)
        give_up(guard, "the watcher died");
}

/* If the search finds a repository, the watcher's own finds it again, and only names it. */
static bool ends_unwatched(struct git_guard *guard)
{
    struct watcher *w = &guard->watcher;
    if (guard->pid > 0 || guard->failure || w->vanished.count || git_audit_is_due(w->audit))
        return false;
    struct change_search search = watcher_search(w);
    guard->changed = search.files;
    return !search.repositories.count;
}

static bool audit_last(struct git_guard *guard)
{
    bool done = false;
    guard->watcher.is_over = true;
    if (ends_unwatched(guard))
        return true;
    if (guard->launch->view[VIEW_ROOT] < 0) {
        give_up(guard, "the sandbox was lost before its mounts were known");
        return false;
    }
    guard_start(guard->launch);
    /* A watcher that cannot be told of the end would be waited for in vain. */
    if (guard->socket >= 0)
        (void)kill(guard->pid, shutdown(guard->socket, SHUT_WR) == 0 ? SIGCONT : SIGKILL);
    while (guard->socket >= 0)
        done = receive(guard);
    return done;
}

int guard_end(struct launch *l)
{
    struct git_guard *guard = guard_of(l);
    bool may_have_run = l->may_have_run;
    bool done = !may_have_run || audit_last(guard);
    if (may_have_run) {
        const struct watcher *w = &guard->watcher;
        git_report_closing(guard);
        changes_report(w->pool, w->plan, watcher_follow(w->pool, w, w->plan->facts->workspace.path),
                       &guard->watched, &guard->changed);
    }
    array_each (fd, l->view)
        fd_close(fd);
    if (guard->list >= 0 && done)
        recovery_end(&l->state, guard->watcher.plan->run);
    fd_close(&guard->list);
    watcher_release(&guard->watcher);
    if (guard->failure) {
        l->outcome.status = EXIT_REFUSED;
        l->outcome.signal = 0;
        report_notice("%s", guard->failure);
    }
    return 0;
}
