/* An eviction locks an entry only for as long as it takes to rename things into the trash, and
 * removes them afterwards. So a run never waits for a removal or meets half a cache, and an
 * eviction can be killed at any point: the next one empties the trash, and a daily one goes on
 * from the cursor. */
#include "cache/evict.h"

#include <errno.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/lock.h"
#include "base/path.h"
#include "base/text.h"
#include "base/tree.h"
#include "cache/scan_cursor.h"
#include "records/records.h"

#define TRASH "+trash"
#define EVICTED "+evicted"

enum {
    HOUR = 3600,
    DAY = 24 * HOUR,
    MIB_A_SECOND = 256, /* under max-size, evictions pause a second for each 256 MiB kept */
};

struct evictor {
    struct pool *pool;
    struct eviction *job;
    struct storage at;
    struct folder trash, homes_trash; /* the homes may lie on another disk */
    struct scan_cursor cursor;
    size_t settled;     /* how many of job->removed have left the trash */
    cache_entries kept; /* the entries that remain, for max-size to choose from */
    bool is_busy;       /* a run has the cache that is being trimmed */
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

static void note_eviction(const struct folder *store, int flags, time_t when, uint64_t bytes)
{
    AUTO_FD int stamp = open_direct(store->fd, EVICTED, O_WRONLY | O_CREAT | O_NONBLOCK | flags);
    (void)!ftruncate(stamp, (off_t)(bytes >> 20));
    (void)futimens(stamp, (struct timespec[]){{when, 0}, {when, 0}});
}

/* A time far in the future is from a clock that was wrong. */
static bool is_due(const struct folder *store, uint64_t max_size, int grace)
{
    struct stat st;
    if (fstatat(store->fd, EVICTED, &st, 0) < 0)
        return true;
    double age = age_of(&st.st_mtim);
    return age > (max_size == UINT64_MAX ? DAY + grace : (double)st.st_size / MIB_A_SECOND + 1) ||
           age < -DAY;
}

bool eviction_is_late(const struct folder *store, uint64_t max_size)
{
    if (store->fd < 0 || !is_due(store, max_size, HOUR))
        return false;
    note_eviction(store, O_EXCL, time(NULL) - DAY, 0);
    return is_due(store, max_size, HOUR);
}

/* What cannot be removed is reported, and holds up nothing else. */
static bool discard(struct evictor *e, int dir, const char *name, struct evicted item)
{
    item.trash = item.trash ? item.trash : &e->trash;
    item.name = random_word(e->pool);
    if (e->job->dry_run) {
        (void)tree_measure(dir, name, &item.bytes, "measuring");
    } else if (entry_move(dir, name, item.trash->fd, item.name) < 0) {
        if (errno != ENOENT)
            vec_push(e->pool, &e->job->warnings,
                     pool_printf(e->pool, "cannot remove %s: %m; " LOOK_FOR_OTHERS, item.what));
        return false;
    }
    vec_push(e->pool, &e->job->removed, item);
    return true;
}

/* If a mount blocks the removal, the entry is moved back, so that the mount's owner finds it. */
static void remove_trashed(struct evictor *e, struct evicted *item)
{
    if (tree_remove(item->trash->fd, item->name, &item->bytes, "removing") == 0)
        return;
    int problem = errno;
    bool back =
        problem == EBUSY && item->key &&
        renameat2(e->trash.fd, item->name, e->at.store.fd, item->key, RENAME_NOREPLACE) == 0;
    vec_push(e->pool, &e->job->warnings,
             pool_printf(e->pool, "cannot remove all of %s/%s: %s; " LOOK_FOR_OTHERS,
                         back ? e->at.store.path : item->trash->path, back ? item->key : item->name,
                         strerror(problem)));
}

/* Returns the bytes that this frees. */
static uint64_t empty_trash(struct evictor *e)
{
    uint64_t freed = 0;
    for (; e->settled < e->job->removed.count; e->settled++) {
        if (!e->job->dry_run)
            remove_trashed(e, &e->job->removed.items[e->settled]);
        freed += e->job->removed.items[e->settled].bytes;
    }
    return freed;
}

/* Ends the walk at a file that has been read lately, as a program that npx keeps may be. */
static int stop_at_recent_read(const struct tree_entry *entry, void *job)
{
    const struct timespec read = {entry->stat.stx_atime.tv_sec};
    return S_ISREG(entry->stat.stx_mode) && read.tv_sec > entry->stat.stx_ctime.tv_sec &&
                   !older_than(&read, ((const struct eviction *)job)->max_temp_age)
               ? -1
               : 0;
}

static bool is_stale(struct evictor *e, int dir, const char *name)
{
    struct stat st;
    return fstatat(dir, name, &st, AT_SYMLINK_NOFOLLOW) == 0 &&
           older_than(&st.st_mtim, e->job->max_temp_age) &&
           (!e->is_busy ||
            tree_walk(dir, name, &(struct tree_walk){stop_at_recent_read, e->job}) == 0);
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
        const char *what = pool_printf(e->pool, "%s/%s", shown, *name);
        if (!*pattern && is_stale(e, dir, *name)) {
            discard(e, dir, *name, (struct evicted){what, "temporary"});
        } else if (*pattern && fnmatch(first, *name, 0) == 0) {
            AUTO_FD int sub = open_beneath(dir, *name, O_PATH | O_DIRECTORY);
            if (sub >= 0)
                expire(e, sub, what, rest);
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

static bool take_lock(const struct evictor *e, int record, int byte)
{
    return e->job->dry_run ? !byte_lock_holder(record, byte)
                           : byte_lock(record, F_WRLCK, byte, false) == 0;
}

/* Removes temporary entries and idle layers. A work folder's time is its layer's last use. */
static void trim(struct evictor *e, const struct cache_entry *entry, int record, const char *shown)
{
    AUTO_FD int dir = open_beneath(e->at.store.fd, entry->id.key, O_PATH | O_DIRECTORY);
    strings names = {0};
    (void)dir_list(e->pool, dir, ".", &names);
    vec_each (name, &names) {
        int number = layer_number(*name);
        if (!number)
            continue;
        const char *layer = pool_printf(e->pool, "%s %s", shown, *name);
        struct stat st;
        if ((fstatat(dir, pool_printf(e->pool, "work-%d", number), &st, 0) < 0 ||
             older_than(&st.st_mtim, e->job->max_temp_age)) &&
            take_lock(e, record, 1 + number))
            discard(e, dir, *name, (struct evicted){layer, "temporary"});
        else
            expire_all(e, dir, *name, layer);
    }
    expire_all(e, dir, CACHE_FILES, shown);
}

/* A private folder's changes lie in the home if the folder does, and else among the copies. */
static void discard_remakable(struct evictor *e, const struct cache_entry *entry, const char *agent,
                              const char *why)
{
    bool is_home = entry->kind == ENTRY_HOMES;
    AUTO_FD int top =
        open_direct(AT_FDCWD, path_join(e->pool, entry->tree, agent), O_PATH | O_DIRECTORY);
    vec_each (path, &e->job->remakable) {
        const char *below =
            is_home ? path_below(*path, e->job->home) : pool_printf(e->pool, "folders%s", *path);
        if (!below || !*below)
            continue;
        AUTO_FD int dir = open_beneath(top, strchr(below, '/') ? path_parent(e->pool, below) : ".",
                                       O_PATH | O_DIRECTORY);
        AUTO_FD int folder = open_beneath(dir, path_name(below), O_PATH | O_DIRECTORY);
        if (folder < 0)
            continue;
        const char *what = pool_printf(e->pool, "%s%s of %s@%s", is_home ? "~/" : "",
                                       is_home ? below : *path, entry->id.repo, agent);
        if (!e->job->dry_run && e->homes_trash.fd < 0)
            (void)folder_open(e->pool, path_join(e->pool, e->at.state, "homes/" TRASH), true,
                              &e->homes_trash, e->err);
        discard(e, dir, path_name(below), (struct evicted){what, why, .trash = &e->homes_trash});
    }
}

uint64_t remakable_bytes(struct pool *pool, const struct eviction *limits,
                         const struct cache_entry *entry)
{
    struct eviction job = {.home = limits->home, .remakable = limits->remakable, .dry_run = true};
    struct evictor e = {pool, &job};
    strings agents = {0};
    (void)dir_list(pool, AT_FDCWD, entry->tree, &agents);
    vec_each (agent, &agents)
        discard_remakable(&e, entry, *agent, NULL);
    return empty_trash(&e);
}

/* A home is claimed first, so that a home in use is left alone, and a new run waits. */
static void evict_from_homes(struct evictor *e, const struct cache_entry *entry, const char *why)
{
    AUTO_FD int claims = open_direct(AT_FDCWD, path_join(e->pool, e->at.state, RUNS "/+claims"),
                                     O_RDWR | (e->job->dry_run ? 0 : O_CREAT));
    strings agents = {0};
    (void)dir_list(e->pool, AT_FDCWD, entry->tree, &agents);
    vec_each (agent, &agents)
        if (claim(claims, CLAIM_HOME, entry_home(e->pool, &e->at, entry, *agent), F_WRLCK, false) ==
                0 ||
            (claims < 0 && e->job->dry_run))
            discard_remakable(e, entry, *agent, why);
}

/* Checks again, under the lock, since a run may have used the entry after it was read. The current
 * base also loses its link here, so that no new run takes it. */
static bool still_unwanted(struct evictor *e, const struct cache_entry *entry, int record)
{
    struct stat st;
    if (is_current_base(&e->at.store, entry->id.key))
        return e->job->all && (e->job->dry_run || unlinkat(e->at.store.fd, CACHE_BASE, 0) == 0);
    return e->job->all || e->job->repo ||
           (fstat(record, &st) == 0 && st.st_mtim.tv_sec == entry->used.tv_sec &&
            st.st_mtim.tv_nsec == entry->used.tv_nsec);
}

/* Discards an entry for the reason `why`, or if that is NULL only its stale parts. Returns whether
 * it is gone. The base stays while any cache does, since a cache's whiteouts need a base. */
static bool evict_entry(struct evictor *e, const struct cache_entry *entry, const char *why)
{
    const char *name = entry_name(e->pool, entry);
    if (entry->kind != ENTRY_CACHE) {
        if (why)
            evict_from_homes(e, entry, why);
        return false;
    }
    AUTO_FD int record = entry_record(&e->at.store, entry->id.key, O_RDWR);
    if (record < 0) {
        if (errno == ENOENT)
            return true;
        vec_push(e->pool, &e->job->warnings,
                 pool_printf(e->pool, "cannot lock %s/%s/" CACHE_RECORD ": %m; " LOOK_FOR_OTHERS,
                             e->at.store.path, entry->id.key));
        return false;
    }
    e->is_busy = (entry->current && e->job->in_use.count) || !take_lock(e, record, 0);
    /* An age of 0 means every entry, which would include those of the run itself. */
    if (!why && (!e->is_busy || e->job->max_temp_age))
        trim(e, entry, record, name);
    if (why && e->is_busy)
        vec_push(e->pool, &e->job->in_use, name);
    return why && !e->is_busy && still_unwanted(e, entry, record) &&
           discard(e, e->at.store.fd, entry->id.key,
                   (struct evicted){name, why, .key = entry->id.key});
}

static bool goes_by_limits(const struct eviction *job)
{
    return !job->all && !job->repo;
}

static const char *why_evict(const struct eviction *job, const struct cache_entry *entry)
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

/* Runs go on writing until the next eviction has ended. So a daily one leaves room for three times
 * the growth since the last, but for no more than half of max-size. */
static uint64_t size_limit(const struct evictor *e)
{
    struct stat last;
    uint64_t now = e->job->left >> 20, limit = e->job->max_size;
    if (!e->job->daily || fstatat(e->at.store.fd, EVICTED, &last, 0) < 0 || !last.st_size ||
        now < (uint64_t)last.st_size)
        return limit;
    return limit - MIN(limit / 2, 3 * (now - (uint64_t)last.st_size) << 20);
}

/* Everything counts toward the size, but the base stays, and so does most of a home. */
static void shrink(struct evictor *e)
{
    uint64_t *left = &e->job->left;
    scan_cursor_recall(e->pool, &e->cursor, &e->kept);
    vec_each (entry, &e->kept)
        *left += entry->bytes;
    uint64_t limit = size_limit(e);
    vec_sort(&e->kept, by_last_use);
    vec_each (measured, &e->kept) {
        struct cache_entry entry;
        if (*left <= limit)
            break;
        /* The entry may be gone by now, as after an eviction that was killed. */
        bool gone = !entry_read(e->pool, &e->at, measured->id.key, &entry);
        entry.used = measured->used;
        gone = gone || (entry.id.repo && evict_entry(e, &entry, "over max-size"));
        uint64_t freed = empty_trash(e);
        *left -= gone ? measured->bytes : MIN(freed, measured->bytes);
    }
}

static void sweep_entry(struct evictor *e, const char *key)
{
    struct cache_entry entry;
    if (scan_cursor_has_passed(&e->cursor, key) || !entry_read(e->pool, &e->at, key, &entry))
        return;
    const char *why = why_evict(e->job, &entry);
    bool gone = (why || (goes_by_limits(e->job) && entry.id.repo)) && evict_entry(e, &entry, why);
    uint64_t freed = empty_trash(e);
    if (gone || !goes_by_limits(e->job))
        return;
    if (e->job->max_size != UINT64_MAX)
        scan_cursor_measure(&e->cursor, &e->at.store, &entry);
    if (e->job->dry_run && freed < entry.bytes)
        entry.bytes -= freed;
    scan_cursor_pass(&e->cursor, &entry);
    vec_push(e->pool, &e->kept, entry);
}

static int sweep(struct evictor *e)
{
    strings keys;
    const char *last = e->job->all ? read_link(e->pool, e->at.store.fd, CACHE_BASE) : NULL;
    if (storage_keys(e->pool, &e->at, &keys, e->err) < 0)
        return -1;
    vec_each (key, &keys)
        if (!last || !same(*key, last))
            sweep_entry(e, *key);
    if (last)
        sweep_entry(e, last);
    if (goes_by_limits(e->job) && e->job->max_size != UINT64_MAX)
        shrink(e);
    return 0;
}

static void empty_leftovers(struct evictor *e, const struct folder *trash)
{
    strings names = {0};
    (void)dir_list(e->pool, trash->fd, ".", &names);
    vec_each (name, &names)
        vec_push(e->pool, &e->job->removed,
                 (struct evicted){"the trash", "left over", 0, trash, *name});
    empty_trash(e);
}

static int sweep_alone(struct evictor *e)
{
    const struct folder *store = &e->at.store;
    AUTO_FD int turn = store_lock(store, JOB_EVICT, !e->job->daily, e->err);
    if (e->job->daily && (turn < 0 || !is_due(store, e->job->max_size, 0)))
        return 0;
    if (store->fd >= 0 &&
        (turn < 0 || folder_enter(e->pool, store, TRASH, true, &e->trash, e->err) < 0))
        return -1;
    if (e->at.state)
        (void)folder_open(e->pool, path_join(e->pool, e->at.state, "homes/" TRASH), false,
                          &e->homes_trash, e->err);
    if (e->job->daily)
        e->cursor = scan_cursor_open(store);
    else
        scan_cursor_remove(store); /* its sizes are about to go stale */
    empty_leftovers(e, &e->trash);
    empty_leftovers(e, &e->homes_trash);
    int result = sweep(e);
    scan_cursor_remove(store);
    if (goes_by_limits(e->job))
        note_eviction(store, 0, time(NULL), e->job->left);
    return result;
}

int evict(struct pool *pool, const char *store, struct eviction *job, struct error *err)
{
    struct evictor e = {pool, job, {.state = job->state}, NO_FOLDER, NO_FOLDER, {-1}, .err = err};
    if (storage_open(pool, store, &e.at, err) < 0)
        return -1;
    int result = job->dry_run ? sweep(&e) : sweep_alone(&e);
    fd_close(&e.cursor.fd);
    folder_close(&e.trash);
    folder_close(&e.homes_trash);
    folder_close(&e.at.store);
    return result;
}

int evict_temporary(struct pool *pool, const struct cache_lease *lease, const strings *temp,
                    struct error *err)
{
    struct eviction job = {.temp = *temp};
    struct evictor e = {pool, &job, {lease->store}};
    if (folder_enter(pool, &lease->store, TRASH, true, &e.trash, err) < 0)
        return -1;
    expire_all(&e, lease->files.fd, ".", lease->files.path);
    empty_trash(&e);
    folder_close(&e.trash);
    return 0;
}
