/* An eviction locks an entry only for as long as it takes to rename things into the trash, and
 * removes them afterwards. So a run never waits for a removal or meets half a cache, and an
 * eviction can be killed at any point: the next one empties the trash. */
#include "state/evict.h"

#include <errno.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "base/tree.h"

#define TRASH "+trash"
#define STAMP "+evicted"

struct evictor {
    struct pool *pool;
    struct eviction *job;
    const struct folder *store;
    struct folder trash;
    size_t settled;  /* how many of job->removed have left the trash */
    strings trashed; /* their names in it */
    struct error *err;
};

static bool older_than(const struct timespec *then, uint64_t seconds)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    double age = difftime(now.tv_sec, then->tv_sec) + (double)(now.tv_nsec - then->tv_nsec) / 1e9;
    return seconds == 0 || age > (double)seconds;
}

static bool eviction_is_due(const struct folder *store)
{
    struct stat st;
    return fstatat(store->fd, STAMP, &st, 0) < 0 || older_than(&st.st_mtim, 86400);
}

/* Moving a folder takes write access to it and to its parent. */
static void make_writable(int dir, const char *name)
{
    AUTO_FD int fd = open_beneath(dir, name, O_PATH | O_DIRECTORY);
    struct stat st;
    if (fd >= 0 && fstat(fd, &st) == 0 && !(st.st_mode & S_IWUSR))
        (void)fd_chmod(fd, (st.st_mode & 07777) | S_IWUSR);
}

static int discard(struct evictor *e, int dir, const char *name, const char *what, const char *why)
{
    struct evicted item = {what, why, 0};
    const char *word = random_word(e->pool);
    if (e->job->dry_run) {
        (void)tree_measure(dir, name, &item.bytes, "measuring");
    } else {
        make_writable(dir, ".");
        make_writable(dir, name);
        if (renameat(dir, name, e->trash.fd, word) < 0)
            return errno == EBUSY ? 0 : fail(e->err, "cannot remove %s: %m", what);
    }
    vec_push(e->pool, &e->job->removed, item);
    vec_push(e->pool, &e->trashed, word);
    return 0;
}

/* A leftover that cannot be removed is reported, and holds up nothing else. */
static void remove_trashed(struct evictor *e, const char *name, uint64_t *bytes)
{
    if (tree_remove(e->trash.fd, name, bytes, "removing") < 0)
        vec_push(e->pool, &e->job->warnings,
                 pool_printf(e->pool,
                             "cannot remove all of %s/%s: %m; look for a mount or another "
                             "user's files in it",
                             e->trash.path, name));
}

/* Returns the bytes that this frees. */
static uint64_t empty_trash(struct evictor *e)
{
    uint64_t freed = 0;
    for (; e->settled < e->trashed.count; e->settled++) {
        uint64_t *bytes = &e->job->removed.items[e->settled].bytes;
        if (!e->job->dry_run)
            remove_trashed(e, e->trashed.items[e->settled], bytes);
        freed += *bytes;
    }
    return freed;
}

/* Discards the old entries of the folders under `dir` that `pattern` names. */
static int expire(struct evictor *e, int dir, const char *shown, const char *pattern)
{
    strings names;
    if (dir_list(e->pool, dir, ".", &names) < 0)
        return 0;
    const char *first = pool_strndup(e->pool, pattern, strcspn(pattern, "/"));
    const char *rest = pattern + strlen(first) + (strchr(pattern, '/') ? 1 : 0);
    vec_each (name, &names) {
        struct stat st;
        int result = 0;
        if (!*pattern) {
            if (fstatat(dir, *name, &st, AT_SYMLINK_NOFOLLOW) == 0 &&
                older_than(&st.st_mtim, e->job->max_temp_age))
                result = discard(e, dir, *name, pool_printf(e->pool, "%s/%s", shown, *name),
                                 "temporary");
        } else if (fnmatch(first, *name, 0) == 0) {
            AUTO_FD int sub = open_beneath(dir, *name, O_PATH | O_DIRECTORY);
            if (sub >= 0)
                result = expire(e, sub, pool_printf(e->pool, "%s/%s", shown, *name), rest);
        }
        if (result < 0)
            return -1;
    }
    return 0;
}

static int expire_all(struct evictor *e, int files, const char *shown)
{
    vec_each (pattern, &e->job->temp)
        if (expire(e, files, shown, *pattern) < 0)
            return -1;
    return 0;
}

/* The layers of concurrent runs are temporary too. A layer's work folder has its last use. */
static int trim(struct evictor *e, const struct cache_entry *entry, const char *shown)
{
    AUTO_FD int dir = open_beneath(e->store->fd, entry->id.key, O_PATH | O_DIRECTORY);
    AUTO_FD int files = open_beneath(dir, CACHE_FILES, O_PATH | O_DIRECTORY);
    strings names = {0};
    (void)dir_list(e->pool, dir, ".", &names);
    vec_each (name, &names) {
        const char *number = after_prefix(*name, "layer-");
        struct stat st;
        if (number &&
            (fstatat(dir, pool_printf(e->pool, "work-%s", number), &st, 0) < 0 ||
             older_than(&st.st_mtim, e->job->max_temp_age)) &&
            discard(e, dir, *name, pool_printf(e->pool, "%s (%s)", shown, *name), "temporary") < 0)
            return -1;
    }
    return files < 0 ? 0 : expire_all(e, files, shown);
}

/* What may have changed since the survey, as it stands under the lock. */
static bool still_unwanted(struct evictor *e, const struct cache_entry *entry, int record)
{
    struct stat st;
    const char *base = read_link(e->pool, e->store->fd, CACHE_BASE);
    if (base && same(base, entry->id.key))
        return e->job->all && (e->job->dry_run || unlinkat(e->store->fd, CACHE_BASE, 0) == 0);
    return e->job->all || e->job->repo ||
           (fstat(record, &st) == 0 && st.st_mtim.tv_sec == entry->used.tv_sec);
}

/* Discards an entry for the reason given, or with none, only its stale parts. 1 if it has gone. */
static int evict_entry(struct evictor *e, const struct cache_entry *entry, const char *why)
{
    const char *name = entry_name(e->pool, entry);
    AUTO_FD int record = entry_record(e->store, entry->id.key, O_RDWR);
    if (record < 0)
        return fail(e->err, "cannot open the record of %s in %s: %m", name, e->store->path);
    if (e->job->dry_run ? byte_is_locked(record, 0) : byte_lock(record, F_WRLCK, 0, false) < 0) {
        if (why)
            vec_push(e->pool, &e->job->in_use, name);
        return 0;
    }
    if (!why)
        return trim(e, entry, name);
    if (!still_unwanted(e, entry, record))
        return 0;
    return discard(e, e->store->fd, entry->id.key, name, why) < 0 ? -1 : 1;
}

static const char *verdict(const struct eviction *job, const struct cache_entry *entry)
{
    bool named = job->repo && entry->id.repo && same(entry->id.repo, job->repo) &&
                 (!job->agent || (entry->id.agent && same(entry->id.agent, job->agent)));
    if (job->all || job->repo)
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
static int shrink(struct evictor *e, cache_entries *entries)
{
    uint64_t total = 0;
    vec_each (entry, entries)
        total += entry->bytes;
    vec_sort(entries, by_last_use);
    vec_each (entry, entries) {
        int gone =
            total > e->job->max_size && entry->id.repo ? evict_entry(e, entry, "over max-size") : 0;
        if (gone < 0)
            return -1;
        total -= gone ? entry->bytes : 0;
        empty_trash(e);
    }
    return 0;
}

static int sweep(struct evictor *e)
{
    cache_entries entries, kept = {0};
    bool by_limits = !e->job->all && !e->job->repo;
    if (store_survey(e->pool, e->store, &entries, e->err) < 0)
        return -1;
    vec_each (entry, &entries) {
        const char *why = verdict(e->job, entry);
        int gone = why || (by_limits && entry->id.repo) ? evict_entry(e, entry, why) : 0;
        if (gone < 0)
            return -1;
        uint64_t freed = empty_trash(e);
        if (gone || !by_limits || e->job->max_size == UINT64_MAX)
            continue;
        entry_measure(e->store, entry);
        if (e->job->dry_run && freed < entry->bytes)
            entry->bytes -= freed;
        vec_push(e->pool, &kept, *entry);
    }
    return shrink(e, &kept);
}

static int sweep_alone(struct evictor *e)
{
    AUTO_FD int turn = store_lock(e->store, JOB_EVICT, !e->job->daily, e->err);
    if (e->job->daily && (turn < 0 || !eviction_is_due(e->store)))
        return 0;
    strings leftovers = {0};
    if (turn < 0 || folder_enter(e->pool, e->store, TRASH, true, &e->trash, e->err) < 0)
        return -1;
    (void)dir_list(e->pool, e->trash.fd, ".", &leftovers);
    vec_each (name, &leftovers) {
        vec_push(e->pool, &e->job->removed, (struct evicted){"the trash", "left over", 0});
        vec_push(e->pool, &e->trashed, *name);
    }
    empty_trash(e);
    int result = sweep(e);
    if (!e->job->all && !e->job->repo) {
        AUTO_FD int stamp = open_direct(e->store->fd, STAMP, O_WRONLY | O_CREAT | O_NONBLOCK);
        (void)futimens(stamp, NULL);
    }
    return result;
}

int evict(struct pool *pool, const char *store_at, struct eviction *job, struct error *err)
{
    AUTO_FOLDER struct folder store = NO_FOLDER;
    if (folder_open(pool, store_at, false, &store, err) < 0)
        return err->code == ENOENT ? 0 : -1;
    struct evictor e = {pool, job, &store, NO_FOLDER, .err = err};
    int result = job->dry_run ? sweep(&e) : sweep_alone(&e);
    folder_close(&e.trash);
    return result;
}

int evict_temporary(struct pool *pool, const struct cache_lease *lease, const strings *temp,
                    struct error *err)
{
    struct eviction job = {.temp = *temp};
    struct evictor e = {pool, &job, &lease->store, NO_FOLDER, .err = err};
    if (folder_enter(pool, e.store, TRASH, true, &e.trash, err) < 0)
        return -1;
    int result = expire_all(&e, lease->files.fd, lease->files.path);
    empty_trash(&e);
    folder_close(&e.trash);
    return result;
}
