/* A generation of the base is filled while nothing points to it, and published by one rename. */
#include "cache/base.h"

#include <stdio.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/path.h"
#include "base/report.h"
#include "base/text.h"
#include "base/tree.h"
#include "cache/evict.h"

static int copy_current(struct pool *pool, struct cache_lease *lease, struct error *err)
{
    if (base_hold(pool, lease, err) < 0)
        return -1;
    if (!lease->base)
        return 0;
    AUTO_FD int current = open_direct(AT_FDCWD, lease->base, O_PATH | O_DIRECTORY);
    /* A copy, not hard links: the command may change a file that running commands read. */
    if (current < 0 || tree_copy(current, ".", lease->files.fd, "copying the base") < 0)
        return fail(err,
                    "cannot copy the base %s: %m; free some space, or start afresh with "
                    "crewrt cache clean --all",
                    lease->base);
    report_progress(NULL, 0);
    lease->base = NULL;
    return 0;
}

/* gc knows a generation by its record, so the folder is renamed only once it has a record. */
static int make_generation(struct pool *pool, struct cache_lease *lease, struct error *err)
{
    struct cache_id id = {.key = "+new"};
    const char *name = pool_printf(pool, CACHE_BASE "-%s", random_word(pool));
    if (entry_hold(pool, &id, lease, err) < 0)
        return -1;
    if (renameat(lease->store.fd, id.key, lease->store.fd, name) < 0)
        return fail(err, "cannot make %s/%s: %m", lease->store.path, name);
    lease->entry.path = path_join(pool, lease->store.path, name);
    return folder_enter(pool, &lease->entry, CACHE_FILES, true, &lease->files, err);
}

int base_begin(struct pool *pool, const char *store, struct cache_lease *lease, struct error *err)
{
    AUTO_FD int turn = -1;
    if (folder_open(pool, store, true, &lease->store, err) < 0 ||
        (turn = store_lock(&lease->store, JOB_WARM, true, err)) < 0 ||
        make_generation(pool, lease, err) < 0)
        return fail(err, "there is nowhere to put the base: %s; mend that, or set paths.cache-root",
                    pool_strdup(pool, err->text));
    if (copy_current(pool, lease, err) < 0)
        return -1;
    /* The lock on the old base is no longer needed. The one that keeps other warms waiting takes
     * its place, and so lasts as long as the lease. */
    fd_replace(&lease->base_record, fd_take(&turn));
    return 0;
}

/* Each repo sees the base at a path of its own, so links into the cache are made relative. */
static int relink(const struct tree_entry *entry, void *seen_at)
{
    if (!S_ISLNK(entry->stat.stx_mode))
        return 0;
    AUTO_POOL struct pool pool = {0};
    const char *target = read_link(&pool, entry->dir, entry->name);
    const char *inside = target ? path_below(target, seen_at) : NULL;
    if (!inside)
        return target ? 0 : -1;
    buffer relative = {0};
    for (size_t up = 1; up < entry->depth; up++)
        buffer_add(&pool, &relative, "../", 3);
    target = pool_printf(&pool, "%s%s", buffer_text(&relative), *inside ? inside : ".");
    return unlinkat(entry->dir, entry->name, 0) < 0 ? -1
                                                    : symlinkat(target, entry->dir, entry->name);
}

int base_publish(struct pool *pool, const struct cache_lease *lease, const char *seen_at,
                 const strings *temp, struct error *err)
{
    const struct tree_walk walk = {relink, (void *)seen_at, true, "finishing the base"};
    int store = lease->store.fd;
    if (fd_chmod(lease->files.fd, 0700) < 0 || tree_walk(lease->files.fd, ".", &walk) < 0)
        return fail(err, "cannot finish the base %s: %m", lease->files.path);
    if (evict_temporary(pool, lease, temp, err) < 0)
        return -1;
    (void)unlinkat(store, "+next", 0);
    if (syncfs(lease->record) < 0 || symlinkat(path_name(lease->entry.path), store, "+next") < 0 ||
        renameat(store, "+next", store, CACHE_BASE) < 0)
        return fail(err, "cannot publish the base in %s: %m", lease->store.path);
    return 0;
}

/* The record goes last, since gc knows a generation by it. */
void base_discard(const struct cache_lease *lease)
{
    if (lease->files.fd >= 0 &&
        tree_remove(lease->entry.fd, CACHE_FILES, &(uint64_t){0}, "discarding the base") == 0)
        (void)tree_discard(lease->store.fd, path_name(lease->entry.path));
}
