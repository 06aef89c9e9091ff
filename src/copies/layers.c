/* A run's folder holds overlayfs's `upper` and `work`, and two things that no run can write:
 *
 *   began   an empty file, made when the run began
 *   seen/   the versions that the run started from, where they have been replaced since
 *
 * overlayfs marks a removed file with a device numbered 0, a whiteout, and a folder that was
 * removed and made again as opaque. */
#include "copies/layers.h"

#include <errno.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/folders.h"
#include "base/path.h"
#include "base/report.h"
#include "base/stamp.h"
#include "base/text.h"

/* An unused layer waits under this name, since making and removing folders is slow. */
#define SPARE "spare"
#define OLD_WORK "old"

enum {
    SAMPLE_COUNT = 128,
    SAMPLE_SIZE = 256 << 10,
};

struct keeper {
    struct run_layer *layer;
    struct folder_copy *kept;
    const char *upper;
    struct store seen; /* its bases are -1 if nothing has been replaced */
    int64_t began;
};

struct sampler {
    struct pool *pool;
    struct run_layer *layer;
    struct stamps stamps;
    size_t visited;
};

/* Makes the host's present version the base of an entry that the kept layer lacks. */
static int take_base(const struct folder_copy *kept, struct pool *pool, const char *name,
                     bool with_bytes)
{
    AUTO_VERSION struct version host = NO_VERSION, base = NO_VERSION;
    const char *path = path_join(pool, kept->path, name);
    const char *record = base_name(pool, &kept->store, path);
    bool had = record_load(kept->store.bases, record, &base);
    if (version_open(path_join(pool, kept->host, name), &host) < 0)
        return 0;
    if (version_same(&host, &base) && same(host.stamp, base.stamp) && (base.fd >= 0 || !with_bytes))
        return 0;
    if (had && !version_same(&host, &base) && store_tell_onlookers(&kept->store, path, &base) < 0)
        return -1;
    if (!with_bytes && host.size)
        version_drop_bytes(&host);
    return had || host.mode ? record_save(kept->store.bases, record, &host, false) : 0;
}

static bool kept_has(const struct folder_copy *kept, struct pool *pool, const char *name)
{
    return stamp_at(AT_FDCWD, path_join(pool, kept->path, name), AT_SYMLINK_NOFOLLOW).mode;
}

static bool host_has(const struct folder_copy *kept, struct pool *pool, const char *name)
{
    return stamp_at(AT_FDCWD, path_join(pool, kept->host, name), AT_SYMLINK_NOFOLLOW).mode;
}

static int list_sample(void *context, struct pool *pool, const char *name,
                       const struct tree_entry *entry)
{
    struct sampler *s = context;
    (void)pool;
    if (entry->leaving || sorted_contain(&s->layer->kept.skipped, name))
        return TREE_SKIP;
    if (++s->visited > 2 * (size_t)SAMPLE_COUNT)
        return -1;
    if (s->visited > SAMPLE_COUNT && entry->depth > 1)
        return TREE_SKIP;
    /* A long folder takes too long to list. */
    if (entry->stat.stx_size > (S_ISDIR(entry->stat.stx_mode) ? SAMPLE_SIZE / 64 : SAMPLE_SIZE))
        return TREE_SKIP;
    vec_push(s->pool, &s->layer->sampled, pool_strdup(s->pool, name));
    stamps_add(s->pool, &s->stamps, name, entry);
    return S_ISDIR(entry->stat.stx_mode) && s->visited > SAMPLE_COUNT ? TREE_SKIP : 0;
}

/* If both sides change a file during a run, its base is gone by the end. So the first small files
 * get theirs at the start; the bound keeps the folder's size from mattering. */
static void sample(struct pool *pool, struct run_layer *layer)
{
    const struct folder_copy *kept = &layer->kept;
    struct sampler s = {pool, layer};
    (void)folder_walk(kept->host, "", false, list_sample, &s);
    vec_sort(&layer->sampled, compare_strings);
    if (stamps_are_known(&kept->store, kept->path, &s.stamps))
        return;
    vec_each (name, &layer->sampled)
        if (!kept_has(kept, pool, *name) && !folder_hides_above(kept, *name) &&
            take_base(kept, pool, *name, true) < 0)
            return;
    stamps_remember(&kept->store, kept->path, &s.stamps);
}

/* Gives an entry that the run is the first to change the base that the run started from. What the
 * host has written since is not that, and so counts as the host's change. */
static int note_start(const struct keeper *k, struct pool *pool, const char *name, bool with_bytes)
{
    if (kept_has(k->kept, pool, name) || sorted_contain(&k->layer->sampled, name) ||
        sorted_contain(&k->kept->skipped, name) || folder_hides_above(k->kept, name))
        return 0;
    struct stamp host =
        stamp_at(AT_FDCWD, path_join(pool, k->kept->host, name), AT_SYMLINK_NOFOLLOW);
    return host.changed <= k->began || S_ISDIR(host.mode)
               ? take_base(k->kept, pool, name, with_bytes)
               : 0;
}

static bool was_replaced(const struct keeper *k, struct pool *pool, const char *path)
{
    return stamp_at(k->seen.bases, base_name(pool, &k->kept->store, path), 0).mode;
}

/* Tells other runs what an entry of the kept layer is, before it changes. */
static int announce(const struct keeper *k, struct pool *pool, const char *name)
{
    AUTO_VERSION struct version now = NO_VERSION;
    const struct store *store = &k->kept->store;
    const char *path = path_join(pool, k->kept->path, name);
    if (!store->onlookers.count)
        return 0;
    if (!kept_has(k->kept, pool, name) && !folder_hides_above(k->kept, name))
        (void)record_load(store->bases, base_name(pool, store, path), &now);
    else if (store_open_copy(store, path, &now) < 0)
        return -1;
    return store_tell_onlookers(store, path, &now);
}

static int note_deleted(void *context, struct pool *pool, const char *name,
                        const struct tree_entry *entry)
{
    const struct keeper *k = context;
    if (entry->leaving || kept_has(k->kept, pool, name) || folder_hides_above(k->kept, name))
        return 0;
    return note_start(k, pool, name, false) < 0 ? -1 : announce(k, pool, name);
}

/* The run removed a folder. What other runs have put there since stays. */
static int clear_kept(void *context, struct pool *pool, const char *name,
                      const struct tree_entry *entry)
{
    const struct keeper *k = context;
    if (S_ISDIR(entry->stat.stx_mode)) {
        if (entry->leaving)
            (void)unlinkat(entry->dir, entry->name, AT_REMOVEDIR);
        return 0;
    }
    if (was_replaced(k, pool, path_join(pool, k->kept->path, name)))
        return 0;
    return announce(k, pool, name) < 0 ? -1 : unlinkat(entry->dir, entry->name, 0);
}

static int delete_below(const struct keeper *k, struct pool *pool, const char *name)
{
    const char *path = path_join(pool, k->kept->path, name);
    (void)stamps_are_known(&k->kept->store, path, NULL);
    if (folder_walk(k->kept->host, name, false, note_deleted, (void *)k) < 0)
        return -1;
    AUTO_FD int dir = open_direct(AT_FDCWD, path, O_PATH | O_DIRECTORY);
    if (dir < 0)
        return 0;
    fd_give_owner(dir, 0700);
    if (setxattr(fd_path(dir).text, OPAQUE, "y", 1, 0) < 0)
        return -1;
    return folder_walk(k->kept->path, name, true, clear_kept, (void *)k);
}

/* The version that the run started from has been replaced, by another run or by the host. The
 * run's file is renewed against the new one, which stands where they clash. */
static int catch_up(const struct keeper *k, struct pool *pool, const char *name)
{
    AUTO_VERSION struct version other = NO_VERSION;
    const char *path = path_join(pool, k->kept->path, name);
    bool is_kept = kept_has(k->kept, pool, name) || folder_hides_above(k->kept, name) ||
                   sorted_contain(&k->kept->skipped, name);
    struct copy copy = {path_join(pool, k->upper, name), path_join(pool, k->kept->shown, name),
                        base_name(pool, &k->kept->store, path), .shows_through = true};
    if (is_kept ? store_open_copy(&k->kept->store, path, &other)
                : version_open(path_join(pool, k->kept->host, name), &other))
        return -1;
    return copy_renew(&k->seen, &copy, &other) < 0 ? -1
           : is_kept                               ? 0
                                                   : take_base(k->kept, pool, name, true);
}

/* Gives the run's folder `own` a counterpart in the kept layer, for its entries to move into. */
static int keep_folder(const struct keeper *k, struct pool *pool, const char *name, int own,
                       bool hides)
{
    const char *path = path_join(pool, k->kept->path, name);
    AUTO_FD int made = store_make_folder(&k->kept->store, path);
    if (made < 0 || fd_chmod(made, stamp_at(own, "", AT_EMPTY_PATH).mode & 0777) < 0)
        return -1;
    /* The mark moves, so that a second attempt does not clear what the first has kept. */
    if (hides && (setxattr(fd_path(made).text, OPAQUE, "y", 1, 0) < 0 ||
                  removexattr(fd_path(own).text, OPAQUE) < 0))
        return -1;
    return 0;
}

/* The run's layer is not synced, so a file that replaces another is first written out. */
static int move_entry(const struct keeper *k, struct pool *pool, const char *name,
                      const struct tree_entry *entry, int parent)
{
    mode_t mode = entry->stat.stx_mode;
    bool replaces = kept_has(k->kept, pool, name) || host_has(k->kept, pool, name);
    AUTO_FD int file =
        S_ISREG(mode) && replaces ? open_beneath(entry->dir, entry->name, O_RDONLY) : -1;
    if (announce(k, pool, name) < 0 || (file >= 0 && fsync(file) < 0))
        return -1;
    /* A whiteout that hides nothing would show in the folder's listing. */
    const char *base = base_name(pool, &k->kept->store, path_join(pool, k->kept->path, name));
    if (S_ISCHR(mode) &&
        (folder_hides_above(k->kept, name) ||
         (!host_has(k->kept, pool, name) && !stamp_at(k->kept->store.bases, base, 0).mode)))
        return unlinkat(parent, entry->name, 0) < 0 && errno != ENOENT ? -1 : TREE_SKIP;
    return renameat(entry->dir, entry->name, parent, entry->name) < 0 ? -1 : TREE_SKIP;
}

static int keep_entry(void *context, struct pool *pool, const char *name,
                      const struct tree_entry *entry)
{
    const struct keeper *k = context;
    const struct store *store = &k->kept->store;
    const char *path = path_join(pool, k->kept->path, name), *own = path_join(pool, k->upper, name);
    mode_t mode = entry->stat.stx_mode;
    if (entry->leaving)
        return 0;
    bool is_behind = was_replaced(k, pool, path);
    if (is_behind && !S_ISDIR(mode) ? catch_up(k, pool, name)
                                    : note_start(k, pool, name, !S_ISCHR(mode)))
        return -1;
    AUTO_FD int fd = open_beneath(entry->dir, entry->name, O_PATH | O_NOFOLLOW);
    if (fd < 0)
        return errno == ENOENT ? TREE_SKIP : -1;
    bool hides = is_opaque(own);
    AUTO_FD int parent = store_make_folder(store, path_parent(pool, path));
    if (parent < 0 || (hides && delete_below(k, pool, name) < 0))
        return -1;
    mode_t there = stamp_at(parent, entry->name, AT_SYMLINK_NOFOLLOW).mode;
    bool folder_stays =
        S_ISDIR(there) && (!hides || unlinkat(parent, entry->name, AT_REMOVEDIR) < 0);
    if (!S_ISDIR(mode) && !folder_stays)
        return move_entry(k, pool, name, entry, parent);
    if (!S_ISDIR(mode))
        return S_ISCHR(mode) ? 0
                             : store_set_aside(store, own, path_join(pool, k->kept->shown, name));

    bool replaces_file = there && !S_ISDIR(there) && !S_ISCHR(there) && !is_behind;
    if (replaces_file && (announce(k, pool, name) < 0 || unlinkat(parent, entry->name, 0) < 0))
        return -1;
    /* A new folder moves as a whole, unless another run may have made one of the same name. */
    if (folder_stays || store->onlookers.count || k->seen.bases >= 0 ||
        (!hides && host_has(k->kept, pool, name)))
        return keep_folder(k, pool, name, fd, hides);
    (void)unlinkat(parent, entry->name, 0);
    return move_entry(k, pool, name, entry, parent);
}

static int find_onlookers(struct pool *pool, struct run_layer *layer, const char *but)
{
    strings runs, *onlookers = &layer->kept.store.onlookers;
    *onlookers = (strings){0};
    if (dir_list(pool, AT_FDCWD, layer->parent, &runs) < 0)
        return -1;
    vec_each (run, &runs)
        if (!same(*run, SPARE) && !same(*run, path_name(but)))
            vec_push(pool, onlookers, pool_printf(pool, "%s/%s/seen", layer->parent, *run));
    return 0;
}

static bool keep_upper(struct run_layer *layer, const char *folder)
{
    AUTO_POOL struct pool pool = {0};
    struct keeper k = {layer,
                       &layer->kept,
                       path_join(&pool, folder, "upper"),
                       {layer->kept.store.root, layer->kept.store.clashes, -1, true},
                       stamp_at(AT_FDCWD, path_join(&pool, folder, "began"), 0).changed};
    const char *seen = path_join(&pool, folder, "seen");
    struct error err;
    bool kept = !layer->kept.store.lasts ||
                ((access(seen, F_OK) < 0 || store_open(&pool, seen, &k.seen, &err) == 0) &&
                 find_onlookers(&pool, layer, folder) == 0 &&
                 folder_walk(k.upper, "", true, keep_entry, &k) == 0);
    store_close(&k.seen);
    if (!kept)
        report_warning("cannot keep the changes to the private %s: %m; they wait in %s, and the "
                       "next run tries again",
                       layer->kept.shown, folder);
    return kept;
}

static void remove_layer(const char *folder)
{
    AUTO_POOL struct pool pool = {0};
    AUTO_FD int parent = open_direct(AT_FDCWD, path_parent(&pool, folder), O_PATH | O_DIRECTORY);
    (void)tree_remove(parent, path_name(folder), &(uint64_t){0}, NULL);
}

static int lock_layer(const char *folder, int flags)
{
    AUTO_FD int fd = open_direct(AT_FDCWD, folder, O_RDONLY | O_DIRECTORY);
    return fd < 0 || TEMP_FAILURE_RETRY(flock(fd, LOCK_EX | flags)) < 0 ? -1 : fd_take(&fd);
}

static int make_layer(const struct run_layer *layer, int parent)
{
    struct stat host;
    if (stat(layer->kept.host, &host) < 0)
        return -1;
    mode_t mode = (host.st_mode & 0777) | 0700;
    if (renameat(parent, SPARE, AT_FDCWD, layer->folder) == 0)
        return chmod(layer->upper, mode);
    return mkdir(layer->folder, 0700) < 0 || mkdir(layer->upper, mode) < 0
               ? -1
               : mkdir(layer->work, 0700);
}

int layer_begin(struct pool *pool, const char *run, struct run_layer *layer, struct error *err)
{
    AUTO_FOLDER struct folder made = NO_FOLDER;
    strings runs = {0};
    if (folder_make_path(pool, layer->parent, &made, err) < 0)
        return -1;
    if (dir_list(pool, made.fd, ".", &runs) < 0)
        return fail(err, "cannot list %s: %m", layer->parent);
    vec_each (other, &runs) {
        const char *folder = path_join(pool, layer->parent, *other);
        AUTO_FD int lock = same(*other, SPARE) ? -1 : lock_layer(folder, LOCK_NB);
        if (lock >= 0 && keep_upper(layer, folder))
            remove_layer(folder);
    }
    layer->folder = path_join(pool, layer->parent, run);
    layer->upper = path_join(pool, layer->folder, "upper");
    layer->work = path_join(pool, layer->folder, "work");
    if (find_onlookers(pool, layer, run) < 0)
        return fail(err, "cannot list %s: %m", layer->parent);
    if (layer->kept.store.lasts) {
        if (folder_renew(&layer->kept) < 0)
            report_warning("cannot bring your changes into the private %s: %m", layer->kept.shown);
        sample(pool, layer);
    }
    layer->kept.store.is_old = false;
    if (make_layer(layer, made.fd) < 0 || (layer->lock = lock_layer(layer->folder, 0)) < 0 ||
        (utimensat(layer->lock, "began", NULL, 0) < 0 &&
         mknodat(layer->lock, "began", S_IFREG | 0600, 0) < 0))
        return fail(err, "cannot make a layer for %s in %s: %m", layer->kept.host, layer->parent);
    return 0;
}

void layer_tidy(const struct run_layer *layer)
{
    (void)tree_remove(layer->lock, OLD_WORK, &(uint64_t){0}, NULL);
}

/* overlayfs refuses a work folder that a volatile mount has left its mark in. */
static bool keep_as_spare(const struct run_layer *layer)
{
    static const char *const marks[] = {"incompat", "volatile"};
    AUTO_POOL struct pool pool = {0};
    AUTO_FD int upper = open_beneath(layer->lock, "upper", O_PATH | O_DIRECTORY);
    AUTO_FD int work = open_beneath(layer->lock, "work/work", O_PATH | O_DIRECTORY);
    strings entries;
    if (upper < 0 || work < 0 || dir_list(&pool, upper, ".", &entries) < 0 ||
        stamp_at(layer->lock, "seen", 0).mode)
        return false;
    vec_each (entry, &entries)
        if (tree_remove(upper, *entry, &(uint64_t){0}, NULL) < 0)
            return false;
    /* overlayfs leaves its folders closed, and a plain rm -r should be able to remove them. */
    for (size_t i = 0; work >= 0 && i < LENGTH(marks); i++) {
        fd_give_owner(work, 0700);
        fd_replace(&work, open_beneath(work, marks[i], O_PATH | O_DIRECTORY));
    }
    fd_give_owner(work, 0700);
    return renameat(layer->lock, "work/work", layer->lock, OLD_WORK) == 0 &&
           rename(layer->folder, path_join(&pool, path_parent(&pool, layer->folder), SPARE)) == 0;
}

void layer_end(struct run_layer *layer)
{
    if (keep_upper(layer, layer->folder) && !(layer->kept.store.lasts && keep_as_spare(layer)))
        remove_layer(layer->folder);
    fd_close(&layer->lock);
}
