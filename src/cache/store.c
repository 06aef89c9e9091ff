/* Finding a repo's cache, and holding it for a run. */
#include "cache/store.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/lock.h"
#include "base/path.h"
#include "base/report.h"
#include "base/stamp.h"
#include "base/text.h"
#include "records/history.h"

enum {
    ATTEMPTS = 100 /* an attempt fails only if an eviction removes the base meanwhile */
};

const char *cache_path(struct pool *pool, const struct cache_id *id)
{
    return pool_printf(pool, "%s/%s/" CACHE_FILES, id->store, id->key);
}

int cache_inspect(struct pool *pool, const struct cache_id *id, struct error *err)
{
    AUTO_FOLDER struct folder store = NO_FOLDER, entry = NO_FOLDER, files = NO_FOLDER;
    if (folder_open(pool, id->store, false, &store, err) == 0 &&
        folder_enter(pool, &store, id->key, false, &entry, err) == 0 &&
        folder_enter(pool, &entry, CACHE_FILES, false, &files, err) == 0)
        return 0;
    if (err->code != ENOENT)
        return -1;
    const char *folder = id->store;
    while (access(folder, W_OK | X_OK) < 0) {
        if (errno != ENOENT || same(folder, "/"))
            return fail(err, "cannot make a folder in %s: %m", folder);
        folder = path_parent(pool, folder);
    }
    bool full = disk_is_full(folder);
    errno = ENOSPC;
    return full ? fail(err, "cannot make a folder in %s: %m", folder) : 0;
}

static int note_use(struct pool *pool, int record, const struct cache_id *id)
{
    if (stamp_at(record, "", AT_EMPTY_PATH).size)
        return futimens(record, NULL);
    const char *text = pool_printf(pool, CACHE_RECORD_HEAD "\n%s\n%s\n", id->repo ? id->repo : "",
                                   id->agent ? id->agent : "");
    return fd_write_all(record, text, strlen(text));
}

int entry_hold(struct pool *pool, const struct cache_id *id, struct cache_lease *lease,
               struct error *err)
{
    const struct folder *store = &lease->store;
    const char *path = pool_printf(pool, "%s/" CACHE_RECORD, id->key);
    AUTO_FOLDER struct folder checked = NO_FOLDER;
    if (folder_enter(pool, store, id->key, true, &checked, err) < 0 && err->code != ENOENT)
        return -1;
    AUTO_FD int record = file_make_locked(store->fd, path, F_RDLCK);
    if (record < 0 || note_use(pool, record, id) < 0)
        return fail(err, "cannot write %s/%s: %m", store->path, path);
    lease->record = fd_take(&record);
    /* The entry is opened again, because it could have been evicted before the lock was taken. */
    return folder_enter(pool, store, id->key, true, &lease->entry, err);
}

int base_hold(struct pool *pool, struct cache_lease *lease, struct error *err)
{
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        const char *name = read_link(pool, lease->store.fd, CACHE_BASE);
        if (name)
            lease->base_record =
                file_lock(lease->store.fd, pool_printf(pool, "%s/" CACHE_RECORD, name), O_RDONLY,
                          F_RDLCK, true);
        if (lease->base_record >= 0)
            lease->base = pool_printf(pool, "%s/%s/" CACHE_FILES, lease->store.path, name);
        else if (errno != ENOENT)
            return fail(err, "cannot open the shared base in %s: %m", lease->store.path);
        if (lease->base || !name)
            break;
    }
    return 0;
}

int entry_move(int dir, const char *name, int into, const char *as)
{
    /* Moving a folder takes write access to it and to its parent. */
    AUTO_FD int folder = open_beneath(dir, name, O_PATH | O_DIRECTORY);
    fd_give_owner(folder, S_IWUSR);
    fd_give_owner(dir, S_IWUSR);
    return renameat(dir, name, into, as);
}

int cache_acquire(struct pool *pool, const struct cache_id *id, bool overlaid,
                  struct cache_lease *lease, struct error *err)
{
    if (folder_open(pool, id->store, true, &lease->store, err) == 0 &&
        entry_hold(pool, id, lease, err) == 0 && base_hold(pool, lease, err) == 0 &&
        layer_take(pool, lease, overlaid || lease->base, err) == 0)
        return 0;
    cache_release(lease);
    return -1;
}

void cache_release(struct cache_lease *lease)
{
    layer_give_back(lease);
    if (lease->record >= 0)
        (void)futimens(lease->record, NULL);
    fd_close(&lease->record);
    fd_close(&lease->base_record);
    folder_close(&lease->store);
    folder_close(&lease->entry);
    folder_close(&lease->files);
    folder_close(&lease->work);
}

int store_lock(const struct folder *store, enum store_job job, bool wait, struct error *err)
{
    AUTO_FD int fd = open_direct(store->fd, "+lock", O_RDWR | O_CREAT | O_NONBLOCK);
    int result = fd < 0 ? -1 : byte_lock(fd, F_WRLCK, (int)job, false);
    if (result < 0 && errno == EAGAIN && wait) {
        report_note("waiting for another %s to end", job == JOB_WARM ? "cache warm" : "eviction");
        result = byte_lock(fd, F_WRLCK, (int)job, true);
    }
    return result < 0 ? fail(err, "cannot lock %s/+lock: %m", store->path) : fd_take(&fd);
}
