/* The audit itself. For each path that is new or has changed: disarm it if the command could have
 * written it, have it covered if it lies open, and add what it leads to now. Without nesting only
 * the host can replace what is covered, so a replacement is trusted. */
#include "git/audit.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/report.h"
#include "base/text.h"
#include "copies/git_copies.h"
#include "git/disarm.h"
#include "git/watcher.h"

enum {
    SETTLING_MS = 20,     /* longer than a tick of the clock that stamps files */
    QUIET_WAIT_MS = 3000, /* how long a busy file may put off being disarmed */
    REPLACING_MS = 1000,  /* what the host removes and makes again is back within this */
    RETRY_US = 2000,
    NOTICE_LIMIT = 1000,
    TODO_LIMIT = 16 << 20,
};

struct git_turn git_turn_of(struct git_audit *a, struct watched_path *p, struct pool *pool)
{
    return (struct git_turn){a, p, pool, {pool, a->home, &a->failure}};
}

static void notify_once(struct git_turn *t, const char *notice)
{
    struct watcher *w = t->audit->watcher;
    const char *hash = notice ? text_hash(t->pool, notice) : "";
    if (!notice || same(hash, t->path->said))
        return;
    (void)snprintf(t->path->said, sizeof(t->path->said), "%s", hash);
    if (w)
        watcher_tell(w, WATCHER_NOTICE, notice);
    else
        report_notice("run %s was killed, and %s", t->audit->run, notice);
    if (w && ++w->notices == NOTICE_LIMIT)
        git_fail(&t->audit->failure,
                 "git's files had to be disarmed 1,000 times, the last being %s", t->path->at.path);
}

static bool is_settling(struct stamp stamp)
{
    int64_t age = stamp_age_ms(stamp);
    return stamp.mode && age >= 0 && age < SETTLING_MS;
}

/* Disarming */

static void take_out(void *turn)
{
    struct git_turn *t = turn;
    t->only_reports = false;
    notify_once(t, git_disarm(t));
}

/* What is about to be taken out goes into a private copy first, and the copy is mounted, so that it
 * never stops working inside. A git that is writing the file just then would fail, so this waits
 * for a quiet moment. Returns whether it is time to go on. */
static bool cover_when_quiet(struct git_turn *t)
{
    struct watched_path *p = t->path;
    p->waits_since = p->waits_since ? p->waits_since : now_ms();
    bool may_wait = now_ms() - p->waits_since < QUIET_WAIT_MS;
    if (may_wait && is_settling(p->stamp))
        return false;
    return watcher_make_private(t->audit->watcher, p) || !may_wait;
}

/* A first pass changes nothing, and tells whether there is anything to take out. */
static const char *disarm(struct git_turn *t)
{
    struct watched_path *p = t->path;
    struct error ignored;
    t->only_reports = true;
    t->has_work = false;
    const char *notice = git_disarm(t);
    bool is_kept = t->has_work && p->repo && p->kind != GIT_SCRIPT && git_path_can_be_private(p);
    if (is_kept && t->audit->stage == AUDIT_RUNNING && !p->is_private && !cover_when_quiet(t)) {
        t->again = true;
        return NULL;
    }
    p->waits_since = 0;
    if (is_kept)
        (void)git_copy_change_host(t->pool, watcher_copy_of(t->pool, t->audit->watcher, p),
                                   p->at.path, p->kind == GIT_HOOKS, take_out, t, &ignored);
    if (t->has_work && t->only_reports)
        take_out(t);
    return t->has_work ? NULL : notice;
}

/* A busy file gets another audit shortly. After the end there is none, so the last audit waits. */
static void retry_while_busy(struct git_turn *t, const char *(*attempt)(struct git_turn *))
{
    for (;; (void)usleep(RETRY_US)) {
        t->is_last = t->audit->stage == AUDIT_END && now_ms() >= t->audit->watcher->wait_until;
        t->again = false;
        notify_once(t, attempt(t));
        if (!t->again || t->audit->stage != AUDIT_END || t->is_last)
            break;
    }
    t->path->is_unsettled |= t->again;
}

static void judge_obeyed(struct git_turn *t, bool is_uncovered)
{
    struct watched_path *p = t->path;
    if (p->repo && stamp_at(AT_FDCWD, p->repo->dir, AT_SYMLINK_NOFOLLOW).inode != p->repo->inode)
        p->repo->exposed = true;
    bool is_new = git_path_is_exposed(p);
    bool was_missing = p->missing_since && now_ms() - p->missing_since > REPLACING_MS;
    p->is_tainted |= (is_new && !p->row) ||
                     (is_uncovered &&
                      (is_new || was_missing || t->audit->watcher->plan->nesting == NESTING_YES));
    if (p->is_tainted)
        retry_while_busy(t, disarm);
    else
        git_trust(p);
}

/* Reporting */

/* Nothing is taken out here but the stray commondir of a killed run, which git never makes. */
static void review(struct git_turn *t)
{
    struct watched_path *p = t->path;
    if (!git_can_write(t->audit, p->at.path) || git_lies_in(&t->audit->covered, p->at.path))
        return;
    t->is_last = true;
    t->only_reports = t->audit->watcher || p->kind != GIT_COMMONDIR;
    if (p->kind == GIT_COMMONDIR || p->kind == GIT_STRAY ||
        (git_kind_is_obeyed(p->kind) && changes_since(t->pool, p->at.path, t->audit->began).count))
        notify_once(t, git_disarm(t));
}

/* Git takes "x" for "exec". A list too long to read may have such a line too. */
static void report_rebase(struct git_turn *t)
{
    buffer todo = {0};
    bool runs = git_file_load(t->pool, t->path->at.path, TODO_LIMIT, &todo) < 0 ||
                strlen(todo.items) != todo.count;
    strings lines = text_split(t->pool, buffer_text(&todo), '\n');
    vec_each (line, &lines) {
        const char *word = *line + strspn(*line, " \t\r");
        runs |= *word == 'x' || after_prefix(word, "exec");
    }
    if (runs && t->audit->watcher)
        watcher_tell(t->audit->watcher, WATCHER_CHANGED, t->path->at.path);
    else if (runs)
        notify_once(t, pool_printf(t->pool, "git rebase --continue would run the exec lines in %s",
                                   t->path->at.path));
}

/* Auditing each path */

static void judge(struct git_turn *t)
{
    struct git_audit *a = t->audit;
    struct watched_path *p = t->path;
    bool is_over = a->stage != AUDIT_RUNNING;
    if (p->kind == GIT_REBASE) {
        if (is_over && (p->has_changed || p->stamp.changed >= a->began))
            report_rebase(t);
    } else if (git_must_not_undo(t)) {
        if (is_over)
            review(t);
    } else if (p->kind == GIT_COPY) {
        retry_while_busy(t, git_shared_flow_back);
    } else {
        AUTO_FD int uncovered = watcher_open_uncovered(a->watcher, p);
        p->exposed |= p->kind == GIT_SIBLING && uncovered >= 0;
        if ((p->kind == GIT_COMMONDIR || p->kind == GIT_STRAY) &&
            watcher_is_in_reach(a->watcher, p))
            notify_once(t, git_disarm(t));
        if (git_kind_is_obeyed(p->kind) && !S_ISLNK(p->stamp.mode) &&
            watcher_is_in_reach(a->watcher, p))
            judge_obeyed(t, uncovered >= 0);
        if (p->kind == GIT_FOLDER && is_over && p->has_changed &&
            !same(p->repo->dir, p->repo->common))
            watcher_tell(a->watcher, WATCHER_WORKTREE, p->repo->tree);
        /* A file that is made in a new hooks folder just as its copy is mounted would be missing
         * inside for a moment. So while that holds no hook, it may settle first. */
        bool is_filling = p->kind == GIT_HOOKS && !p->row && !p->is_private && !t->has_work &&
                          is_settling(p->stamp);
        if (!is_over && !is_filling)
            watcher_cover(a->watcher, p);
    }
}

static bool is_unchanged(const struct watched_path *p, struct stamp now)
{
    bool is_busy = S_ISDIR(now.mode) &&
                   (p->kind == GIT_ENTRY || p->kind == GIT_FOLDER || p->kind == GIT_SIBLING);
    return (is_busy ? stamp_same_file : stamp_equal)(p->stamp, now);
}

/* Some paths are due despite an equal stamp, which misses deeper files and mapped writes. */
static bool is_due(const struct watched_path *p, struct stamp now, bool is_end)
{
    if (p->is_unsettled || !is_unchanged(p, now))
        return true;
    if (!now.mode)
        return false;
    if (p->kind == GIT_HEAD || p->kind == GIT_STRAY || (p->kind == GIT_COMMONDIR && !p->row) ||
        (p->kind == GIT_HOOKS && (p->is_tainted || git_path_is_exposed(p))))
        return true;
    return is_end && (p->has_changed || p->kind == GIT_MODULES || p->is_split);
}

bool git_audit_is_due(const struct git_audit *a)
{
    vec_each (p, &a->paths)
        if ((*p)->kind < GIT_WATCH &&
            is_due(*p, stamp_at(AT_FDCWD, (*p)->at.path, AT_SYMLINK_NOFOLLOW), true))
            return true;
    return false;
}

static struct stamp examine(struct git_turn *t)
{
    const char *path = t->path->at.path;
    struct stamp now = stamp_at(AT_FDCWD, path, AT_SYMLINK_NOFOLLOW);
    if (!now.mode && errno == EACCES && t->audit->watcher && git_can_write(t->audit, path) &&
        restore_search_access(t->pool, path))
        now = stamp_at(AT_FDCWD, path, AT_SYMLINK_NOFOLLOW);
    if (!now.mode && is_fault(errno))
        git_fail(&t->audit->failure, "cannot examine %s: %m", path);
    return now;
}

static void audit_path(struct git_audit *a, struct watched_path *p)
{
    AUTO_POOL struct pool pool = {0};
    struct git_turn t = git_turn_of(a, p, &pool);
    struct stamp now = examine(&t);
    if (!is_due(p, now, a->stage == AUDIT_END))
        return;
    bool is_running = a->stage == AUDIT_RUNNING || a->stage == AUDIT_END;
    bool was_damaged = p->is_damaged && p->has_changed;
    p->has_changed |= is_running && !is_unchanged(p, now);
    /* The command cannot remove a repository that is pinned, so the next there is the user's. */
    if (p->is_child && p->repo && p->has_changed && same(p->repo->dir, p->repo->common) &&
        a->watcher->plan->nesting != NESTING_YES)
        p->repo->is_bystander = true;
    p->stamp = now;
    p->is_unsettled = is_settling(now) && p->kind != GIT_FOLDER;
    if (now.mode && a->stage != AUDIT_START)
        judge(&t);
    if (now.mode)
        p->missing_since = 0;
    else if (!p->missing_since)
        p->missing_since = a->stage == AUDIT_START ? LONG_AGO : now_ms();
    git_scan_path(&t);
    if (is_running && p->is_damaged && (a->stage == AUDIT_END || (was_damaged && !p->is_unsettled)))
        notify_once(
            &t, pool_printf(&pool,
                            "%s cannot be read whole, so nested repositories that it names may be "
                            "unprotected; remove it and run git reset",
                            p->at.path));
}

bool git_audit_run(struct git_audit *a, size_t first)
{
    bool is_unsettled = false;
    for (size_t i = first; i < a->paths.count; i++) {
        struct watched_path *p = a->paths.items[i];
        if (p->kind >= GIT_WATCH || (a->stage == AUDIT_START && git_audit_has_failed(a)))
            continue;
        audit_path(a, p);
        is_unsettled |= p->is_unsettled;
    }
    return is_unsettled;
}
