/* The host's tree can be cloned only from a mount namespace that the sandbox's user namespace owns,
 * so a source is cloned in a temporary copy of the host's. */
#include "watch/cover.h"

#include <errno.h>
#include <linux/nsfs.h>
#include <sched.h>
#include <sys/ioctl.h>

#include "base/child.h"
#include "base/fd.h"
#include "base/path.h"
#include "base/stamp.h"
#include "base/text.h"
#include "sandbox/attach.h"
#include "sandbox/mounts.h"

static int clone_from_host(const char *path)
{
    AUTO_FD int source = unshare(CLONE_NEWNS) < 0 ? -1 : open_direct(AT_FDCWD, path, O_PATH);
    return source < 0 ? -1 : mount_clone(source, "", BIND_WRITABLE);
}

/* The folder is there already if an earlier cover had the same link. */
static int show_folder(struct view *view, const char *path, int tree)
{
    const struct plan *plan = view->plan;
    size_t parent = (size_t)(layout_mount_at(&plan->layout, path) - plan->layout.mounts.items);
    struct mount row = {MOUNT_PRIVATE, path, .is_folder = true, .parent = parent};
    if (stamp_same_file(stamp_at(tree, "", AT_EMPTY_PATH), stamp_at(view->root, path + 1, 0)))
        return 0;
    AUTO_FD int target = mounts_make_point(view, &row) < 0 ? -1 : open_inside(view, path, 0);
    return target < 0 ? -1 : mount_attach(tree, target);
}

/* This runs in a child, so it changes namespaces for good, and leaves its descriptors open. */
static int attach(const void *context)
{
    const struct cover *cover = context;
    const int *parts = cover->view;
    AUTO_POOL struct pool pool = {0};
    struct view view = {&pool, cover->plan, parts[VIEW_ROOT], parts[VIEW_SCRATCH]};
    const char *source =
        cover->kind == COVER_LINK ? path_parent(&pool, cover->source) : cover->source;
    int host = open("/", O_PATH | O_CLOEXEC), target = cover->target, tree = -1;
    if (setns(ioctl(parts[VIEW_NAMESPACE], NS_GET_USERNS), CLONE_NEWUSER) < 0 ||
        (cover->kind >= COVER_COPY && (tree = clone_from_host(source)) < 0) ||
        setns(parts[VIEW_NAMESPACE], CLONE_NEWNS) < 0 ||
        (cover->shown_at && show_folder(&view, cover->shown_at, tree) < 0))
        return -1;
    /* As in mounts.c, a pin goes on a second bind that nobody sees. */
    if (cover->kind == COVER_PIN && scratch_attach(&view, target = mount_clone(target, "", 0)) < 0)
        return -1;
    if (cover->kind == COVER_READ_ONLY)
        tree = mount_clone(target, "", 0);
    else if (cover->kind == COVER_LINK)
        tree = scratch_link(&view, random_word(&pool), cover->link);
    else if (cover->kind != COVER_COPY)
        tree = scratch_blank(&view, target);
    if (cover->unless && stamp_at(host, cover->unless + 1, AT_SYMLINK_NOFOLLOW).mode) {
        errno = EAGAIN;
        return -1;
    }
    return tree < 0 ? -1 : mount_attach(tree, target);
}

int cover_attach(const struct cover *cover)
{
    return child_call(attach, cover) < 0 ? errno : 0;
}
