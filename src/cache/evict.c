/* An eviction locks an entry only for as long as it takes to rename things into the trash, and
 * removes them afterwards. So a run never waits for a removal or meets half a cache, and an
 * eviction can be killed at any point: the next one empties the trash, and a daily one goes on
 * from the cursor. */
#include "cache/evict.h"

#include <errno.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "base/tree.h"
#include "cache/scan_cursor.h"

#define TRASH "+trash"
#define STAMP "+evicted"
#define LOOK_FOR_OTHERS "look for a mount or another user's files in it"

enum {
    HOUR = 3600,
    DAY = 24 * HOUR,
};

struct trashed {
    const char *name;
    const char *key; /* if it was a whole entry */
};

struct evictor {
    struct pool *pool;
    struct eviction *job;
    const struct folder *store;
    struct folder trash;
    struct scan_cursor cursor;
    VEC(struct trashed) trashed; /* one for each of job->removed */
    size_t settled;              /* how many of them have left the trash */
    cache_entries kept;          /* what max-size is to judge */
    struct error *err;
};

static double age_of(const struct timespec *then)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return difftime(now.tv_sec, then->tv_sec) + (double)(now.tv_nsec - then->tv_nsec) / 1e9;
}

static bool older_than(const struct timespec *then, uint64_t seconds)
{
    return seconds == 0 || age_of(then) > (double)seconds;
}

/* A stamp far in the future is from a clock that was wrong. */
static bool stamp_is_past(const struct stat *stamp, int seconds)
{
    double age = age_of(&stamp->st_mtim);
    return age > seconds || age < -DAY;
}

static void stamp_set(const struct folder *store, int flags, time_t when)
{
    AUTO_FD int stamp = open_direct(store->fd, STAMP, O_WRONLY | O_CREAT | O_NONBLOCK | flags);
    (void)futimens(stamp, (struct timespec[]){{when, 0}, {when, 0}});
}

static bool eviction_is_due(const struct folder *store)
{
    struct stat st;
    return fstatat(store->fd, STAMP, &st, 0) < 0 || stamp_is_past(&st, DAY);
}

bool eviction_is_late(const struct folder *store)
{
    struct stat st;
    if (fstatat(store->fd, STAMP, &st, 0) == 0)
        return stamp_is_past(&st, DAY + HOUR);
    if (errno == ENOENT)
        stamp_set(store, O_EXCL, time(NULL) - DAY);
    return false;
}

/* Moving a folder takes write access to it and to its parent. */
static void make_writable(int dir, const char *name)
{
    AUTO_FD int fd = open_beneath(dir, name, O_PATH | O_DIRECTORY);
    fd_give_owner(fd, S_IWUSR);
}

/* What cannot be removed is reported, and holds up nothing else. */
static bool discard(struct evictor *e, int dir, const char *name, const char *what, const char *why)
{
    struct evicted item = {what, why, 0};
    const char *word = random_word(e->pool);
    if (e->job->dry_run) {
        (void)tree_measure(dir, name, &item.bytes, "measuring");
    } else {
        make_writable(dir, ".");
        make_writable(dir, name);
        if (renameat(dir, name, e->trash.fd, word) < 0) {
            if (errno != ENOENT)
                vec_push(e->pool, &e->job->warnings,
                         pool_printf(e->pool, "cannot remove %s: %m; " LOOK_FOR_OTHERS, what));
            return false;
        }
    }
    vec_push(e->pool, &e->job->removed, item);
    vec_push(e->pool, &e->trashed, (struct trashed){word, dir == e->store->fd ? name : NULL});
    return true;
}

/* The folders that lead to a mount go back, so that whoever made it finds it again. */
static void remove_trashed(struct evictor *e, const struct trashed *item, uint64_t *bytes)
{
    if (tree_remove(e->trash.fd, item->name, bytes, "removing") == 0)
        return;
    int problem = errno;
    bool back = problem == EBUSY && item->key &&
                renameat2(e->trash.fd, item->name, e->store->fd, item->key, RENAME_NOREPLACE) == 0;
    vec_push(e->pool, &e->job->warnings,
             pool_printf(e->pool, "cannot remove all of %s/%s: %s; " LOOK_FOR_OTHERS,
                         back ? e->store->path : e->trash.path, back ? item->key : item->name,
                         strerror(problem)));
}

/* Returns the bytes that this frees. */
static uint64_t empty_trash(struct evictor *e)
{
    uint64_t freed = 0;
    for (; e->settled < e->trashed.count; e->settled++) {
        uint64_t *bytes = &e->job->removed.items[e->settled].bytes;
        if (!e->job->dry_run)
            remove_trashed(e, &e->trashed.items[e->settled], bytes);
        freed += *bytes;
    }
    return freed;
}

/* Discards the old entries of the folders under `dir` that `pattern` names. */
static void expire(struct evictor *e, int dir, const char *shown, const char *pattern)
{
    const char *first = pool_strndup(e->pool, pattern, strcspn(pattern, "/"));
    const char *rest = pattern + strlen(first) + (strchr(pattern, '/') ? 1 : 0);
    strings names = {0};
    if (*first && !strpbrk(first, "*?[\\"))
        vec_push(e->pool, &names, first);
    else
        (void)dir_list(e->pool, dir, ".", &names);
    vec_each (name, &names) {
        struct stat st;
        if (!*pattern) {
            if (fstatat(dir, *name, &st, AT_SYMLINK_NOFOLLOW) == 0 &&
                older_than(&st.st_mtim, e->job->max_temp_age))
                discard(e, dir, *name, pool_printf(e->pool, "%s/%s", shown, *name), "temporary");
        } else if (fnmatch(first, *name, 0) == 0) {
            AUTO_FD int sub = open_beneath(dir, *name, O_PATH | O_DIRECTORY);
            if (sub >= 0)
                expire(e, sub, pool_printf(e->pool, "%s/%s", shown, *name), rest);
        }
    }
}

static void expire_all(struct evictor *e, int dir, const char *name, const char *shown)
{
    AUTO_FD int files = open_beneath(dir, name, O_PATH | O_DIRECTORY);
    if (files >= 0)
        vec_each (pattern, &e->job->temp)
            expire(e, files, shown, *pattern);
}

/* The layers of overlapping runs are temporary too. A layer's work folder has its last use. */
static void trim(struct evictor *e, const struct cache_entry *entry, const char *shown)
{
    AUTO_FD int dir = open_beneath(e->store->fd, entry->id.key, O_PATH | O_DIRECTORY);
    strings names = {0};
    (void)dir_list(e->pool, dir, ".", &names);
    vec_each (name, &names) {
        const char *number = after_prefix(*name, "layer-");
        if (!number)
            continue;
        const char *layer = pool_printf(e->pool, "%s %s", shown, *name);
        struct stat st;
        if (fstatat(dir, pool_printf(e->pool, "work-%s", number), &st, 0) < 0 ||
            older_than(&st.st_mtim, e->job->max_temp_age))
            discard(e, dir, *name, layer, "temporary");
        else
            expire_all(e, dir, *name, layer);
    }
    expire_all(e, dir, CACHE_FILES, shown);
}

/* What may have changed since the entry was read, as it stands under the lock. */
static bool still_unwanted(struct evictor *e, const struct cache_entry *entry, int record)
{
    struct stat st;
    if (is_current_base(e->store, entry->id.key))
        return e->job->all && (e->job->dry_run || unlinkat(e->store->fd, CACHE_BASE, 0) == 0);
    return e->job->all || e->job->repo ||
           (fstat(record, &st) == 0 && st.st_mtim.tv_sec == entry->used.tv_sec &&
            st.st_mtim.tv_nsec == entry->used.tv_nsec);
}

/* Discards an entry for the reason given, or with none, only its stale parts. True if it has gone.
 * The base stays while any cache does, whose deletions make sense only over a base. */
static bool evict_entry(struct evictor *e, const struct cache_entry *entry, const char *why)
{
    const char *name = entry_name(e->pool, entry);
    AUTO_FD int record = entry_record(e->store, entry->id.key, O_RDWR);
    if (record < 0) {
        if (errno == ENOENT)
            return true;
        vec_push(e->pool, &e->job->warnings,
                 pool_printf(e->pool, "cannot lock %s/%s/" CACHE_RECORD ": %m; " LOOK_FOR_OTHERS,
                             e->store->path, entry->id.key));
        return false;
    }
    if ((entry->current && e->job->in_use.count) ||
        (e->job->dry_run ? byte_is_locked(record, 0) : byte_lock(record, F_WRLCK, 0, false) < 0)) {
        if (why)
            vec_push(e->pool, &e->job->in_use, name);
        return false;
    }
    if (!why)
        trim(e, entry, name);
    return why && still_unwanted(e, entry, record) &&
           discard(e, e->store->fd, entry->id.key, name, why);
}

static bool goes_by_limits(const struct eviction *job)
{
    return !job->all && !job->repo;
}

static const char *verdict(const struct eviction *job, const struct cache_entry *entry)
{
    bool named = job->repo && entry->id.repo && same(entry->id.repo, job->repo) &&
                 (!job->agent || (entry->id.agent && same(entry->id.agent, job->agent)));
    if (!goes_by_limits(job))
        return job->all || named ? "cleaned" : NULL;
    if (!entry->id.repo)
        return entry->current ? NULL : "replaced";
    return !entry->in_use && older_than(&entry->used, job->max_idle) ? "idle" : NULL;
}

static int by_last_use(const void *a, const void *b)
{
    const struct timespec *x = &((const struct cache_entry *)a)->used;
    const struct timespec *y = &((const struct cache_entry *)b)->used;
    if (x->tv_sec != y->tv_sec)
        return x->tv_sec < y->tv_sec ? -1 : 1;
    return (int)(x->tv_nsec - y->tv_nsec);
}

/* The base counts toward the size, but only caches are evicted for it. */
static void shrink(struct evictor *e)
{
    uint64_t total = 0;
    scan_cursor_recall(e->pool, &e->cursor, &e->kept);
    vec_each (entry, &e->kept)
        total += entry->bytes;
    vec_sort(&e->kept, by_last_use);
    vec_each (entry, &e->kept) {
        if (total > e->job->max_size && entry->id.repo && evict_entry(e, entry, "over max-size"))
            total -= entry->bytes;
        empty_trash(e);
    }
}

static void sweep_entry(struct evictor *e, const char *key)
{
    struct cache_entry entry;
    if (scan_cursor_has_passed(&e->cursor, key) || !entry_read(e->pool, e->store, key, &entry))
        return;
    const char *why = verdict(e->job, &entry);
    bool gone = (why || (goes_by_limits(e->job) && entry.id.repo)) && evict_entry(e, &entry, why);
    uint64_t freed = empty_trash(e);
    if (gone || !goes_by_limits(e->job))
        return;
    if (e->job->max_size != UINT64_MAX)
        scan_cursor_measure(&e->cursor, e->store, &entry);
    if (e->job->dry_run && freed < entry.bytes)
        entry.bytes -= freed;
    scan_cursor_pass(&e->cursor, &entry);
    vec_push(e->pool, &e->kept, entry);
}

static int sweep(struct evictor *e)
{
    strings keys;
    const char *last = e->job->all ? read_link(e->pool, e->store->fd, CACHE_BASE) : NULL;
    if (dir_list(e->pool, e->store->fd, ".", &keys) < 0)
        return fail(e->err, "cannot list %s: %m", e->store->path);
    vec_each (key, &keys)
        if (!last || !same(*key, last))
            sweep_entry(e, *key);
    if (last)
        sweep_entry(e, last);
    if (goes_by_limits(e->job) && e->job->max_size != UINT64_MAX)
        shrink(e);
    return 0;
}

static void empty_leftovers(struct evictor *e)
{
    strings names = {0};
    (void)dir_list(e->pool, e->trash.fd, ".", &names);
    vec_each (name, &names) {
        vec_push(e->pool, &e->job->removed, (struct evicted){"the trash", "left over", 0});
        vec_push(e->pool, &e->trashed, (struct trashed){*name, NULL});
    }
    empty_trash(e);
}

static int sweep_alone(struct evictor *e)
{
    AUTO_FD int turn = store_lock(e->store, JOB_EVICT, !e->job->daily, e->err);
    if (e->job->daily && (turn < 0 || !eviction_is_due(e->store)))
        return 0;
    if (turn < 0 || folder_enter(e->pool, e->store, TRASH, true, &e->trash, e->err) < 0)
        return -1;
    if (e->job->daily)
        e->cursor = scan_cursor_open(e->store);
    else
        scan_cursor_remove(e->store); /* its sizes are about to go stale */
    empty_leftovers(e);
    int result = sweep(e);
    scan_cursor_remove(e->store);
    if (goes_by_limits(e->job))
        stamp_set(e->store, 0, time(NULL));
    return result;
}

int evict(struct pool *pool, const char *store_at, struct eviction *job, struct error *err)
{
    AUTO_FOLDER struct folder store = NO_FOLDER;
    if (folder_open(pool, store_at, false, &store, err) < 0)
        return err->code == ENOENT ? 0 : -1;
    struct evictor e = {pool, job, &store, NO_FOLDER, NO_SCAN_CURSOR, .err = err};
    int result = job->dry_run ? sweep(&e) : sweep_alone(&e);
    fd_close(&e.cursor.fd);
    folder_close(&e.trash);
    return result;
}

int evict_temporary(struct pool *pool, const struct cache_lease *lease, const strings *temp,
                    struct error *err)
{
    struct eviction job = {.temp = *temp};
    struct evictor e = {pool, &job, &lease->store, NO_FOLDER, NO_SCAN_CURSOR, .err = err};
    if (folder_enter(pool, e.store, TRASH, true, &e.trash, err) < 0)
        return -1;
    expire_all(&e, lease->files.fd, ".", lease->files.path);
    empty_trash(&e);
    folder_close(&e.trash);
    return 0;
}
