/* The new tree is built over the old root, which stays the root until the end, so a source is
 * always opened in the host's tree and a target in the new one. Paths in the plan have no links,
 * none is followed here, and each mount goes from one descriptor to another.
 *
 * One tmpfs, the scratch, stands behind every hidden, private and generated path: row N of the plan
 * owns the entry named N. It stays attached underneath /proc, out of the command's reach. */
#include "sandbox/mounts.h"

#include <errno.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/path.h"
#include "base/tree.h"
#include "plan/layout.h"
#include "sandbox/attach.h"
#include "sandbox/mirror.h"
#include "sandbox/mountpoint.h"

enum {
    ATTEMPTS = 8
};

static mode_t type_inside(const struct view *view, const char *path)
{
    AUTO_FD int fd = open_inside(view, path, 0);
    struct stat st;
    return fd < 0 || fstat(fd, &st) < 0 ? 0 : st.st_mode & S_IFMT;
}

/* Makes the row's path in the mount `in`, if that is one of ours. A read-only one is reached
 * through the scratch. */
static int make_mountpoint(struct view *view, const struct mount *mount, const struct mount *in)
{
    const char *below = path_below(mount->path, in->path);
    bool ours = in->kind == MOUNT_HIDE || in->kind == MOUNT_DEV || in->kind == MOUNT_MIRROR;
    bool covers = mount->kind == MOUNT_HIDE || mount->kind == MOUNT_PROTECT;
    if (in->kind == MOUNT_MIRROR && mirror_shows(mount->path))
        return 0;
    if (!*below || (covers && mount->optional) ||
        (!ours && in->kind != MOUNT_HOME && in->kind != MOUNT_TEMP && in->kind != MOUNT_CACHE &&
         in->kind != MOUNT_PRIVATE))
        return 0;
    /* Nearly always, an earlier run has left the mount point there. */
    if (!ours && mount->kind != MOUNT_LINK &&
        type_inside(view, mount->path) == (mount->is_folder ? S_IFDIR : S_IFREG))
        return 0;
    struct mountpoint place = {mount->kind == MOUNT_LINK ? S_IFLNK
                               : mount->is_folder        ? S_IFDIR
                                                         : S_IFREG,
                               mount->text, ours ? 0755 : 0700};
    AUTO_POOL struct pool pool = {0};
    AUTO_FD int dir = ours ? -1 : open_inside(view, in->path, O_DIRECTORY);
    /* A protect may cover the place by now, but a bind without submounts is still writable. */
    if (dir >= 0 && in != parent_of(view, mount))
        fd_replace(&dir, mount_clone(dir, "", BIND_WRITABLE | BIND_ALONE));
    if (ours ? mountpoint_make(&pool, view->scratch,
                               pool_printf(&pool, "%s/%s", entry_of(view, in), below), &place)
             : dir < 0 || mountpoint_make(&pool, dir, below, &place))
        return -1;
    if (place.displaced)
        vec_push(view->pool, &view->warnings,
                 pool_printf(view->pool,
                             "something else stood in the way of %s, and is now named %s",
                             mount->path, place.displaced));
    return 0;
}

int mounts_make_point(struct view *view, const struct mount *mount)
{
    return make_mountpoint(view, mount, mount_backing(&view->plan->layout, parent_of(view, mount)));
}

/* The kernel refuses to rename or remove what is a mount point anywhere in the namespace. So the
 * pins go on a second bind that nobody sees, and moving files across them gives no EXDEV. */
int mounts_add_pins(struct view *view, const struct mount *mount, int tree)
{
    AUTO_FD int alias = mount_clone(tree, "", 0);
    if (scratch_attach(view, alias) < 0)
        return -1;
    for (size_t i = mount->pins.count; i-- > 0;) { /* children first, or they would be covered */
        const struct pin *pin = &mount->pins.items[i];
        AUTO_FD int target = open_direct(alias, pin->path, O_PATH | O_NOFOLLOW);
        if (target < 0 && pin->optional && (errno == ENOENT || errno == ENOTDIR || errno == ELOOP))
            continue;
        AUTO_FD int cap = target < 0 ? -1 : scratch_blank(view, target);
        if (cap >= 0 && mount_attach(cap, target) == 0)
            continue;
        if (errno != ENOENT || !pin->may_vanish)
            return -1;
        vec_push(view->pool, &view->vanished, path_join(view->pool, mount->path, pin->path));
    }
    return 0;
}

static int copy_into(int tree, const char *folder)
{
    AUTO_FD int from = folder ? open_direct(AT_FDCWD, folder, O_PATH | O_DIRECTORY) : -1;
    return folder && (from < 0 || tree_copy(from, ".", tree, NULL) < 0) ? -1 : 0;
}

static int mount_on(struct view *view, const struct mount *mount, int target)
{
    if (mount->kind == MOUNT_MIRROR)
        return mirror_mount(mount, view->scratch, entry_of(view, mount), target);
    AUTO_FD int tree = tree_for(view, mount, target);
    return tree < 0 || mount_attach(tree, target) < 0 ? -1 : fd_take(&tree);
}

static int attach_row(struct view *view, const struct mount *mount)
{
    AUTO_FD int target = open_inside(view, mount->path, 0);
    AUTO_FD int tree = target < 0 ? -1 : mount_on(view, mount, target);
    if (tree < 0 && mount->optional && (errno == ENOENT || errno == ENOTDIR || errno == ELOOP))
        return 0;
    if (tree < 0)
        return -1;
    if (mount->kind == MOUNT_HOME &&
        (copy_into(tree, mount->lower) < 0 || copy_into(tree, view->plan->skeleton) < 0))
        return -1;
    return mount->pins.count ? mounts_add_pins(view, mount, tree) : 0;
}

static int make_folder(struct view *view, const struct mount *mount)
{
    AUTO_FD int fd = open_inside(view, mount->path, O_DIRECTORY);
    struct stat st;
    if (fd < 0 || parent_of(view, mount)->kind == MOUNT_HIDE)
        return make_mountpoint(view, mount, parent_of(view, mount));
    return fstat(fd, &st) < 0 ? -1 : (st.st_mode & 0777) == 0700 ? 0 : fd_chmod(fd, 0700);
}

/* A protect with no source freezes a part of the private home, and an overlay's layers must not
 * change, so the places of the rows in them come first. */
static int make_mountpoints_within(struct view *view, const struct mount *mount)
{
    const struct mount *end = view->plan->layout.mounts.items + view->plan->layout.mounts.count;
    const struct mount *in = mount->kind == MOUNT_MIRROR ? mount : parent_of(view, mount);
    if (mount->kind != MOUNT_MIRROR && (mount->kind != MOUNT_PROTECT || mount->source))
        return 0;
    for (const struct mount *row = mount + 1; row < end && path_below(row->path, mount->path);
         row++)
        if (parent_of(view, row) == mount && make_mountpoint(view, row, in) < 0)
            return -1;
    return 0;
}

/* A copy is in place already, unless its folder fell back to showing the host's, read-only. */
static int place_copy(struct view *view, const struct mount *mount)
{
    AUTO_FD int target = mount->source ? open_inside(view, mount->path, 0) : -1;
    struct statvfs st;
    if (!mount->source || (target < 0 && errno == ENOENT) /* The command has deleted it. */ ||
        (target >= 0 && fstatvfs(target, &st) == 0 && !(st.f_flag & ST_RDONLY)))
        return 0;
    return attach_row(view, mount);
}

/* Whether the command has its own file or folder there. An empty file is an old mount point. */
static bool is_taken(struct view *view, const struct mount *mount)
{
    AUTO_FD int fd = open_inside(view, mount->path, O_NOFOLLOW);
    struct stat st;
    return fd >= 0 && fstat(fd, &st) == 0 &&
           (S_ISDIR(st.st_mode) || (S_ISREG(st.st_mode) && st.st_size));
}

/* Git on the host may have just removed the file that was opened, or renamed a new one over it. */
static int attach_guarded(struct view *view, const struct mount *mount)
{
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        if (attach_row(view, mount) == 0)
            return 0;
        if (errno != ENOENT)
            return -1;
        AUTO_FD int there = open_inside(view, mount->path, O_NOFOLLOW);
        if (there < 0 && errno == ENOENT && mount->may_vanish) {
            vec_push(view->pool, &view->vanished, mount->path);
            return 0;
        }
    }
    return -1;
}

static int apply_row(struct view *view, const struct mount *mount)
{
    if (mount->kind == MOUNT_COPY)
        return place_copy(view, mount);
    if (mount->kind == MOUNT_FOLDER)
        return make_folder(view, mount);
    if (mount->kind == MOUNT_LINK && mount->optional && is_taken(view, mount))
        return 0;
    if (make_mountpoint(view, mount, parent_of(view, mount)) < 0 ||
        make_mountpoints_within(view, mount) < 0)
        return -1;
    if (mount->kind == MOUNT_LINK)
        return 0;
    return mount->guarded ? attach_guarded(view, mount) : attach_row(view, mount);
}

/* A tmpfs must be attached before it can be bound, so it waits on the host's /proc/sys. */
static int make_scratch(struct view *view)
{
    int scratch = view->scratch = new_tmpfs(view, "0700");
    AUTO_FD int stage = scratch < 0 ? -1 : open("/proc/sys", O_PATH | O_CLOEXEC);
    if (stage < 0 || mount_attach(scratch, stage) < 0)
        return -1;
    return mknodat(scratch, BLANK, S_IFREG, 0) < 0 ? -1 : mkdirat(scratch, EMPTY, 0);
}

/* Renames scratch entries to their rows' new numbers, last first, since numbers only grow. */
static int renumber_entries(struct view *view)
{
    const struct mount *rows = view->plan->layout.mounts.items;
    for (size_t i = view->plan->layout.mounts.count; i-- > 0;)
        if (rows[i].early && rows[i].early != i + 1 && rows[i].is_folder &&
            (rows[i].kind == MOUNT_HIDE || rows[i].kind == MOUNT_DEV) &&
            renameat(view->scratch, entry_of(view, rows + rows[i].early - 1), view->scratch,
                     entry_of(view, rows + i)) < 0)
            return -1;
    return 0;
}

static int make_root(struct view *view, const struct mount *mount)
{
    AUTO_FD int host = open("/", O_PATH | O_CLOEXEC);
    if (host < 0 || (view->root = mount_on(view, mount, host)) < 0)
        return -1;
    if (!mount->source &&
        mkdirat(view->scratch, pool_printf(view->pool, "%s/proc", entry_of(view, mount)), 0755) < 0)
        return -1;
    AUTO_FD int proc = open_inside(view, "/proc", O_DIRECTORY);
    if (proc < 0 || mount_attach(view->scratch, proc) < 0)
        return -1;
    return mount->pins.count ? mounts_add_pins(view, mount, view->root) : 0;
}

static int fail_row(struct view *view, const struct mount *mount, struct error *err)
{
    const char *hint =
        errno == ELOOP || errno == ESTALE ? "; it changed during the start, so try again"
        : errno == EACCES ? "; inside, even root can enter only what its permissions allow"
                          : "";
    view->failure.row = (size_t)(mount - view->plan->layout.mounts.items);
    return fail(err, "cannot set up %s: %m%s", mount->path, hint);
}

/* An alias and the rows in it come last, when what it stands for is complete. */
static bool lies_in_alias(struct view *view, const struct mount *mount)
{
    while (mount->parent && !(mount->kind == MOUNT_TEMP && mount->text))
        mount = parent_of(view, mount);
    return mount->kind == MOUNT_TEMP && mount->text;
}

int mounts_add(struct view *view, struct error *err)
{
    const struct mount *root = layout_mount_at(&view->plan->layout, "/");
    view->failure.step = STEP_FIRST_PRIVILEGE;
    if (root->early ? renumber_entries(view) < 0 : make_scratch(view) < 0)
        return fail(err, "cannot mount a tmpfs: %m");
    if (!root->early && make_root(view, root) < 0)
        return fail_row(view, root, err);
    view->failure.step = STEP_OTHER;
    for (int aliases = 0; aliases < 2; aliases++)
        vec_each (mount, &view->plan->layout.mounts)
            if (mount > root && !mount->early && !mount->deferred &&
                lies_in_alias(view, mount) == aliases && apply_row(view, mount) < 0)
                return fail_row(view, mount, err);
    return 0;
}

int mounts_enter(const struct view *view, struct error *err)
{
    /* The old root ends up on top of the new, from where it can be detached. */
    if (fchdir(view->root) < 0 || syscall(SYS_pivot_root, ".", ".") < 0 ||
        umount2(".", MNT_DETACH) < 0)
        return fail(err, "cannot change to the new root: %m");
    return 0;
}
