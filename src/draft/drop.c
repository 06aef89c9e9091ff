/* Dropping, restoring and expiring drafts. One whose changes cannot be counted is kept. */
#include "draft/drop.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/lock.h"
#include "base/path.h"
#include "draft/transfer.h"

#define KEEP "dropped"

enum {
    KEPT_SECONDS = 7 * 24 * 60 * 60,
    LARGE_MANIFEST = 1 << 20, /* bytes; about 10,000 files */
};

static bool holds_work(const struct host_facts *facts, const struct draft *draft)
{
    struct error ignored;
    struct work_left left = draft_work_left(facts, draft, true, &ignored);
    return left.changes || left.commits || left.unlisted;
}

static bool can_be_restored(const struct draft *draft)
{
    AUTO_POOL struct pool pool = {0};
    struct stat st;
    return stat(draft_part(&pool, draft, KEEP), &st) == 0 ? time(NULL) - st.st_mtime < KEPT_SECONDS
                                                          : errno != ENOENT && errno != ENOTDIR;
}

static bool is_due(const struct draft *draft)
{
    return !can_be_restored(draft);
}

/* The file named dropped is a hard link to the lock, so that it needs no room on a full disk. */
static int set_mark(const struct draft *draft, int lock, bool keep)
{
    AUTO_FD int folder = open_direct(AT_FDCWD, draft->path, O_RDONLY | O_DIRECTORY);
    if (folder < 0 || (unlinkat(folder, KEEP, 0) < 0 && errno != ENOENT))
        return -1;
    return keep && (futimens(lock, NULL) < 0 || linkat(folder, DRAFT_LOCK, folder, KEEP, 0) < 0)
               ? -1
               : 0;
}

/* Another process may remove the empty folder between the two steps. */
static int move_draft(struct pool *pool, const char *from, const char *to, struct error *err)
{
    for (int attempt = 0; attempt < 100; attempt++) {
        AUTO_FD int parent = folders_make(AT_FDCWD, path_parent(pool, to), 0700);
        if (parent >= 0 && rename(from, to) == 0) {
            (void)rmdir(path_parent(pool, from));
            return 0;
        }
        if (errno != ENOENT)
            break;
    }
    return fail(err, "cannot move %s to %s: %m", from, to);
}

/* The new process keeps none of the caller's descriptors, so nobody who reads them waits for it. */
void dropped_expire_later(struct pool *pool, const struct host_facts *facts, struct draft *unjudged)
{
    const struct reach reach = {path_join(pool, facts->state, DRAFTS_DROPPED), REACH_WRITE};
    struct error ignored;
    drafts due = {0};
    (void)drafts_select(pool, facts->state, DRAFTS_DROPPED, NULL, is_due, &due, &ignored);
    pid_t pid = unjudged || due.count ? fork() : -1;
    if (pid != 0) {
        (void)child_wait(pid);
        return;
    }
    int null = setsid() < 0 || fork() != 0 ? -1 : open("/dev/null", O_RDWR | O_CLOEXEC);
    if (null < 0 || dup2(null, STDIN_FILENO) < 0 || dup2(null, STDOUT_FILENO) < 0 ||
        dup2(null, STDERR_FILENO) < 0 || fd_close_others(NULL, 0) < 0 || chdir("/") < 0)
        _exit(0);
    int lock = unjudged ? draft_lock(pool, unjudged, LOCK_TO_CHANGE, &ignored) : -1;
    if (lock >= 0 && !holds_work(facts, unjudged))
        (void)set_mark(unjudged, lock, false);
    (void)byte_lock(lock, F_UNLCK, 0, false);
    if (jail_enter(&reach, 1, JAIL_RENAMES) == 0)
        dropped_expire(pool, facts->state);
    _exit(0);
}

int draft_drop(struct pool *pool, const struct host_facts *facts, struct draft *draft,
               bool for_good, struct error *err)
{
    AUTO_FD int lock = draft_lock(pool, draft, LOCK_TO_DROP, err);
    struct draft dropped = *draft;
    struct timespec now;
    struct stat st;
    if (lock < 0)
        return -1;
    bool is_large =
        stat(draft_part(pool, draft, DRAFT_MANIFEST), &st) == 0 && st.st_size > LARGE_MANIFEST;
    int fate = for_good                   ? DROP_REMOVED
               : is_large                 ? DROP_UNJUDGED
               : holds_work(facts, draft) ? DROP_KEPT
                                          : DROP_REMOVED;
    staging_remove(draft);
    clock_gettime(CLOCK_REALTIME, &now);
    dropped.path =
        pool_printf(pool, "%s/" DRAFTS_DROPPED "/%s/%s+%jd.%09ld", facts->state,
                    repo_key(pool, draft->repo), draft->name, (intmax_t)now.tv_sec, now.tv_nsec);
    if (set_mark(draft, lock, fate != DROP_REMOVED) < 0)
        return fail(err, "cannot write in %s: %m; to free space, add --now", draft->path);
    if (move_draft(pool, draft->path, dropped.path, err) < 0)
        return fate != DROP_REMOVED || draft_remove(pool, draft, err) < 0 ? -1 : fate;
    if (fate == DROP_UNJUDGED)
        dropped_expire_later(pool, facts, &dropped);
    return fate;
}

drafts dropped_list(struct pool *pool, const char *state, const char *repo)
{
    drafts all = {0};
    struct error ignored;
    (void)drafts_select(pool, state, DRAFTS_DROPPED, repo, can_be_restored, &all, &ignored);
    return all;
}

struct draft *dropped_find(struct pool *pool, const struct host_facts *facts, const char *name)
{
    drafts all = dropped_list(pool, facts->state, facts->repo);
    while (all.count && !same(vec_last(&all)->name, name))
        all.count--;
    return all.count ? vec_last(&all) : NULL;
}

int draft_restore(struct pool *pool, const struct host_facts *facts, struct draft *draft,
                  struct error *err)
{
    AUTO_FD int lock = draft_lock(pool, draft, LOCK_TO_CHANGE, err);
    struct draft place;
    if (lock < 0 || draft_find(pool, facts->state, facts->repo, draft->name, &place, err) < 0)
        return -1;
    if (place.created)
        return fail(err,
                    "there is a new draft named %s; the old one stays until that is gone, by "
                    "crewrt draft drop --now",
                    draft->name);
    if (move_draft(pool, draft->path, place.path, err) < 0)
        return -1;
    draft->path = place.path;
    (void)set_mark(draft, lock, false);
    return 0;
}

void dropped_expire(struct pool *pool, const char *state)
{
    drafts_remove_selected(pool, state, DRAFTS_DROPPED, NULL, is_due);
}

int drafts_forget(struct pool *pool, const struct host_facts *facts, bool dry_run, strings *removed,
                  strings *kept, struct error *err)
{
    drafts all = {0}, dropped = dropped_list(pool, facts->state, facts->repo);
    if (!dry_run) {
        drafts_sweep(pool, facts->state, facts->repo);
        dropped_expire(pool, facts->state);
    }
    if (drafts_list(pool, facts->state, facts->repo, &all, err) < 0)
        return -1;
    vec_each (draft, &all) {
        AUTO_FD int lock = draft_lock(pool, draft, LOCK_TO_DROP, err);
        bool is_spent = lock >= 0 && !holds_work(facts, draft);
        if (is_spent && !dry_run) {
            staging_remove(draft);
            if (draft_remove(pool, draft, err) < 0)
                return -1;
        }
        vec_push(pool, is_spent ? removed : kept, draft->name);
    }
    vec_each (draft, &dropped)
        if (!strings_contain(kept, draft->name))
            vec_push(pool, kept, draft->name);
    return 0;
}
