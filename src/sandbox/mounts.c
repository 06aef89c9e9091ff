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
#include "base/text.h"
#include "base/tree.h"
#include "sandbox/attach.h"
#include "sandbox/mirror.h"
#include "sandbox/mountpoint.h"
#include "sandbox/trees.h"

enum {
    ATTEMPTS = 8
};

/* Makes the row's path in the mount `in`, if that is one of ours. A read-only one is reached
 * through the scratch. */
static int make_mountpoint(const struct builder *b, const struct mount *mount,
                           const struct mount *in)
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
    struct mountpoint place = {mount->kind == MOUNT_LINK ? S_IFLNK
                               : mount->is_folder        ? S_IFDIR
                                                         : S_IFREG,
                               mount->text, ours ? 0755 : 0700};
    AUTO_POOL struct pool pool = {0};
    AUTO_FD int dir = ours ? -1 : open_inside(b, in->path, O_DIRECTORY);
    /* A protect may lie over the place by now, and the mount alone is still writable there. */
    if (dir >= 0 && in != parent_of(b, mount))
        fd_replace(&dir, mount_clone(dir, "", BIND_WRITABLE | BIND_ALONE));
    struct entry_name entry = entry_of(b, in);
    if (ours ? mountpoint_make(&pool, b->view->scratch,
                               pool_printf(&pool, "%s/%s", entry.text, below), &place)
             : dir < 0 || mountpoint_make(&pool, dir, below, &place))
        return -1;
    if (place.displaced)
        vec_push(b->pool, &b->view->warnings,
                 pool_printf(b->pool, "something else stood in the way of %s, and is now named %s",
                             mount->path, place.displaced));
    return 0;
}

int mounts_make_point(struct pool *pool, const struct plan *plan, struct view *view,
                      const struct mount *mount)
{
    const struct builder b = {pool, plan, view};
    const struct mount *in = parent_of(&b, mount);
    if (in->kind == MOUNT_PROTECT && !in->source)
        in = parent_of(&b, in);
    return make_mountpoint(&b, mount, in);
}

int mounts_make_tree(struct pool *pool, const struct plan *plan, struct view *view,
                     const struct mount *mount, int target)
{
    return tree_for(&(struct builder){pool, plan, view}, mount, target);
}

/* The kernel refuses to rename or remove what is a mount point anywhere in the namespace. So the
 * pins go on a second bind that nobody sees, and moving files across them gives no EXDEV. */
static int add_pins(const struct builder *b, const struct mount *mount, int tree)
{
    int scratch = b->view->scratch;
    const char *name = pool_printf(b->pool, "pins-%s", entry_of(b, mount).text);
    if (mkdirat(scratch, name, 0) < 0)
        return -1;
    AUTO_FD int alias = mount_clone(tree, "", 0), at = open_direct(scratch, name, O_PATH);
    if (alias < 0 || at < 0 || mount_attach(alias, at) < 0)
        return -1;
    for (size_t i = mount->pins.count; i-- > 0;) { /* children first, or they would be covered */
        const struct pin *pin = &mount->pins.items[i];
        AUTO_FD int target = open_direct(alias, pin->path, O_PATH | O_NOFOLLOW);
        if (target < 0 && pin->optional && (errno == ENOENT || errno == ENOTDIR || errno == ELOOP))
            continue;
        AUTO_FD int cap = target < 0 ? -1 : scratch_blank(scratch, target);
        if (cap >= 0 && mount_attach(cap, target) == 0)
            continue;
        if (errno != ENOENT || !pin->may_vanish)
            return -1;
        vec_push(b->pool, &b->view->vanished, path_join(b->pool, mount->path, pin->path));
    }
    return 0;
}

int mounts_add_pins(struct pool *pool, const struct plan *plan, struct view *view,
                    const struct mount *mount, int tree)
{
    return add_pins(&(struct builder){pool, plan, view}, mount, tree);
}

static int copy_into(int tree, const char *folder)
{
    AUTO_FD int from = folder ? open_direct(AT_FDCWD, folder, O_PATH | O_DIRECTORY) : -1;
    return folder && (from < 0 || tree_copy(from, ".", tree, NULL) < 0) ? -1 : 0;
}

static int mount_on(const struct builder *b, const struct mount *mount, int target)
{
    if (mount->kind == MOUNT_MIRROR)
        return mirror_mount(mount, b->view->scratch, entry_of(b, mount).text, target);
    AUTO_FD int tree = tree_for(b, mount, target);
    return tree < 0 || mount_attach(tree, target) < 0 ? -1 : fd_take(&tree);
}

static int attach_row(const struct builder *b, const struct mount *mount)
{
    AUTO_FD int target = open_inside(b, mount->path, 0);
    AUTO_FD int tree = target < 0 ? -1 : mount_on(b, mount, target);
    if (tree < 0 && mount->optional && (errno == ENOENT || errno == ENOTDIR || errno == ELOOP))
        return 0;
    if (tree < 0)
        return -1;
    if (mount->kind == MOUNT_HOME &&
        (copy_into(tree, mount->lower) < 0 || copy_into(tree, b->plan->skeleton) < 0))
        return -1;
    return mount->pins.count ? add_pins(b, mount, tree) : 0;
}

static int make_folder(const struct builder *b, const struct mount *mount)
{
    AUTO_FD int fd = open_inside(b, mount->path, O_DIRECTORY);
    struct stat st;
    if (fd < 0 || parent_of(b, mount)->kind == MOUNT_HIDE)
        return make_mountpoint(b, mount, parent_of(b, mount));
    return fstat(fd, &st) < 0 ? -1 : (st.st_mode & 0777) == 0700 ? 0 : fd_chmod(fd, 0700);
}

/* A protect with no source freezes a part of the private home, and an overlay's layers must not
 * change, so the places of the rows in them come first. */
static int make_mountpoints_within(const struct builder *b, const struct mount *mount)
{
    const struct mount *end = b->plan->layout.mounts.items + b->plan->layout.mounts.count;
    const struct mount *in = mount->kind == MOUNT_MIRROR ? mount : parent_of(b, mount);
    if (mount->kind != MOUNT_MIRROR && (mount->kind != MOUNT_PROTECT || mount->source))
        return 0;
    for (const struct mount *row = mount + 1; row < end && path_below(row->path, mount->path);
         row++)
        if (parent_of(b, row) == mount && make_mountpoint(b, row, in) < 0)
            return -1;
    return 0;
}

/* A copy is in place already, unless its folder fell back to showing the host's, read-only. */
static int place_copy(const struct builder *b, const struct mount *mount)
{
    AUTO_FD int target = mount->source ? open_inside(b, mount->path, 0) : -1;
    struct statvfs st;
    if (!mount->source || (target < 0 && errno == ENOENT) /* The command has deleted it. */ ||
        (target >= 0 && fstatvfs(target, &st) == 0 && !(st.f_flag & ST_RDONLY)))
        return 0;
    return attach_row(b, mount);
}

/* Whether the command has its own file or folder there. An empty file is an old mount point. */
static bool is_taken(const struct builder *b, const struct mount *mount)
{
    AUTO_FD int fd = open_inside(b, mount->path, O_NOFOLLOW);
    struct stat st;
    return fd >= 0 && fstat(fd, &st) == 0 &&
           (S_ISDIR(st.st_mode) || (S_ISREG(st.st_mode) && st.st_size));
}

/* Git on the host may have just removed the file that was opened, or renamed a new one over it. */
static int attach_guarded(const struct builder *b, const struct mount *mount)
{
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        if (attach_row(b, mount) == 0)
            return 0;
        if (errno != ENOENT)
            return -1;
        AUTO_FD int there = open_inside(b, mount->path, O_NOFOLLOW);
        if (there < 0 && errno == ENOENT && mount->may_vanish) {
            vec_push(b->pool, &b->view->vanished, mount->path);
            return 0;
        }
    }
    return -1;
}

static int apply_row(const struct builder *b, const struct mount *mount)
{
    if (mount->kind == MOUNT_COPY)
        return place_copy(b, mount);
    if (mount->kind == MOUNT_FOLDER)
        return make_folder(b, mount);
    if (mount->kind == MOUNT_LINK && mount->optional && is_taken(b, mount))
        return 0;
    if (make_mountpoint(b, mount, parent_of(b, mount)) < 0 || make_mountpoints_within(b, mount) < 0)
        return -1;
    if (mount->kind == MOUNT_LINK)
        return 0;
    return mount->guarded ? attach_guarded(b, mount) : attach_row(b, mount);
}

/* A tmpfs must be attached before it can be bound, so it waits on the host's /proc/sys. */
static int make_scratch(const struct builder *b)
{
    int scratch = b->view->scratch = new_tmpfs(b, "0700");
    AUTO_FD int stage = scratch < 0 ? -1 : open("/proc/sys", O_PATH | O_CLOEXEC);
    if (stage < 0 || mount_attach(scratch, stage) < 0)
        return -1;
    return mknodat(scratch, BLANK, S_IFREG, 0) < 0 ? -1 : mkdirat(scratch, EMPTY, 0);
}

/* A row's number only grows, so from the last one down, each new name is free. */
static int renumber_entries(const struct builder *b)
{
    const struct mount *rows = b->plan->layout.mounts.items;
    for (size_t i = b->plan->layout.mounts.count; i-- > 0;)
        if (rows[i].early && (rows[i].kind == MOUNT_HIDE || rows[i].kind == MOUNT_DEV) &&
            rows[i].is_folder &&
            renameat(b->view->scratch, entry_of(b, rows + rows[i].early - 1).text, b->view->scratch,
                     entry_of(b, rows + i).text) < 0)
            return -1;
    return 0;
}

static int make_root(const struct builder *b, const struct mount *mount)
{
    AUTO_FD int host = open("/", O_PATH | O_CLOEXEC);
    struct view *view = b->view;
    if (host < 0 || (view->root = mount_on(b, mount, host)) < 0)
        return -1;
    if (!mount->source &&
        mkdirat(view->scratch, pool_printf(b->pool, "%s/proc", entry_of(b, mount).text), 0755) < 0)
        return -1;
    AUTO_FD int proc = open_inside(b, "/proc", O_DIRECTORY);
    if (proc < 0 || mount_attach(view->scratch, proc) < 0)
        return -1;
    return mount->pins.count ? add_pins(b, mount, view->root) : 0;
}

static int fail_row(const struct builder *b, const struct mount *mount)
{
    const char *hint =
        errno == ELOOP || errno == ESTALE ? "; it changed during the start, so try again"
        : errno == EACCES ? "; inside, even root can enter only what its permissions allow"
                          : "";
    b->view->failure.row = (size_t)(mount - b->plan->layout.mounts.items);
    return fail(b->err, "cannot set up %s: %m%s", mount->path, hint);
}

int mounts_add(struct pool *pool, const struct plan *plan, struct view *view, struct error *err)
{
    struct builder b = {pool, plan, view, err};
    const struct mount *root = layout_mount_at(&plan->layout, "/");
    view->failure.step = STEP_FIRST_PRIVILEGE;
    if (root->early ? renumber_entries(&b) < 0 : make_scratch(&b) < 0)
        return fail(err, "cannot mount a tmpfs: %m");
    if (!root->early && make_root(&b, root) < 0)
        return fail_row(&b, root);
    view->failure.step = STEP_OTHER;
    for (int aliases = 0; aliases < 2; aliases++)
        vec_each (mount, &plan->layout.mounts)
            if (mount > root && !mount->early && lies_in_alias(&b, mount) == aliases &&
                apply_row(&b, mount) < 0)
                return fail_row(&b, mount);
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
