/* Two overlays must never share an upper or a work folder, nor an overlay and a plain bind. So runs
 * at the same time each take a layer, and a run that ends folds the free layers into one. */
#include "cache/store.h"

#include <errno.h>
#include <stdio.h>
#include <sys/param.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/lock.h"
#include "base/path.h"
#include "base/report.h"
#include "base/text.h"
#include "base/tree.h"
#include "copies/folder.h"

#define FOLDED "folded" /* in a work folder: the layer that is being folded */

enum {
    LAYER_LIMIT = 4096,
    FOLDING_BYTE = 1 + LAYER_LIMIT,
};

int layer_number(const char *name)
{
    uint64_t number;
    const char *digits = after_prefix(name, "layer-");
    return digits && parse_count(digits, &number) && number < LAYER_LIMIT ? (int)number : 0;
}

static int open_layer(struct pool *pool, struct cache_lease *lease, int layer, bool with_work,
                      struct error *err)
{
    const char *name = layer ? pool_printf(pool, "layer-%d", layer) : CACHE_FILES;
    folder_close(&lease->files);
    folder_close(&lease->work);
    if (folder_enter(pool, &lease->entry, name, true, &lease->files, err) < 0)
        return -1;
    if (with_work && folder_enter(pool, &lease->entry, pool_printf(pool, "work-%d", layer), true,
                                  &lease->work, err) < 0)
        return -1;
    return with_work && tree_empty(lease->work.fd) < 0
               ? fail(err, "cannot empty %s: %m", lease->work.path)
               : 0;
}

static int remove_whiteout(const struct tree_entry *entry, void *context)
{
    if (S_ISCHR(entry->stat.stx_mode))
        (void)unlinkat(entry->dir, entry->name, 0);
    return 0;
}

int layer_take(struct pool *pool, struct cache_lease *lease, bool overlaid, struct error *err)
{
    /* In a plain bind, an earlier overlay's deletions would show as devices. */
    if (!overlaid && faccessat(lease->entry.fd, "work-0", F_OK, 0) == 0 &&
        byte_lock(lease->record, F_WRLCK, 1, false) == 0 &&
        tree_walk(lease->entry.fd, CACHE_FILES, &(struct tree_walk){remove_whiteout, NULL, true}) ==
            0)
        (void)tree_discard(lease->entry.fd, "work-0");
    int layer = 0;
    while (byte_lock(lease->record, overlaid ? F_WRLCK : F_RDLCK, 1 + layer, false) < 0)
        if (errno != EAGAIN || ++layer == LAYER_LIMIT)
            return fail(err, "cannot lock a layer of %s: %m", lease->entry.path);
    if (layer)
        report_step("another run has the repo's own cache, so this one gets layer %d", layer);
    lease->folds = overlaid || layer;
    return open_layer(pool, lease, layer, overlaid, err);
}

/* Of two files the larger stays, since a killed tool may have cut the other short. */
static int fold_entry(const struct tree_entry *entry, void *into)
{
    AUTO_POOL struct pool pool = {0};
    if (!entry->depth || entry->leaving)
        return 0;
    const char *above = entry->depth > 1 ? path_parent(&pool, entry->path) : ".";
    AUTO_FD int dir = open_beneath(*(int *)into, above, O_PATH | O_DIRECTORY);
    struct stat there;
    /* An opaque folder hides the base's files, so a package folded into it would be incomplete. */
    if (dir < 0 || getxattr(fd_path(dir).text, OPAQUE, NULL, 0) > 0)
        return TREE_SKIP;
    bool is_folder = S_ISDIR(entry->stat.stx_mode);
    if (fstatat(dir, entry->name, &there, AT_SYMLINK_NOFOLLOW) == 0 &&
        (is_folder || !S_ISREG(there.st_mode) || entry->stat.stx_size <= (uint64_t)there.st_size))
        return 0;
    fd_give_owner(dir, S_IWUSR);
    (void)entry_move(entry->dir, entry->name, dir, entry->name);
    return TREE_SKIP;
}

/* A layer is renamed before it is folded, so that a kill leaves no half layer for a run. */
static void fold(struct pool *pool, struct cache_lease *lease)
{
    strings names = {0};
    struct error ignored;
    int into = -1, highest = 0;
    (void)dir_list(pool, lease->entry.fd, ".", &names);
    vec_each (name, &names)
        highest = MAX(highest, layer_number(*name));
    for (int layer = 0; highest && layer <= highest; layer++) {
        if (byte_lock(lease->record, F_WRLCK, 1 + layer, false) < 0)
            continue;
        if (into < 0 && open_layer(pool, lease, into = layer, true, &ignored) < 0)
            return;
        if (layer == into || entry_move(lease->entry.fd, pool_printf(pool, "layer-%d", layer),
                                        lease->work.fd, FOLDED) < 0)
            continue;
        (void)tree_walk(lease->work.fd, FOLDED,
                        &(struct tree_walk){fold_entry, &lease->files.fd, true});
        (void)tree_empty(lease->work.fd);
        (void)tree_discard(lease->entry.fd, pool_printf(pool, "work-%d", layer));
        (void)byte_lock(lease->record, F_UNLCK, 1 + layer, false);
    }
}

/* Runs that end together take turns, so that the last finds every other layer free. */
void layer_give_back(struct cache_lease *lease)
{
    AUTO_POOL struct pool pool = {0};
    /* overlayfs leaves a folder of mode 0, which would trip the caller's du and rm -r, and in it a
     * mark that would stop the next mount. */
    if (lease->work.fd >= 0)
        (void)tree_empty(lease->work.fd);
    if (lease->folds && byte_lock(lease->record, F_WRLCK, FOLDING_BYTE, true) == 0)
        fold(&pool, lease);
    lease->folds = false;
}
