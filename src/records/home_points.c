/* The list is the file `points` in the plan's private folder: paths from the home, each ended by a
 * zero byte. Runs that share the home only append to it. */
#include "records/home_points.h"

#include <unistd.h>

#include "base/fd.h"
#include "base/folders.h"
#include "base/path.h"
#include "base/text.h"
#include "plan/layout.h"

/* The sorted paths, from the home, of its private copies or else of its mount points. */
static strings places_in_home(struct pool *pool, const struct plan *plan, bool of_copies)
{
    strings places = {0};
    vec_each (row, &plan->layout.mounts) {
        const struct mount *in =
            mount_backing(&plan->layout, plan->layout.mounts.items + row->parent);
        bool is_copy = row->kind == MOUNT_PRIVATE || row->kind == MOUNT_COPY;
        bool only_covers = row->optional && (row->kind == MOUNT_HIDE || row->kind == MOUNT_PROTECT);
        if (in->kind == MOUNT_HOME && in->source && same(in->source, plan->home_source) &&
            (of_copies ? is_copy : !is_copy && !only_covers && kind_is_mounted(row->kind)) &&
            !same(row->path, in->path))
            vec_push(pool, &places, path_below(row->path, in->path));
    }
    vec_sort(&places, compare_strings);
    return places;
}

/* Parents that become empty go too. Runs can write the home, so no link is followed. */
static void remove_if_empty(struct pool *pool, const char *home, const char *path)
{
    const char *above = path_parent(pool, path), *name = path_name(path);
    AUTO_FD int dir = open_direct(AT_FDCWD, above, O_PATH | O_DIRECTORY);
    struct stat st;
    if (!same(path, home) && dir >= 0 && fstatat(dir, name, &st, AT_SYMLINK_NOFOLLOW) == 0 &&
        unlinkat(dir, name, S_ISREG(st.st_mode) && !st.st_size ? 0 : AT_REMOVEDIR) == 0)
        remove_if_empty(pool, home, above);
}

void home_points_renew(const struct plan *plan, bool alone)
{
    AUTO_POOL struct pool pool = {0};
    AUTO_FD int fd =
        open_direct(AT_FDCWD, path_join(&pool, plan->private, "points"), O_RDWR | O_APPEND);
    strings wanted = places_in_home(&pool, plan, false), copies = places_in_home(&pool, plan, true);
    strings given = {0};
    buffer list = {0}, added = {0};
    bool has_stale = false;
    AUTO_FD int private = fd < 0 ? folders_make(AT_FDCWD, plan->private, 0700) : -1;
    if (private >= 0)
        fd = open_direct(private, "points", O_RDWR | O_APPEND | O_CREAT);
    if (fd < 0 || fd_read_all(&pool, fd, SIZE_MAX, &list) < 0)
        return;
    given = buffer_pieces(&pool, &list);
    vec_sort(&given, compare_strings);
    for (size_t i = given.count; alone && i-- > 0;) { /* children first */
        if (sorted_contain(&wanted, given.items[i]))
            continue;
        has_stale = true;
        if (!sorted_contain(&copies, given.items[i]))
            remove_if_empty(&pool, plan->home_source,
                            path_join(&pool, plan->home_source, given.items[i]));
    }
    vec_each (place, &wanted)
        if (has_stale || !sorted_contain(&given, *place))
            buffer_add(&pool, &added, *place, strlen(*place) + 1);
    if (!has_stale || ftruncate(fd, 0) == 0)
        (void)fd_write_all(fd, added.items, added.count);
}
