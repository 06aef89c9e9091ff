/* Mounts granted paths in a running sandbox. The host's tree can be cloned only from a mount
 * namespace that the sandbox's user namespace owns, so the sources are cloned in a temporary copy
 * of the host's. A tree with parts to cover gets its covers in the scratch, out of the command's
 * reach, and is then moved into place whole. */
#include "steer/grant.h"

#include <linux/nsfs.h>
#include <sched.h>
#include <sys/ioctl.h>

#include "base/fd.h"
#include "base/path.h"
#include "plan/layout.h"
#include "sandbox/attach.h"
#include "sandbox/mounts.h"

static int cover_parts(struct view *view, const struct mount *row, int tree)
{
    const struct mount *last = vec_last(&view->plan->layout.mounts);
    if ((row->pins.count || (row < last && kind_covers(row[1].kind))) &&
        scratch_attach(view, tree) < 0)
        return -1;
    if (row->pins.count && mounts_add_pins(view, row, tree) < 0)
        return -1;
    for (const struct mount *part = row + 1; part <= last && kind_covers(part->kind); part++) {
        AUTO_FD int target = open_direct(tree, path_below(part->path, row->path), O_PATH);
        AUTO_FD int cover = target < 0 ? -1 : tree_for(view, part, target);
        if (cover < 0 || mount_attach(cover, target) < 0)
            return -1;
    }
    return 0;
}

static int apply(struct view *view, const struct mount *row, int tree)
{
    if (kind_covers(row->kind))
        return 0;
    if (mounts_make_point(view, row) < 0)
        return -1;
    if (row->kind == MOUNT_LINK)
        return 0;
    AUTO_FD int target = open_inside(view, row->path, 0);
    if (target < 0 || cover_parts(view, row, tree) < 0)
        return -1;
    return mount_attach(tree, target);
}

int show_rows(const void *new_rows)
{
    const struct new_rows *added = new_rows;
    const struct plan *plan = added->plan;
    const int *parts = added->view;
    AUTO_POOL struct pool pool = {0};
    struct view view = {&pool, plan, parts[VIEW_ROOT], parts[VIEW_SCRATCH]};
    const struct mount *rows = plan->layout.mounts.items + added->first;
    size_t count = plan->layout.mounts.count - added->first;
    int *trees = pool_alloc(&pool, count * sizeof(int));
    umask(0);
    if (setns(ioctl(parts[VIEW_NAMESPACE], NS_GET_USERNS), CLONE_NEWUSER) < 0 ||
        unshare(CLONE_NEWNS) < 0)
        return -1;
    for (size_t i = 0; i < count; i++)
        if (rows[i].source && (trees[i] = tree_for(&view, &rows[i], -1)) < 0)
            return -1;
    if (setns(parts[VIEW_NAMESPACE], CLONE_NEWNS) < 0)
        return -1;
    for (size_t i = 0; i < count; i++)
        if (apply(&view, &rows[i], trees[i]) < 0)
            return -1;
    return 0;
}
