/* The watcher's life. It sleeps until a folder that holds a watched path changes, and then runs the
 * audit. It uses F_NOTIFY, not inotify: closing an inotify descriptor waits out an SRCU grace
 * period, and a user gets only 128 of them. */
#include "git/watcher.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/param.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/jail.h"
#include "base/path.h"
#include "base/report.h"
#include "base/text.h"
#include "git/disarm.h"
#include "git/rules.h"
#include "watch/watched.h"

enum {
    AGAIN_MS = 20,
    PATHS_PER_MS = 50, /* sets the pause after an audit, which bounds its share of a CPU */
    REST_LIMIT_MS = 1000,
    LAST_WAIT_MS = 2000,
};

/* Before the start, in the launcher */

static int hold_root(struct watcher *w, const char *path, struct error *err)
{
    if (git_can_write(w->audit, path_parent(w->pool, path)))
        return 0;
    struct watched_root root = {path, path, open_direct(AT_FDCWD, path, O_PATH), -1};
    if (root.host < 0)
        return fail(err, "cannot watch %s: %m%s", path, errno == EMFILE ? "; raise ulimit -n" : "");
    vec_push(w->pool, &w->roots, root);
    return 0;
}

/* A run that was killed may have left settings in the workspace's copy that never flowed back. */
static void prepare_copy(struct watcher *w, struct watched_path *copy)
{
    const char *common = w->plan->facts->git.common;
    copy->stamp = stamp_at(AT_FDCWD, copy->at.path, AT_SYMLINK_NOFOLLOW);
    copy->is_unsettled = common && same(copy->original->repo->common, common) &&
                         git_shared_is_pending(w->audit, copy);
}

static void prepare_path(struct watcher *w, struct watched_path *p)
{
    const struct mount *row = layout_mount_at(&w->plan->layout, p->at.path);
    struct watched_path *copy = NULL;
    if (row->guarded && same(row->path, p->at.path))
        p->row = row;
    if (p->row && mount_access(row) == ACCESS_PRIVATE && (copy = watcher_note_private(w, p)))
        prepare_copy(w, copy);
    if (!git_kind_is_obeyed(p->kind) || !git_can_write(w->audit, p->at.path))
        return;
    /* A file that appeared while the plan was made has no cover. */
    p->is_tainted = p->stamp.mode && row->kind == MOUNT_WRITE && !git_path_is_exposed(p);
    if (!p->row || w->plan->nesting == NESTING_YES || git_path_is_exposed(p))
        git_trust(p);
}

int watcher_prepare(struct watcher *w, int64_t began, struct error *err)
{
    struct git_audit *a = w->audit = plan_audit(w->plan);
    a->began = began;
    git_index_save_memos(&a->memos);
    for (size_t i = 0, count = a->paths.count; i < count; i++) {
        struct watched_path *p = a->paths.items[i];
        const char *top = p->is_root ? path_parent(w->pool, p->at.path) : NULL;
        if (p->kind < GIT_WATCH)
            prepare_path(w, p);
        if (top && (p->repo || same(top, w->plan->facts->workspace.path)) &&
            hold_root(w, top, err) < 0)
            return -1;
    }
    return 0;
}

void watcher_release(struct watcher *w)
{
    vec_each (p, &plan_audit(w->plan)->paths)
        pool_release(&(*p)->pool);
    vec_each (root, &w->roots)
        fd_close(&root->host);
}

static bool lies_at(struct stamp held, const char *path)
{
    return path && stamp_same_file(held, stamp_at(AT_FDCWD, path, AT_SYMLINK_NOFOLLOW));
}

void watcher_follow_renames(struct watcher *w)
{
    vec_each (root, &w->roots) {
        struct stamp held = stamp_at(root->host, "", AT_EMPTY_PATH);
        const char *now = lies_at(held, root->now)
                              ? NULL
                              : read_link(w->pool, AT_FDCWD, fd_path(root->host).text);
        if (!lies_at(held, now))
            continue;
        git_paths_move(w->audit, root->now, now);
        root->now = now;
    }
}

const char *watcher_follow(const struct watcher *w, const char *planned)
{
    vec_each (root, &w->roots)
        if (path_below(planned, root->planned))
            return path_after_rename(w->pool, planned, root->planned, root->now);
    return planned;
}

struct change_search watcher_search(const struct watcher *w)
{
    const struct host_facts *facts = w->plan->facts;
    struct change_search search = {w->pool, w->plan, watcher_follow(w, facts->workspace.path),
                                   w->audit->began};
    strings unknown = {0};
    changes_search(&search, &w->audit->writable, now_ms() - w->began_at);
    vec_each (entry, &search.repositories)
        if (policy_number(&facts->policy, KEY_GIT_PROTECT) &&
            !git_path_find(w->audit, GIT_ENTRY, *entry, NULL))
            vec_push(w->pool, &unknown, *entry);
    search.repositories = unknown;
    return search;
}

/* Messages */

/* Without a row, the path is covered once it appears. */
static void add_rule(struct watcher *w, const char *path, const struct mount *row, bool is_denied)
{
    struct watched_path *p = git_path_add(w->audit, GIT_RULE, watcher_follow(w, path), NULL);
    if (p->is_denied)
        return;
    p->row = row;
    p->is_denied = is_denied;
    p->is_private = row && mount_access(row) == ACCESS_PRIVATE;
    p->needs_pins = !row;
    p->is_unsettled = true;
}

/* Takes a message from the launcher, and returns whether it is the answer to a request. */
static bool receive_message(struct watcher *w, struct watcher_message *message)
{
    if (TEMP_FAILURE_RETRY(recv(w->launcher, message, sizeof(*message), 0)) <= 0) {
        /* A launcher that has hung up was killed, and could not say what a last audit did. */
        if (poll(&(struct pollfd){w->launcher}, 1, 0) > 0)
            _exit(EXIT_REFUSED);
        w->is_over = true;
        return false;
    }
    if (message->kind == WATCHER_ADD_ROW)
        add_rule(w, message->text, NULL, message->cover == COVER_HIDE);
    return message->kind == WATCHER_COVER;
}

int watcher_send(int socket, struct watcher_message *message, const char *text, int fd)
{
    (void)snprintf(message->text, sizeof(message->text), "%s", text);
    return fd_send(socket, message,
                   offsetof(struct watcher_message, text) + strlen(message->text) + 1, fd);
}

int watcher_ask(struct watcher *w, const struct watched_path *p, enum cover_kind kind, int target,
                bool may_wait)
{
    struct watcher_message message = {WATCHER_COVER, kind, S_ISDIR(p->stamp.mode), may_wait,
                                      p->row ? (size_t)(p->row - w->plan->layout.mounts.items) : 0};
    if (!w->is_over && watcher_send(w->launcher, &message, p->at.path, target) < 0)
        _exit(EXIT_REFUSED);
    while (!w->is_over)
        if (receive_message(w, &message))
            return message.answer;
    return 0;
}

void watcher_tell(struct watcher *w, enum watcher_message_kind kind, const char *text)
{
    if (watcher_send(w->launcher, &(struct watcher_message){kind}, text, -1) < 0)
        _exit(EXIT_REFUSED);
}

/* Watching */

/* The folders above a path are watched too, since a rename of any would put another file there. */
static void add_watches(struct git_audit *a, const struct watched_path *p)
{
    AUTO_POOL struct pool pool = {0};
    const char *folder = path_parent(&pool, p->at.path);
    bool is_listed = p->kind == GIT_MODULES || p->kind == GIT_MODULE_FOLDER ||
                     p->kind == GIT_RECORDS || p->kind == GIT_HOOKS;
    if (p->kind == GIT_REBASE || p->kind == GIT_NAME)
        return;
    if (is_listed && git_can_write(a, p->at.path))
        git_path_add(a, GIT_WATCH, p->at.path, NULL);
    if (git_can_write(a, folder) || p->row || p->kind == GIT_RULE || p->kind == GIT_CONFIG ||
        p->kind == GIT_COPY)
        git_path_add(a, GIT_WATCH, folder, NULL);
}

/* Returns whether the watch is on another folder now. */
static bool renew_watch(struct git_audit *a, struct watched_path *p)
{
    AUTO_POOL struct pool pool = {0};
    const char *path = p->at.path;
    struct stamp now = stamp_at(AT_FDCWD, path, 0);
    if (p->watch >= 0 && stamp_same_file(p->stamp, now))
        return false;
    fd_close(&p->watch);
    if (!S_ISDIR(now.mode))
        return false;
    if (access(path, R_OK | X_OK) < 0 && git_can_write(a, path))
        (void)restore_search_access(&pool, path_join(&pool, path, "any"));
    p->watch = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (p->watch < 0 ? is_fault(errno)
                     : fcntl(p->watch, F_NOTIFY,
                             DN_CREATE | DN_DELETE | DN_MODIFY | DN_ATTRIB | DN_MULTISHOT) < 0)
        git_fail(&a->failure, "cannot watch %s: %m%s", path,
                 errno == EMFILE ? "; raise ulimit -n" : "");
    p->stamp = stamp_at(p->watch, "", AT_EMPTY_PATH);
    return p->watch >= 0;
}

/* Returns whether a watch is new, so that an event there may have been missed. */
static bool renew_watches(struct git_audit *a, size_t *known)
{
    bool is_new = false;
    for (; *known < a->paths.count; ++*known)
        add_watches(a, a->paths.items[*known]);
    vec_each (p, &a->paths)
        if ((*p)->kind == GIT_WATCH && !git_audit_has_failed(a))
            is_new |= renew_watch(a, *p);
    return is_new;
}

/* Waits for the launcher or an event, and takes one of each. `signals` may be -1. */
static void await_event(struct watcher *w, int signals, int timeout)
{
    struct pollfd ready[] = {{w->launcher, POLLIN}, {signals, POLLIN}};
    struct signalfd_siginfo info;
    (void)poll(ready, LENGTH(ready), timeout);
    if (ready[0].revents)
        (void)receive_message(w, &(struct watcher_message){0});
    if (ready[1].revents)
        (void)!read(signals, &info, sizeof(info));
}

/* The signals were blocked by the launcher. SIGIO does not queue, so a burst is one event. */
static void watch(struct watcher *w)
{
    struct git_audit *a = w->audit;
    sigset_t set;
    size_t known = 0;
    sigemptyset(&set);
    sigaddset(&set, SIGIO);
    AUTO_FD int signals = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
    if (signals < 0)
        git_fail(&a->failure, "cannot set up the watcher: %m");
    while (!w->is_over && !git_audit_has_failed(a)) {
        watcher_follow_renames(w);
        bool is_unsettled = git_audit_run(a, 0);
        bool is_behind = known < a->paths.count;
        if (renew_watches(a, &known) || is_behind || w->is_over || git_audit_has_failed(a))
            continue;
        await_event(w, -1, (int)MIN(1 + a->paths.count / PATHS_PER_MS, REST_LIMIT_MS));
        if (!w->is_over && known == a->paths.count)
            await_event(w, signals, is_unsettled ? AGAIN_MS : -1);
    }
    /* The audit at the end may need the descriptors. */
    vec_each (p, &a->paths)
        fd_close(&(*p)->watch);
}

/* In the watcher's own process */

/* The namespace is kept, or the covers would drop when the launcher is killed, and that would look
 * like the command's doing. */
static void close_others(const struct watcher *w)
{
    VEC(int) keep = {0};
    vec_push(w->pool, &keep, w->launcher);
    vec_push(w->pool, &keep, w->view[VIEW_ROOT]);
    vec_push(w->pool, &keep, w->view[VIEW_NAMESPACE]);
    vec_each (root, &w->roots)
        vec_push(w->pool, &keep, root->host);
    if (fd_close_others(keep.items, keep.count) < 0)
        _exit(EXIT_REFUSED);
}

static int confine(const struct git_audit *a)
{
    reaches list = {0};
    vec_push(a->pool, &list, (struct reach){a->state, REACH_WRITE});
    vec_each (path, &a->writable)
        vec_push(a->pool, &list, (struct reach){*path, REACH_WRITE});
    return jail_enter(list.items, list.count, JAIL_READS_ALL);
}

/* A mount moves with its folder, unless the folder above is hidden. */
static void open_roots_inside(struct watcher *w)
{
    vec_each (root, &w->roots) {
        root->inside = open_direct(w->view[VIEW_ROOT], root->planned + 1, O_PATH);
        if (!stamp_same_file(stamp_at(root->inside, "", AT_EMPTY_PATH),
                             stamp_at(root->host, "", AT_EMPTY_PATH)))
            fd_replace(&root->inside, open_direct(w->view[VIEW_ROOT], root->now + 1, O_PATH));
    }
}

/* What is covered is read now, so that it stays trusted if the host takes it away for a while. */
static void take_over_covers(struct watcher *w)
{
    const struct layout *layout = &w->plan->layout;
    bool *is_known = pool_alloc(w->pool, layout->mounts.count);
    vec_each (each, &w->audit->paths) {
        struct watched_path *p = *each;
        if (!p->row)
            continue;
        is_known[p->row - layout->mounts.items] = true;
        if (git_kind_is_obeyed(p->kind) && w->plan->nesting != NESTING_YES &&
            stamp_equal(p->stamp, stamp_at(AT_FDCWD, p->at.path, AT_SYMLINK_NOFOLLOW)))
            git_trust(p);
    }
    vec_each (row, &layout->mounts)
        if (row->guarded && !is_known[row - layout->mounts.items])
            add_rule(w, row->path, row, false);
    vec_each (rule, &layout->rules)
        if (rule_awaits_cover(w->plan, rule) && !plan_drafted(w->plan, rule->at.path))
            add_rule(w, rule->at.path, NULL, rule->kind == MOUNT_HIDE);
}

/* What vanished during the start is like what was missing then: the command may make it. */
static void mark_vanished(struct watcher *w)
{
    vec_each (planned, &w->vanished) {
        const char *path = watcher_follow(w, *planned);
        vec_each (p, &w->audit->paths)
            if (path_below((*p)->at.path, path)) {
                (*p)->missing_since = LONG_AGO;
                (*p)->is_unsettled = true;
                (*p)->needs_pins |= (*p)->row != NULL;
            }
    }
}

static void report_audit_failure(struct watcher *w, enum watcher_message_kind kind)
{
    if (git_audit_has_failed(w->audit))
        watcher_tell(w, kind, w->audit->failure.text);
    *w->audit->failure.text = '\0';
}

void watcher_run(struct watcher *w, int launcher)
{
    struct git_audit *a = w->audit;
    w->launcher = launcher;
    close_others(w);
    report_setup(VERBOSITY_NORMAL, -1);
    a->watcher = w;
    a->stage = AUDIT_RUNNING;
    watcher_follow_renames(w);
    open_roots_inside(w);
    if (confine(a) < 0)
        git_fail(&a->failure, "cannot set up the watcher: %m");
    take_over_covers(w);
    mark_vanished(w);
    watch(w);
    report_audit_failure(w, WATCHER_FAILED);
    while (!w->is_over)
        (void)receive_message(w, &(struct watcher_message){0});

    a->stage = AUDIT_END;
    w->wait_until = now_ms() + LAST_WAIT_MS;
    watcher_follow_renames(w);
    (void)git_audit_run(a, 0);
    report_audit_failure(w, WATCHER_FAILED);
    git_index_save_memos(&a->memos);

    size_t known = a->paths.count;
    a->stage = AUDIT_REVIEW;
    struct change_search search = watcher_search(w);
    vec_each (entry, &search.repositories)
        git_path_add(a, GIT_ENTRY, *entry, NULL);
    vec_each (path, &search.files)
        watcher_tell(w, WATCHER_CHANGED, *path);
    (void)git_audit_run(a, known);
    report_audit_failure(w, WATCHER_NOTICE);
    watcher_tell(w, WATCHER_DONE, "");
    _exit(0);
}
