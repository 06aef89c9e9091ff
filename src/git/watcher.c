/* When the watcher looks: at a folder's spots when it changes, at a fresh one again a moment later,
 * and at all of them by turns, for changes that no folder tells of. */
#include "git/watcher.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/landlock.h"
#include "base/path.h"
#include "base/text.h"
#include "plan/layout.h"

enum {
    LONG_AGO = 1, /* as a time */
    AGAIN_MS = 20,
    ROUND_MS = 1000,
    ROUND_SPOTS = 1000,
    PLANNING_MS = 1000, /* a file this fresh may have changed since the planner read it */
};

static struct spot *add_spot(struct watcher *w, struct git_item *item)
{
    struct spot *spot = pool_alloc(w->pool, sizeof(*spot));
    spot->item = item;
    vec_push(w->pool, &w->spots, spot);
    return spot;
}

static void enqueue(void *user, void *context)
{
    struct spot *spot = user;
    struct watcher *w = context;
    if (!spot->is_queued)
        vec_push(w->pool, &w->queue, spot);
    spot->is_queued = true;
}

static void enqueue_all(struct watcher *w)
{
    vec_each (spot, &w->spots)
        enqueue(*spot, w);
}

/* Before the start, in the launcher */

static int hold_root(struct watcher *w, const char *path, struct error *err)
{
    if (git_scan_can_write(&w->scan, path_parent(w->pool, path)))
        return 0;
    struct watched_root root = {path, path, open_direct(AT_FDCWD, path, O_PATH), -1};
    if (root.host < 0)
        return fail(err, "cannot watch %s: %m%s", path, errno == EMFILE ? "; raise ulimit -n" : "");
    vec_push(w->pool, &w->roots, root);
    return 0;
}

static int prepare_spot(struct watcher *w, struct git_item *item, struct error *err)
{
    struct spot *spot = add_spot(w, item);
    const struct mount *row = layout_mount_at(&w->plan->layout, item->at.path);
    spot->stamp = stamp_at(AT_FDCWD, item->at.path, AT_SYMLINK_NOFOLLOW);
    if (!spot->stamp.mode && is_fault(errno))
        return fail(err, "cannot examine %s: %m", item->at.path);
    spot->missing_since = spot->stamp.mode ? 0 : LONG_AGO;
    spot->is_unsettled = stamp_age_ms(spot->stamp) < PLANNING_MS && item->kind != GIT_FOLDER &&
                         !(item->kind == GIT_ENTRY && S_ISDIR(spot->stamp.mode));
    if (row->guarded && same(row->path, item->at.path)) {
        spot->row = row;
        spot->is_private = mount_access(row) == ACCESS_PRIVATE;
    }
    if (git_kind_is_obeyed(item->kind) && git_scan_can_write(&w->scan, item->at.path)) {
        /* One that has appeared since the planner looked has no cover. */
        spot->is_tainted = spot->stamp.mode && row->kind == MOUNT_WRITE && !item->exposed;
        if (!spot->row || w->plan->nesting == NESTING_YES)
            spot_trust(spot);
    }
    bool holds_repo = item->is_root && (item->repo || same(path_parent(w->pool, item->at.path),
                                                           w->plan->facts->workspace.path));
    return holds_repo ? hold_root(w, path_parent(w->pool, item->at.path), err) : 0;
}

int watcher_prepare(struct watcher *w, struct error *err)
{
    w->scan = *w->plan->git;
    w->scan.running = true;
    w->adopted = w->scan.items.count;
    vec_each (item, &w->scan.items)
        if (prepare_spot(w, *item, err) < 0)
            return -1;
    return 0;
}

bool watcher_has_work_left(const struct watcher *w)
{
    if (w->vanished.count)
        return true;
    vec_each (spot, &w->spots)
        if (spot_is_due(*spot, stamp_at(AT_FDCWD, (*spot)->item->at.path, AT_SYMLINK_NOFOLLOW),
                        true))
            return true;
    return false;
}

void watcher_release(struct watcher *w)
{
    vec_each (spot, &w->spots)
        pool_release(&(*spot)->pool);
    vec_each (root, &w->roots)
        fd_close(&root->host);
}

static const char *locate(struct pool *pool, const struct watched_root *root)
{
    struct stamp held = stamp_at(root->host, "", AT_EMPTY_PATH);
    if (stamp_same_file(held, stamp_at(AT_FDCWD, root->now, AT_SYMLINK_NOFOLLOW)))
        return root->now;
    const char *path = read_link(pool, AT_FDCWD, fd_path(root->host).text);
    return path && stamp_same_file(held, stamp_at(AT_FDCWD, path, AT_SYMLINK_NOFOLLOW)) ? path
                                                                                        : root->now;
}

const char *watcher_follow(struct pool *pool, const struct watcher *w, const char *planned)
{
    vec_each (root, &w->roots)
        if (path_below(planned, root->planned))
            return path_join(pool, locate(pool, root), path_below(planned, root->planned));
    return planned;
}

/* The launcher */

static void add_cover(struct watcher *w, const char *path, const struct mount *row,
                      const struct rule *awaited)
{
    struct git_item *item = pool_alloc(w->pool, sizeof(*item));
    *item = (struct git_item){GIT_UNRELATED, {watcher_follow(w->pool, w, path)}};
    vec_push(w->pool, &w->scan.items, item); /* so that it follows a rename */
    w->adopted++;
    struct spot *spot = add_spot(w, item);
    spot->row = row;
    spot->awaited = awaited;
    spot->needs_pins = awaited != NULL;
    enqueue(spot, w);
}

/* Returns whether it was an answer. The end counts as one. */
static bool hear(struct watcher *w, struct watcher_message *message)
{
    if (TEMP_FAILURE_RETRY(recv(w->launcher, message, sizeof(*message), 0)) <= 0) {
        /* A launcher that has hung up was killed, and could not say what a last look did. */
        if (poll(&(struct pollfd){w->launcher}, 1, 0) > 0)
            _exit(EXIT_REFUSED);
        w->is_last = true;
        message->answer = 0;
    } else if (message->kind == WATCHER_ADD_ROW) {
        struct rule *rule = pool_alloc(w->pool, sizeof(*rule));
        rule->kind = message->cover == COVER_HIDE ? MOUNT_HIDE : MOUNT_PROTECT;
        add_cover(w, pool_strdup(w->pool, message->text), NULL, rule);
        return false;
    }
    return true;
}

int watcher_ask(struct watcher *w, struct watcher_message *message, int fd)
{
    size_t length = offsetof(struct watcher_message, text) + strlen(message->text) + 1;
    if (fd_send(w->launcher, message, length, fd) < 0)
        _exit(EXIT_REFUSED);
    struct watcher_message answer = {0};
    while (message->kind == WATCHER_COVER && !hear(w, &answer))
        continue;
    return answer.answer;
}

/* The watches are given up, so that there are descriptors for the last look. */
void watcher_fail(struct watcher *w, const char *format, ...)
{
    struct watcher_message message = {WATCHER_FAILED};
    va_list args;
    va_start(args, format);
    (void)vsnprintf(message.text, sizeof(message.text), format, args);
    va_end(args);
    if (w->has_failed)
        return;
    w->has_failed = true;
    (void)watcher_ask(w, &message, -1);
    vec_each (spot, &w->spots) {
        (void)folder_watch_set(&w->watches, &(*spot)->above, NULL, *spot);
        (void)folder_watch_set(&w->watches, &(*spot)->within, NULL, *spot);
    }
}

/* Its own life */

static int confine(const struct watcher *w)
{
    const uint64_t writes =
        LANDLOCK_WRITE_FILE | LANDLOCK_TRUNCATE | LANDLOCK_MAKE_AND_REMOVE | LANDLOCK_REFER;
    struct landlock rules;
    int abi = landlock_abi();
    if (abi < 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 ||
        landlock_begin(&rules, abi, writes | LANDLOCK_EXECUTE | LANDLOCK_RESOLVE_UNIX) < 0)
        return -1;
    for (size_t i = 0; i <= w->scan.writable.count; i++) {
        AUTO_FD int fd = open_direct(
            AT_FDCWD, i ? w->scan.writable.items[i - 1] : w->plan->facts->state, O_PATH);
        if (fd < 0 ? is_fault(errno) : landlock_allow(&rules, fd, writes) < 0)
            return -1;
    }
    return landlock_enforce(&rules);
}

static void follow_renames(struct watcher *w)
{
    vec_each (root, &w->roots) {
        const char *now = locate(w->pool, root);
        if (now != root->now)
            git_scan_move(&w->scan, root->now, now);
        root->now = now;
    }
}

/* A mount moves with its folder, unless the folder above is hidden. */
static void open_roots_inside(struct watcher *w)
{
    vec_each (root, &w->roots) {
        root->inside = open_direct(w->view, root->planned + 1, O_PATH);
        if (!stamp_same_file(stamp_at(root->inside, "", AT_EMPTY_PATH),
                             stamp_at(root->host, "", AT_EMPTY_PATH)))
            fd_replace(&root->inside, open_direct(w->view, root->now + 1, O_PATH));
    }
}

static void add_policy_covers(struct watcher *w)
{
    const struct layout *layout = &w->plan->layout;
    bool *has_spot = pool_alloc(w->pool, layout->mounts.count);
    vec_each (spot, &w->spots)
        if ((*spot)->row)
            has_spot[(*spot)->row - layout->mounts.items] = true;
    vec_each (row, &layout->mounts)
        if (row->guarded && !has_spot[row - layout->mounts.items] &&
            !plan_is_drafted(w->plan, row->path))
            add_cover(w, row->path, row, NULL);
    vec_each (rule, &layout->rules)
        if (rule_awaits_cover(w->plan, rule) && !plan_is_drafted(w->plan, rule->at.path))
            add_cover(w, rule->at.path, NULL, rule);
}

/* What vanished during the start is like what was missing then: the command may make it. */
static void mark_vanished(struct watcher *w)
{
    vec_each (planned, &w->vanished) {
        const char *path = watcher_follow(w->pool, w, *planned);
        vec_each (spot, &w->spots)
            if (path_below((*spot)->item->at.path, path)) {
                (*spot)->missing_since = LONG_AGO;
                (*spot)->is_unsettled = true;
                (*spot)->needs_pins |= (*spot)->row != NULL;
            }
    }
}

static void work_off(struct watcher *w)
{
    follow_renames(w);
    for (size_t i = 0; i < w->queue.count; i++) {
        struct spot *spot = w->queue.items[i];
        spot->is_queued = false;
        spot_look(w, spot);
        if (spot->is_unsettled && !spot->is_postponed) {
            spot->is_postponed = true;
            vec_push(w->pool, &w->postponed, spot);
        }
        while (w->adopted < w->scan.items.count) {
            struct git_item *item = w->scan.items.items[w->adopted++];
            struct spot *added = add_spot(w, item);
            added->is_unsettled = true;
            added->has_trusted = item->exposed || w->plan->nesting == NESTING_YES; /* and empty */
            enqueue(added, w);
        }
    }
    w->queue.count = 0;
}

static void watch(struct watcher *w)
{
    long long again_at = 0, round_at = now_ms() + ROUND_MS;
    size_t turn = 0;
    for (work_off(w); !w->is_last; work_off(w)) {
        struct pollfd ready[] = {{w->launcher, POLLIN}, {w->watches.signals, POLLIN}};
        long long wait = (w->postponed.count ? again_at : round_at) - now_ms();
        (void)poll(ready, LENGTH(ready), wait > 0 ? (int)wait : 0);
        if (ready[0].revents)
            (void)hear(w, &(struct watcher_message){0});
        if (w->is_last)
            return;
        if (ready[1].revents)
            folder_watches_read(&w->watches, enqueue, w);
        if (now_ms() >= again_at) {
            vec_each (spot, &w->postponed) {
                (*spot)->is_postponed = false;
                enqueue(*spot, w);
            }
            w->postponed.count = 0;
            again_at = now_ms() + AGAIN_MS;
        }
        if (now_ms() >= round_at) {
            for (size_t i = 0; i < ROUND_SPOTS && i < w->spots.count; i++)
                enqueue(w->spots.items[turn++ % w->spots.count], w);
            round_at = now_ms() + ROUND_MS;
        }
    }
}

void watcher_run(struct watcher *w)
{
    follow_renames(w);
    open_roots_inside(w);
    if (confine(w) < 0 || folder_watches_open(&w->watches) < 0)
        watcher_fail(w, "cannot set up the watcher: %m");
    enqueue_all(w);
    if (!w->is_last)
        add_policy_covers(w);
    mark_vanished(w);
    if (!w->is_last)
        watch(w);
    enqueue_all(w);
    work_off(w);
    (void)watcher_ask(w, &(struct watcher_message){WATCHER_DONE}, -1);
    _exit(0);
}
