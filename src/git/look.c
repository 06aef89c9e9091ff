/* One look at one spot: watch its folder, disarm it if the command could have written it, have it
 * covered if it lies open, and add what it leads to now.
 *
 * Without nesting only the host can replace what is covered, so a replacement is believed. */
#include "git/watcher.h"

#include <errno.h>
#include <stdio.h>
#include <sys/param.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"

enum {
    SETTLING_MS = 20,    /* longer than a tick of the clock that stamps files */
    REPLACING_MS = 1000, /* what the host removes and makes again is back within this */
    FILLING_MS = 5000,   /* a submodule's git folder is filled in a while after it is made */
    LAST_WAIT_MS = 2000,
    RETRY_US = 2000,
    REST_FACTOR = 50, /* a long listing takes no more than this part of a CPU */
    REST_LIMIT_MS = 1000,
    CROWD = 4,
    NOTICE_LIMIT = 1000,
};

struct look {
    struct watcher *w;
    struct spot *spot;
    struct git_item *item;
    const char *path;
    struct stamp now;
    struct pool *pool;
};

static bool is_exposed(const struct git_item *item)
{
    return item->exposed || (item->repo && item->repo->exposed && item->kind != GIT_ENTRY);
}

static bool is_listed(enum git_kind kind)
{
    return kind == GIT_CHILDREN || kind == GIT_MODULES || kind == GIT_RECORDS;
}

bool spot_is_due(const struct spot *spot, struct stamp now, bool is_last)
{
    const struct git_item *item = spot->item;
    bool is_busy = S_ISDIR(now.mode) && (item->kind == GIT_ENTRY || item->kind == GIT_FOLDER ||
                                         item->kind == GIT_SIBLING);
    if (spot->is_unsettled || !(is_busy ? stamp_same_file : stamp_equal)(spot->stamp, now))
        return true;
    if (!now.mode)
        return false;
    /* A stamp shows neither what lies deeper, nor every write through a mapping. */
    if (item->kind == GIT_CHILDREN || item->kind == GIT_HEAD || item->kind == GIT_STRAY ||
        item->kind == GIT_COMMONDIR ||
        (item->kind == GIT_HOOKS && (spot->is_tainted || is_exposed(item))))
        return true;
    if (is_last)
        return spot->has_changed || is_listed(item->kind) || item->is_split;
    return item->kind == GIT_MODULES && stamp_age_ms(now) < FILLING_MS;
}

void spot_trust(struct spot *spot)
{
    pool_release(&spot->pool);
    spot->trusted = spot->stamp.mode ? git_trust(&spot->pool, spot->item) : (git_trusted){0};
    spot->has_trusted = true;
}

static void say(struct look *l, const char *notice)
{
    struct watcher_message message = {WATCHER_NOTICE};
    const char *hash = notice ? text_hash(l->pool, notice) : "";
    if (!notice || same(hash, l->spot->said))
        return;
    (void)snprintf(l->spot->said, sizeof(l->spot->said), "%s", hash);
    (void)snprintf(message.text, sizeof(message.text), "%s", notice);
    (void)watcher_ask(l->w, &message, -1);
    if (++l->w->notices == NOTICE_LIMIT)
        watcher_fail(l->w, "git's files had to be disarmed 1,000 times, the last being %s",
                     l->path);
}

/* Watching */

static int watch_folder(struct look *l, struct folder_watch **slot, const char *folder)
{
    struct folder_watches *watches = &l->w->watches;
    if (folder_watch_set(watches, slot, folder, l->spot) == 0)
        return 0;
    if (errno == EACCES && git_scan_can_write(&l->w->scan, folder) &&
        quarantine_open_way(l->pool, path_join(l->pool, folder, "any")) &&
        folder_watch_set(watches, slot, folder, l->spot) == 0)
        return 0;
    if (is_fault(errno) || errno == EINVAL)
        watcher_fail(l->w, "cannot watch %s: %m%s", folder,
                     errno == EMFILE ? "; raise ulimit -n" : "");
    return -1;
}

/* What the command cannot write, and is not covered either, can wait for its turn. */
static void watch_spot(struct look *l)
{
    struct spot *spot = l->spot;
    enum git_kind kind = l->item->kind;
    if (l->w->is_last || l->w->has_failed ||
        (!spot->row && !spot->awaited && !git_scan_can_write(&l->w->scan, l->path)))
        return;
    if (is_listed(kind) || (kind == GIT_HOOKS && (spot->is_tainted || is_exposed(l->item))))
        if (watch_folder(l, &spot->within, l->path) < 0)
            (void)folder_watch_set(&l->w->watches, &spot->within, NULL, spot);
    /* These are pinned or lie in a git folder, and the folder above would be one of thousands. */
    if (kind == GIT_FOLDER || kind == GIT_CHILDREN)
        return;
    const char *parent = path_parent(l->pool, l->path), *folder = parent;
    while (watch_folder(l, &spot->above, folder) < 0 && !l->w->has_failed && !same(folder, "/"))
        folder = path_parent(l->pool, folder);
    /* Thousands of submodules may have no folder, and all would wake with the one above. */
    if (kind == GIT_ENTRY && folder != parent && spot->above && spot->above->users.count > CROWD)
        (void)folder_watch_set(&l->w->watches, &spot->above, NULL, spot);
}

/* The sandbox's view */

static const struct watched_root *root_of(const struct watcher *w, const char *path)
{
    vec_each (root, &w->roots)
        if (path_below(path, root->now) && root->inside >= 0)
            return root;
    return NULL;
}

static int open_inside(const struct watcher *w, const char *path)
{
    const struct watched_root *root = root_of(w, path);
    const char *below = root ? path_below(path, root->now) : path + 1;
    return open_direct(root ? root->inside : w->view, *below ? below : ".", O_PATH | O_NOFOLLOW);
}

static bool could_be_written(const struct look *l)
{
    const struct watched_root *root = root_of(l->w, l->path);
    const char *planned =
        root ? path_join(l->pool, root->planned, path_below(l->path, root->now)) : l->path;
    const struct mount *row = layout_mount_at(&l->w->plan->layout, planned);
    const struct git_item *record =
        l->item->repo ? git_scan_find(&l->w->scan, GIT_SIBLING, l->item->repo->dir) : NULL;
    return git_scan_can_write(&l->w->scan, l->path) &&
           (row->kind == MOUNT_WRITE || (record && record->exposed) ||
            (row->guarded && (row->rule->flags & RULE_GIT) && same(row->path, planned)));
}

static enum cover_kind cover_for(const struct look *l)
{
    const struct mount *row = l->spot->row;
    if (!row) {
        if (l->spot->awaited && l->spot->awaited->kind == MOUNT_HIDE)
            return COVER_HIDE;
        bool is_hooks = l->item->kind == GIT_HOOKS && l->item->repo && S_ISDIR(l->now.mode);
        return is_hooks ? COVER_BIND : COVER_READ_ONLY;
    }
    if (mount_access(row) != ACCESS_PRIVATE)
        return row->kind == MOUNT_HIDE ? COVER_HIDE : COVER_READ_ONLY;
    if (row->is_folder ? S_ISDIR(l->now.mode) : S_ISREG(l->now.mode))
        return COVER_BIND;
    return row->rule->flags & RULE_GIT ? COVER_READ_ONLY : COVER_HIDE;
}

/* The file as the command finds it, if that is the host's own, and more than its cover allows. */
static int open_if_uncovered(struct look *l)
{
    const struct mount *row = l->spot->row;
    bool must_not_show = cover_for(l) == COVER_HIDE ||
                         (row && row->kind == MOUNT_PRIVATE && !(row->rule->flags & RULE_GIT));
    AUTO_FD int fd = open_inside(l->w, l->path);
    struct statvfs st;
    if (fd < 0 && is_fault(errno))
        watcher_fail(l->w, "cannot examine %s: %m%s", l->path,
                     errno == EMFILE ? "; raise ulimit -n" : "");
    struct stamp inside = stamp_at(fd, "", AT_EMPTY_PATH);
    l->spot->is_unsettled |= !stamp_equal(l->now, stamp_at(AT_FDCWD, l->path, AT_SYMLINK_NOFOLLOW));
    if (!inside.mode || !stamp_same_file(inside, l->now) ||
        (!must_not_show && fstatvfs(fd, &st) == 0 && (st.f_flag & ST_RDONLY)))
        return -1;
    return fd_take(&fd);
}

static void ask_cover(struct look *l, enum cover_kind kind, int target)
{
    const struct mount *row = l->spot->row;
    struct watcher_message message = {WATCHER_COVER, kind,
                                      row ? (size_t)(row - l->w->plan->layout.mounts.items) : 0};
    if (l->w->is_last)
        return;
    (void)snprintf(message.text, sizeof(message.text), "%s", l->path);
    int code = watcher_ask(l->w, &message, target);
    /* One that has been replaced once more gets another look anyway. */
    if (code == ENOENT && l->spot->is_unsettled)
        return;
    if (code && stamp_equal(l->now, stamp_at(AT_FDCWD, l->path, AT_SYMLINK_NOFOLLOW)))
        watcher_fail(l->w, "cannot cover %s: %s", l->path, strerror(code));
}

/* Or a rename would carry the file out from under the next run's rule. */
static void pin_above(struct look *l)
{
    for (const char *folder = path_parent(l->pool, l->path);
         git_scan_can_write(&l->w->scan, path_parent(l->pool, folder)) && !same(folder, "/");
         folder = path_parent(l->pool, folder)) {
        AUTO_FD int fd = open_inside(l->w, folder);
        if (fd >= 0)
            ask_cover(l, COVER_PIN, fd);
    }
}

/* A config file that is new in a git folder is git's to rename over, so it is only disarmed. */
static bool wants_cover(const struct look *l)
{
    const struct git_item *item = l->item;
    if (l->spot->row || l->spot->awaited || item->kind == GIT_SIBLING)
        return true;
    if (!git_kind_is_obeyed(item->kind) || is_exposed(item) || S_ISLNK(l->now.mode))
        return false;
    return item->kind == GIT_HOOKS ? git_item_can_be_private(item) : !l->spot->is_tainted;
}

static void cover(struct look *l, int uncovered)
{
    struct spot *spot = l->spot;
    if (uncovered < 0 && spot->is_private && l->item->kind != GIT_UNRELATED)
        ask_cover(l, COVER_BIND, -1);
    if (spot->needs_pins && (uncovered >= 0 || spot->row)) {
        spot->needs_pins = false;
        pin_above(l);
    }
    if (uncovered < 0 || !wants_cover(l))
        return;
    ask_cover(l, cover_for(l), uncovered);
    spot->is_private = cover_for(l) == COVER_BIND;
}

/* Judging */

static bool lies_in_new_folder(const struct git_item *item)
{
    struct git_repo *repo = item->repo;
    if (repo && !repo->exposed &&
        stamp_at(AT_FDCWD, repo->dir, AT_SYMLINK_NOFOLLOW).inode != repo->inode)
        repo->exposed = true;
    return is_exposed(item);
}

/* A new worktree's hooks and scripts may be just what the main work tree's are. */
static const git_trusted *trusted_for(const struct look *l)
{
    const struct git_repo *repo = l->item->repo;
    bool is_linked =
        repo && !same(repo->dir, repo->common) && same(path_name(repo->common), ".git");
    const char *below = is_linked ? path_below(l->path, repo->tree) : NULL;
    if (!below || l->spot->trusted.count || l->item->kind == GIT_CONFIG ||
        git_item_is_internal(l->item))
        return &l->spot->trusted;
    const struct git_item *twin = git_scan_find(
        &l->w->scan, l->item->kind, path_join(l->pool, path_parent(l->pool, repo->common), below));
    vec_each (spot, &l->w->spots)
        if ((*spot)->item == twin)
            return &(*spot)->trusted;
    return &l->spot->trusted;
}

/* What is busy gets another look shortly. After the last there is none, so that one waits. */
static void disarm(struct look *l, struct git_disarm *d)
{
    if (l->w->is_last && !l->w->wait_until)
        l->w->wait_until = now_ms() + LAST_WAIT_MS;
    for (;;) {
        d->is_last = l->w->is_last && now_ms() >= l->w->wait_until;
        d->again = false;
        say(l, git_disarm(d, l->item, trusted_for(l)));
        if (!d->again || !l->w->is_last || d->is_last)
            break;
        (void)usleep(RETRY_US);
    }
    l->spot->is_unsettled |= d->again;
}

static void judge(struct look *l, bool is_uncovered)
{
    struct spot *spot = l->spot;
    struct quarantine quarantine = {l->w->plan->facts->state, l->w->plan->run};
    struct git_disarm d = {l->pool, &l->w->scan, &quarantine};
    bool was_missing = spot->missing_since && now_ms() - spot->missing_since > REPLACING_MS;
    if (l->item->kind == GIT_COMMONDIR)
        say(l, git_disarm_commondir(&d, l->path));
    if (l->item->kind == GIT_STRAY)
        say(l, git_disarm_stray(&d, l->path));
    if (!git_kind_is_obeyed(l->item->kind) || S_ISLNK(l->now.mode))
        return;
    bool is_new = lies_in_new_folder(l->item);
    spot->is_tainted |=
        (is_new && !spot->row) ||
        (is_uncovered && (is_new || was_missing || l->w->plan->nesting == NESTING_YES));
    if (spot->is_tainted)
        disarm(l, &d);
    else
        spot_trust(spot);
}

static void expand(struct look *l)
{
    struct git_item *item = l->item;
    struct error err;
    bool was_damaged = item->damaged && l->spot->has_changed;
    clock_t began = clock();
    if (git_scan_again(&l->w->scan, item, &err) < 0)
        watcher_fail(l->w, "%s", err.text);
    long long rest = REST_FACTOR * (long long)(clock() - began) / (CLOCKS_PER_SEC / 1000);
    if (is_listed(item->kind))
        l->spot->rests_until = now_ms() + MIN(rest, REST_LIMIT_MS);
    if (item->damaged && (l->w->is_last || (was_damaged && !l->spot->is_unsettled)))
        say(l, pool_printf(l->pool,
                           "%s cannot be read whole, so nested repositories that it names may be "
                           "unprotected; remove it and run git reset",
                           l->path));
}

void spot_look(struct watcher *w, struct spot *spot)
{
    AUTO_POOL struct pool pool = {0};
    struct look l = {w, spot, spot->item, spot->item->at.path, .pool = &pool};
    if (!w->is_last && now_ms() < spot->rests_until) {
        spot->is_unsettled = true;
        return;
    }
    watch_spot(&l);
    l.now = stamp_at(AT_FDCWD, l.path, AT_SYMLINK_NOFOLLOW);
    if (!l.now.mode && errno == EACCES && git_scan_can_write(&w->scan, l.path) &&
        quarantine_open_way(&pool, l.path))
        l.now = stamp_at(AT_FDCWD, l.path, AT_SYMLINK_NOFOLLOW);
    if (!l.now.mode && is_fault(errno))
        watcher_fail(w, "cannot examine %s: %m", l.path);
    if (!spot_is_due(spot, l.now, w->is_last)) {
        if (!spot->has_trusted && spot->row && git_kind_is_obeyed(l.item->kind))
            spot_trust(spot);
        return;
    }
    int64_t age = stamp_age_ms(l.now);
    spot->is_unsettled = l.now.mode && age >= 0 && age < SETTLING_MS && l.item->kind != GIT_FOLDER;
    spot->stamp = l.now;
    if (l.now.mode) {
        AUTO_FD int uncovered = open_if_uncovered(&l);
        l.item->exposed |= l.item->kind == GIT_SIBLING && uncovered >= 0;
        if (l.item->kind != GIT_UNRELATED && could_be_written(&l))
            judge(&l, uncovered >= 0);
        cover(&l, uncovered);
    }
    if (l.now.mode)
        spot->missing_since = 0;
    else if (!spot->missing_since)
        spot->missing_since = now_ms();
    if (l.now.mode || spot->has_changed)
        expand(&l);
    spot->has_changed |= l.now.mode != 0;
}
