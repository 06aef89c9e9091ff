/* A run's folder holds overlayfs's `upper` and `work`, and `seen`: the versions that the run
 * started from, where they have been replaced since. No run can write the last two, and `work` last
 * changed when the overlay was mounted.
 *
 * overlayfs marks a removed file with a device numbered 0, a whiteout, and a folder that was
 * removed and made again as opaque. */
#include "copies/layers.h"

#include <errno.h>
#include <stdio.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/folders.h"
#include "base/lock.h"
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
    SAMPLE_TOP_SIZE = 32 << 10, /* the folder's own st_size: about a thousand entries */
};

struct layer_merge {
    const struct run_layer *layer;
    const char *upper;
    struct store seen; /* `bases` is -1 if nothing has been replaced */
    int64_t began;
};

struct sampler {
    struct pool *pool;
    strings *names;
    struct stamps stamps;
    size_t visited;
};

static struct stamp stamp_of(const char *path)
{
    return stamp_at(AT_FDCWD, path, AT_SYMLINK_NOFOLLOW);
}

/* Whether a run would see the host's entry, since the kept layer has nothing at it or over it. */
static bool shows_host(const struct folder_entry *e)
{
    return !stamp_of(e->path).mode && !entry_is_hidden(e) &&
           !sorted_contain(&e->folder->skipped, e->name);
}

/* Makes the host's present version the base of an entry that shows the host's. */
static int take_base(const struct folder_entry *e, bool with_bytes)
{
    AUTO_VERSION struct version host = NO_VERSION, base = NO_VERSION;
    const struct store *store = &e->folder->store;
    bool had = version_load(store->bases, entry_base(e), &base);
    if (version_open(e->host, &host) < 0)
        return 0;
    if (version_same(&host, &base) && same(host.stamp, base.stamp) && (base.fd >= 0 || !with_bytes))
        return 0;
    if (had && !version_same(&host, &base) && store_tell_other_runs(store, e->path, &base) < 0)
        return -1;
    host.is_whole = !with_bytes;
    return had || host.mode ? version_save(store->bases, entry_base(e), &host, false) : 0;
}

static int list_sample(const struct folder_entry *e)
{
    struct sampler *s = e->context;
    bool is_folder = S_ISDIR(e->at->stat.stx_mode);
    if (e->at->leaving || sorted_contain(&e->folder->skipped, e->name))
        return TREE_SKIP;
    if (++s->visited > 2 * (size_t)SAMPLE_COUNT)
        return -1;
    /* A long folder takes too long to list. */
    if ((s->visited > SAMPLE_COUNT && e->at->depth > 1) ||
        e->at->stat.stx_size > (is_folder ? SAMPLE_SIZE / 64 : SAMPLE_SIZE))
        return TREE_SKIP;
    vec_push(s->pool, s->names, pool_strdup(s->pool, e->name));
    stamps_add(&s->stamps, e);
    return is_folder && s->visited > SAMPLE_COUNT ? TREE_SKIP : 0;
}

/* If both sides change a file during a run, its base is gone by the end. So the first small files
 * get theirs at the start; the bound keeps the folder's size from mattering. */
static int sample(struct pool *pool, struct run_layer *layer)
{
    struct folder_entry top = folder_entry(&layer->kept, pool, "");
    struct sampler s = {pool, &layer->sampled};
    if (stamp_of(layer->kept.host).size <= SAMPLE_TOP_SIZE)
        (void)entry_walk(&top, layer->kept.host, list_sample, &s);
    vec_sort(&layer->sampled, compare_strings);
    if (stamps_are_known(&top, s.stamps))
        return 0;
    vec_each (name, &layer->sampled) {
        struct folder_entry e = folder_entry(&layer->kept, pool, *name);
        s.stamps.is_fresh |= shows_host(&e) && take_base(&e, true) < 0;
    }
    return stamps_remember(&top, s.stamps);
}

/* Records the base of an entry that this run is the first to change. If the host has written the
 * entry since the run began, that version is not the base, and counts as the host's change. */
static int record_start_base(const struct folder_entry *e, bool with_bytes)
{
    const struct layer_merge *k = e->context;
    if (sorted_contain(&k->layer->sampled, e->name) || !shows_host(e))
        return 0;
    struct stamp host = stamp_of(e->host);
    return host.changed <= k->began || S_ISDIR(host.mode) ? take_base(e, with_bytes) : 0;
}

static bool was_replaced(const struct folder_entry *e)
{
    const struct layer_merge *k = e->context;
    return k->seen.bases >= 0 && stamp_at(k->seen.bases, entry_base(e), 0).mode;
}

/* Gives the other runs the current version of a kept entry, before it changes. */
static int tell_other_runs(const struct folder_entry *e)
{
    AUTO_VERSION struct version now = NO_VERSION;
    const struct store *store = &e->folder->store;
    if (!store->other_runs.count)
        return 0;
    if (shows_host(e))
        (void)version_load(store->bases, entry_base(e), &now);
    else if (store_open_copy(store, e->path, &now) < 0)
        return -1;
    return store_tell_other_runs(store, e->path, &now);
}

static int note_deleted(const struct folder_entry *e)
{
    if (e->at->leaving || !shows_host(e))
        return 0;
    return record_start_base(e, false) < 0 ? -1 : tell_other_runs(e);
}

/* An entry that another run only touched was replaced, but with the same content. */
static bool changed_since_start(const struct folder_entry *e)
{
    const struct layer_merge *k = e->context;
    AUTO_VERSION struct version seen = NO_VERSION, now = NO_VERSION;
    return was_replaced(e) &&
           (!version_load(k->seen.bases, entry_base(e), &seen) ||
            store_open_copy(&e->folder->store, e->path, &now) < 0 || !version_same(&seen, &now));
}

/* The run removed a folder. What other runs have put there since stays. */
static int clear_kept(const struct folder_entry *e)
{
    if (e->at->leaving)
        (void)unlinkat(e->at->dir, e->at->name, AT_REMOVEDIR);
    if (S_ISDIR(e->at->stat.stx_mode) || changed_since_start(e))
        return 0;
    return tell_other_runs(e) < 0 ? -1 : unlinkat(e->at->dir, e->at->name, 0);
}

static int delete_below(const struct folder_entry *e)
{
    if (S_ISDIR(stamp_of(e->host).mode))
        version_restamp(e->folder->store.bases, entry_base(e), &NO_VERSION);
    if (entry_walk(e, e->folder->host, note_deleted, e->context) < 0)
        return -1;
    AUTO_FD int dir = open_direct(AT_FDCWD, e->path, O_PATH | O_DIRECTORY);
    if (dir < 0)
        return 0;
    fd_give_owner(dir, 0700);
    if (setxattr(fd_path(dir).text, OPAQUE, "y", 1, 0) < 0)
        return -1;
    return entry_walk(e, e->folder->path, clear_kept, e->context);
}

/* The version that the run started from has been replaced, by another run or by the host. The
 * run's file `own` is renewed against the new one, which stands where they clash. */
static int merge_with_replacement(const struct folder_entry *e, const char *own)
{
    const struct layer_merge *k = e->context;
    AUTO_VERSION struct version other = NO_VERSION;
    bool is_hosts = shows_host(e);
    struct copy copy = {own, entry_shown(e), entry_base(e), .shows_through = true};
    if ((is_hosts ? version_open(e->host, &other)
                  : store_open_copy(&e->folder->store, e->path, &other)) < 0 ||
        copy_renew(&k->seen, &copy, &other) < 0)
        return -1;
    return is_hosts ? take_base(e, true) : 0;
}

/* Gives the run's folder `own` a counterpart in the kept layer, for its entries to move into. */
static int keep_folder(const struct folder_entry *e, int own, bool hides)
{
    AUTO_FD int made = store_make_folder(&e->folder->store, e->path);
    if (made < 0 || fd_chmod(made, stamp_at(own, "", AT_EMPTY_PATH).mode & 0777) < 0)
        return -1;
    /* The opaque mark moves, so that a second attempt does not clear what the first has kept. */
    if (hides && (setxattr(fd_path(made).text, OPAQUE, "y", 1, 0) < 0 ||
                  removexattr(fd_path(own).text, OPAQUE) < 0))
        return -1;
    return 0;
}

/* The run's layer is not synced, so a file that replaces another is first written out. */
static int move_entry(const struct folder_entry *e, int parent)
{
    const struct tree_entry *at = e->at;
    bool host_has = stamp_of(e->host).mode, replaces = host_has || stamp_of(e->path).mode;
    AUTO_FD int file =
        S_ISREG(at->stat.stx_mode) && replaces ? open_beneath(at->dir, at->name, O_RDONLY) : -1;
    if (tell_other_runs(e) < 0 || (file >= 0 && fsync(file) < 0))
        return -1;
    /* A whiteout that hides nothing would show in the folder's listing. */
    if (S_ISCHR(at->stat.stx_mode) &&
        (entry_is_hidden(e) ||
         (!host_has && !stamp_at(e->folder->store.bases, entry_base(e), 0).mode)))
        return unlinkat(parent, at->name, 0) < 0 && errno != ENOENT ? -1 : TREE_SKIP;
    return renameat(at->dir, at->name, parent, at->name) < 0 ? -1 : TREE_SKIP;
}

static int keep_entry(const struct folder_entry *e)
{
    const struct layer_merge *k = e->context;
    const struct store *store = &e->folder->store;
    const char *own = path_join(e->pool, k->upper, e->name), *name = e->at->name;
    mode_t mode = e->at->stat.stx_mode;
    /* A scrubbed file has a name in both layers from the start. */
    if (e->at->leaving ||
        (S_ISREG(mode) && stamp_same_file(stamp_from(&e->at->stat), stamp_of(e->path))))
        return 0;
    bool is_behind = was_replaced(e);
    if (is_behind && !S_ISDIR(mode) ? merge_with_replacement(e, own)
                                    : record_start_base(e, !S_ISCHR(mode)))
        return -1;
    AUTO_FD int fd = open_beneath(e->at->dir, name, O_PATH | O_NOFOLLOW);
    if (fd < 0)
        return errno == ENOENT ? TREE_SKIP : -1;
    bool hides = is_opaque(own);
    AUTO_FD int parent = store_make_folder(store, path_parent(e->pool, e->path));
    if (parent < 0 || (hides && delete_below(e) < 0))
        return -1;
    mode_t there = stamp_at(parent, name, AT_SYMLINK_NOFOLLOW).mode;
    bool folder_stays = S_ISDIR(there) && (!hides || unlinkat(parent, name, AT_REMOVEDIR) < 0);
    if (!S_ISDIR(mode) && !folder_stays)
        return move_entry(e, parent);
    if (!S_ISDIR(mode))
        return S_ISCHR(mode) ? 0 : store_set_aside(store, own, entry_shown(e), NULL);

    bool replaces_file = there && !S_ISDIR(there) && !S_ISCHR(there) && !is_behind;
    if (replaces_file && (tell_other_runs(e) < 0 || unlinkat(parent, name, 0) < 0))
        return -1;
    /* A new folder moves as a whole, unless another run may have made one of the same name. */
    if (folder_stays || store->other_runs.count || k->seen.bases >= 0 ||
        (!hides && stamp_of(e->host).mode))
        return keep_folder(e, fd, hides);
    (void)unlinkat(parent, name, 0);
    return move_entry(e, parent);
}

static int find_other_runs(struct pool *pool, struct run_layer *layer, const char *but)
{
    strings runs, *other_runs = &layer->kept.store.other_runs;
    *other_runs = (strings){0};
    if (dir_list(pool, AT_FDCWD, layer->parent, &runs) < 0)
        return -1;
    vec_each (run, &runs)
        if (!same(*run, SPARE) && !same(*run, path_name(but)))
            vec_push(pool, other_runs, pool_printf(pool, "%s/%s/seen", layer->parent, *run));
    return 0;
}

static bool keep_upper(struct run_layer *layer, const char *folder)
{
    AUTO_POOL struct pool pool = {0};
    const struct store *store = &layer->kept.store;
    struct layer_merge k = {
        layer,
        path_join(&pool, folder, "upper"),
        {store->root, store->clashes, path_join(&pool, folder, "seen"), -1, true},
        stamp_of(path_join(&pool, folder, "work")).changed};
    struct error err;
    bool kept =
        !store->lasts ||
        ((access(k.seen.path, F_OK) < 0 || store_open(&k.seen, &err) == 0) &&
         find_other_runs(&pool, layer, folder) == 0 &&
         entry_walk(&(struct folder_entry){&layer->kept, &pool, ""}, k.upper, keep_entry, &k) == 0);
    store_close(&k.seen);
    if (!kept)
        report_warning("cannot keep the changes to the private %s: %m; they wait in %s, and the "
                       "next run tries again",
                       layer->kept.shown, folder);
    return kept;
}

static int make_layer(struct run_layer *layer, int parent)
{
    mode_t mode = (stamp_of(layer->kept.host).mode & 0777) | 0700;
    if (renameat(parent, SPARE, AT_FDCWD, layer->folder) == 0
            ? chmod(layer->upper, mode) < 0
            : mkdir(layer->folder, 0700) < 0 || mkdir(layer->upper, mode) < 0 ||
                  mkdir(layer->work, 0700) < 0)
        return -1;
    return layer->lock = folder_lock(AT_FDCWD, layer->folder, F_WRLCK, true);
}

int layer_begin(struct pool *pool, const char *run, struct run_layer *layer, struct error *err)
{
    AUTO_FOLDER struct folder made = NO_FOLDER;
    struct store *store = &layer->kept.store;
    if (folder_make_path(layer->parent, &made, err) < 0)
        return -1;
    int result = find_other_runs(pool, layer, run);
    const strings others = store->other_runs;
    vec_each (seen, &others) {
        const char *folder = path_parent(pool, *seen);
        AUTO_FD int lock = folder_lock(AT_FDCWD, folder, F_WRLCK, false);
        if (lock >= 0 && keep_upper(layer, folder))
            (void)tree_discard(made.fd, path_name(folder));
    }
    if (result < 0 || (others.count && find_other_runs(pool, layer, run) < 0))
        return fail(err, "cannot list %s: %m", layer->parent);
    if (store->lasts && folder_renew(&layer->kept) < 0)
        report_warning("cannot bring your changes into the private %s: %m", layer->kept.shown);
    store->is_old = false;
    layer->folder = path_join(pool, layer->parent, run);
    layer->upper = path_join(pool, layer->folder, "upper");
    layer->work = path_join(pool, layer->folder, "work");
    if ((store->lasts && sample(pool, layer) < 0) || make_layer(layer, made.fd) < 0)
        return fail(err, "cannot make a layer for %s in %s: %m", layer->kept.host, layer->parent);
    return 0;
}

void layer_tidy(const struct run_layer *layer)
{
    (void)tree_discard(layer->lock, OLD_WORK);
}

/* overlayfs refuses a work folder that a volatile mount has left its mark in. */
static bool keep_as_spare(const struct run_layer *layer)
{
    static const char *const marks[] = {"incompat", "volatile"};
    AUTO_POOL struct pool pool = {0};
    AUTO_FD int upper = open_beneath(layer->lock, "upper", O_PATH | O_DIRECTORY);
    AUTO_FD int work = open_beneath(layer->lock, "work/work", O_PATH | O_DIRECTORY);
    if (upper < 0 || work < 0 || stamp_at(layer->lock, "seen", 0).mode || tree_empty(upper) < 0)
        return false;
    /* overlayfs leaves its folders closed, and a plain rm -r should be able to remove them. */
    for (size_t i = 0; work >= 0 && i < LENGTH(marks); i++) {
        fd_give_owner(work, 0700);
        fd_replace(&work, open_beneath(work, marks[i], O_PATH | O_DIRECTORY));
    }
    fd_give_owner(work, 0700);
    return renameat(layer->lock, "work/work", layer->lock, OLD_WORK) == 0 &&
           rename(layer->folder, path_join(&pool, layer->parent, SPARE)) == 0;
}

void layer_end(struct run_layer *layer)
{
    if (keep_upper(layer, layer->folder) && !(layer->kept.store.lasts && keep_as_spare(layer)))
        (void)tree_discard(AT_FDCWD, layer->folder);
    fd_close(&layer->lock);
}
