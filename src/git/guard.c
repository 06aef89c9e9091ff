/* The watcher starts a moment after the command. A command that is over by then gets no watcher at
 * all, if the stamps show that it has left git's files alone. */
#include "git/guard.h"

#include <errno.h>
#include <signal.h>
#include <sys/socket.h>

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
    guard_of(l)->watcher =
        (struct watcher){l->pool, l->plan, .view = l->view, .began_at = now_ms()};
    recovery_finish_others(l);
    return 0;
}

/* No file is stamped earlier than the coarse clock. Newer kernels give the list, which has just
 * been written, a finer time, which tells the command's writes from those just before it. */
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
    if ((guard->list = recovery_begin(l)) < 0 ||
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

static void end_run_on_failure(struct launch *l, const char *cause)
{
    struct git_guard *guard = guard_of(l);
    if (guard->failure)
        return;
    guard->failure = pool_printf(l->pool,
                                 guard->watcher.is_over
                                     ? "the last check of the workspace failed: %s; check what the "
                                       "command did to git's folders before you run git there"
                                     : "the run was ended, because watching could not go on: %s",
                                 cause);
    (void)channel_send(l->init.channel, MESSAGE_STOP, 0, 0, NULL, -1);
}

int guard_start(struct launch *l)
{
    struct git_guard *guard = guard_of(l);
    int pair[2] = {-1, -1};
    guard->start_at = 0;
    if (guard->pid > 0)
        return 0;
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) == 0 &&
        (guard->pid = child_fork()) == 0)
        watcher_run(&guard->watcher, pair[1]);
    fd_close(&pair[1]);
    guard->socket = pair[0];
    if (guard->pid <= 0 || (!guard->watcher.is_over && freeze_with(l, guard->pid) < 0))
        end_run_on_failure(l, pool_printf(l->pool, "cannot start the watcher: %m"));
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
static void choose_copy(const struct launch *l, struct pool *pool,
                        const struct watcher_message *asked, const struct mount *row,
                        struct cover *cover)
{
    bool is_gits = !row || (row->rule->flags & RULE_GIT);
    struct error err;
    cover->source = row ? l->sources[asked->row].path
                        : git_copy_path(pool, l->plan, asked->text, asked->is_folder);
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
        cover->shown_at = place_for_copy(pool, l->plan, cover->source);
        if (cover->shown_at)
            cover->link = git_link_between(
                pool, asked->text, path_join(pool, cover->shown_at, path_name(cover->source)));
        else
            cover->kind = COVER_READ_ONLY;
    }
}

/* Mounts the cover that the watcher has asked for. Returns 0 or an errno. */
static int make_cover(const struct launch *l, const struct watcher_message *asked, int target)
{
    AUTO_POOL struct pool pool = {0};
    const struct plan *plan = l->plan;
    const struct mount *row = asked->row && asked->row < plan->layout.mounts.count
                                  ? &plan->layout.mounts.items[asked->row]
                                  : NULL;
    struct cover cover = {plan, l->view, asked->cover, target,
                          .unless =
                              asked->may_wait ? pool_printf(&pool, "%s.lock", asked->text) : NULL};
    if (cover.kind >= COVER_COPY)
        choose_copy(l, &pool, asked, row, &cover);
    if (target < 0)
        return asked->cover >= COVER_COPY ? 0 : EMFILE;
    int code = cover_attach(&cover);
    if (!code && asked->cover == COVER_HIDE && renamed_record(&pool, plan, asked->text) < 0)
        code = errno;
    if (!code)
        report_step("%s is new or was replaced, and is covered", asked->text);
    return code;
}

static void receive(void *launch)
{
    struct launch *l = launch;
    struct git_guard *guard = guard_of(l);
    struct watcher_message message = {0};
    AUTO_FD int fd = -1;
    bool has_died = fd_receive(guard->socket, &message, sizeof(message) - 1, &fd, 0) <= 0;
    if (has_died || message.kind == WATCHER_FAILED) {
        end_run_on_failure(l, has_died ? "the watcher died" : message.text);
    } else if (message.kind == WATCHER_NOTICE) {
        report_notice("%s", message.text);
    } else if (message.kind == WATCHER_CHANGED || message.kind == WATCHER_WORKTREE) {
        strings *paths = message.kind == WATCHER_CHANGED ? &guard->changed : &guard->worktrees;
        vec_push(l->pool, paths, pool_strdup(l->pool, message.text));
    } else if (message.kind == WATCHER_COVER && !guard->watcher.is_over) {
        message.answer = make_cover(l, &message, fd);
        (void)watcher_send(guard->socket, &message, "", -1);
    }
    guard->is_done = message.kind == WATCHER_DONE;
    if (guard->is_done || has_died) {
        child_end(&guard->pid);
        fd_close(&guard->socket);
    }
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
    launch_await(l, (struct awaited){&guard->socket, .handle = receive});
    return 0;
}

void guard_add_row(struct launch *l, const struct mount *row)
{
    struct watcher_message message = {WATCHER_ADD_ROW,
                                      row->kind == MOUNT_HIDE ? COVER_HIDE : COVER_READ_ONLY};
    guard_start(l);
    if (watcher_send(guard_of(l)->socket, &message, row->path, -1) < 0)
        end_run_on_failure(l, "the watcher died");
}

/* Whether no last audit is needed. An unknown repository needs one, for the watcher to report. */
static bool ends_unwatched(struct git_guard *guard)
{
    struct watcher *w = &guard->watcher;
    watcher_follow_renames(w);
    if (guard->pid > 0 || guard->failure || w->vanished.count || git_audit_is_due(w->audit))
        return false;
    struct change_search search = watcher_search(w);
    guard->changed = search.files;
    return !search.repositories.count;
}

static void audit_last(struct launch *l)
{
    struct git_guard *guard = guard_of(l);
    if (l->view[VIEW_ROOT] < 0) {
        end_run_on_failure(l, "the sandbox was lost before its mounts were known");
        return;
    }
    guard_start(l);
    /* A watcher that cannot be told of the end would be waited for in vain. */
    if (guard->socket >= 0)
        (void)kill(guard->pid, shutdown(guard->socket, SHUT_WR) == 0 ? SIGCONT : SIGKILL);
    while (guard->socket >= 0)
        receive(l);
}

int guard_end(struct launch *l)
{
    struct git_guard *guard = guard_of(l);
    struct watcher *w = &guard->watcher;
    w->is_over = true;
    guard->is_done = !l->may_have_run || ends_unwatched(guard);
    if (!guard->is_done) {
        audit_last(l);
        watcher_follow_renames(w);
    }
    if (l->may_have_run) {
        git_report_closing(guard);
        changes_report(l->pool, l->plan, watcher_follow(w, l->plan->facts->workspace.path),
                       &guard->watched, &guard->changed);
    }
    array_each (fd, l->view)
        fd_close(fd);
    if (guard->list >= 0 && guard->is_done)
        recovery_end(l, l->plan->run);
    fd_close(&guard->list);
    watcher_release(w);
    if (guard->failure) {
        l->outcome.status = EXIT_REFUSED;
        l->outcome.signal = 0;
        report_notice("%s", guard->failure);
    }
    return 0;
}
