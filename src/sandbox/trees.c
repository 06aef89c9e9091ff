/* Binds, overlays, new filesystems and entries of the scratch, as detached mounts. */
#include "sandbox/trees.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/text.h"
#include "sandbox/attach.h"

const char *entry_of(const struct view *view, const struct mount *mount)
{
    return pool_printf(view->pool, "%td", mount - view->plan->layout.mounts.items);
}

int scratch_attach(const struct view *view, int tree)
{
    const char *name = random_word(view->pool);
    AUTO_FD int at = tree < 0 || mkdirat(view->scratch, name, 0) < 0
                         ? -1
                         : open_direct(view->scratch, name, O_PATH);
    return at < 0 ? -1 : mount_attach(tree, at);
}

int open_inside(const struct view *view, const char *path, int flags)
{
    return open_direct(view->root, path[1] ? path + 1 : ".", O_PATH | flags);
}

static int open_source(const struct mount *mount)
{
    AUTO_FD int fd = open_direct(AT_FDCWD, mount->source, O_PATH);
    struct stat st;
    if (fd < 0 || !mount->inode)
        return fd_take(&fd);
    if (fstat(fd, &st) < 0)
        return -1;
    errno = ESTALE;
    return st.st_dev == mount->device && st.st_ino == mount->inode ? fd_take(&fd) : -1;
}

static int bind_source(const struct mount *mount, unsigned flags)
{
    AUTO_FD int source = open_source(mount);
    return source < 0 ? -1 : mount_clone(source, "", flags);
}

int new_tmpfs(const struct view *view, const char *mode)
{
    const char *size = pool_printf(view->pool, "%" PRIu64, view->plan->tmp_size);
    const char *options[] = {"mode", mode, view->plan->tmp_size == NO_LIMIT ? NULL : "size", size,
                             NULL};
    return mount_create("tmpfs", options, BIND_WRITABLE);
}

static int scratch_folder(struct view *view, const struct mount *mount, mode_t mode, unsigned flags)
{
    const char *name = entry_of(view, mount);
    if (mkdirat(view->scratch, name, mode) < 0 && errno != EEXIST)
        return -1;
    return mount_clone(view->scratch, name, flags);
}

static int scratch_file(struct view *view, const struct mount *mount)
{
    const char *name = entry_of(view, mount);
    AUTO_FD int fd = openat(view->scratch, name, O_WRONLY | O_CREAT | O_CLOEXEC, 0644);
    if (fd < 0 || fd_write_all(fd, mount->text, strlen(mount->text)) < 0)
        return -1;
    return mount_clone(fd, "", 0);
}

/* Without `volatile`, each exit would sync the whole disk. Some kernels default to index or xino,
 * and then a folder that a run made would hide what a later base has in it. Without extended
 * attributes the mount succeeds, but a folder of the base cannot be removed and made again. */
static int overlay(const struct mount *mount, int upper)
{
    const char *first = mount->lower ? mount->lower : mount->text;
    const char *second = mount->lower ? mount->text : NULL;
    AUTO_FD int lower = open_direct(AT_FDCWD, first, O_PATH | O_DIRECTORY);
    AUTO_FD int work = open_direct(AT_FDCWD, mount->work, O_PATH | O_DIRECTORY);
    struct fd_path paths[] = {fd_path(lower), fd_path(upper), fd_path(work)};
    AUTO_FD int host = second ? open_direct(AT_FDCWD, second, O_PATH | O_DIRECTORY) : -1;
    char lowers[2 * sizeof(struct fd_path)];
    (void)snprintf(lowers, sizeof(lowers), "%s%s%s", paths[0].text, second ? ":" : "",
                   second ? fd_path(host).text : "");
    const char *options[] = {"lowerdir",    lowers,      "upperdir", paths[1].text, "workdir",
                             paths[2].text, "userxattr", NULL,       "volatile",    NULL,
                             "index",       "off",       "xino",     "off",         NULL};
    if (getxattr(paths[1].text, "user.overlay.opaque", NULL, 0) < 0 && errno == ENOTSUP)
        return -1;
    AUTO_FD int tree = mount_create("overlay", options, BIND_WRITABLE);
    struct statvfs st;
    if (tree < 0 || fstatvfs(tree, &st) < 0)
        return -1;
    errno = EROFS; /* which is how overlayfs takes a work folder that it cannot use */
    return st.f_flag & ST_RDONLY ? -1 : fd_take(&tree);
}

static int private_tree(struct view *view, const struct mount *mount)
{
    AUTO_FD int source = open_source(mount);
    if (source < 0)
        return -1;
    int tree = mount->lower ? overlay(mount, source) : mount_clone(source, "", BIND_WRITABLE);
    if (tree >= 0 || !mount->lower || !mount->text)
        return tree;
    vec_push(view->pool, &view->warnings,
             pool_printf(view->pool,
                         "%s is read-only instead of private, because overlayfs refused it: %m; "
                         "name a folder with no mount in it, and put the data root on ext4, XFS "
                         "or Btrfs",
                         mount->path));
    return bind_source(&(struct mount){.source = mount->text}, 0);
}

static int cache_tree(struct view *view, const struct mount *mount)
{
    if (!mount->source)
        return scratch_folder(view, mount, 0700, BIND_WRITABLE);
    AUTO_FD int source = open_source(mount);
    if (source < 0)
        return -1;
    const char *below = mount->text ? mount->text : mount->lower ? "the shared base" : NULL;
    int tree = below ? overlay(mount, source) : -1;
    if (tree < 0 && below)
        vec_push(view->pool, &view->warnings,
                 pool_printf(view->pool,
                             "the cache runs without %s, because overlayfs "
                             "refused %s: %m; put the cache root on ext4, XFS or Btrfs",
                             below, mount->source));
    return tree < 0 ? mount_clone(source, "", BIND_WRITABLE) : tree;
}

static int alias_tree(struct view *view, const struct mount *mount)
{
    AUTO_FD int folder = open_inside(view, mount->text, O_DIRECTORY);
    return folder < 0 ? -1 : mount_clone(folder, "", BIND_WRITABLE);
}

static int fresh_proc(struct view *view)
{
    int tree = mount_create("proc", (const char *[]){NULL}, BIND_WRITABLE);
    if (tree < 0)
        view->failure.step = STEP_PROC;
    return tree;
}

/* The host's /proc is read-only, or the command could set others' oom_score_adj; but nesting must
 * write uid_map. Devices are allowed, since a container engine masks files with /dev/null. */
static int host_proc(struct view *view)
{
    return bind_source(&(struct mount){.source = "/proc"},
                       BIND_DEVICES | (view->plan->nesting == NESTING_NO ? 0 : BIND_WRITABLE));
}

static bool is_folder(int fd)
{
    struct stat st;
    return fstat(fd, &st) == 0 && S_ISDIR(st.st_mode);
}

int scratch_blank(const struct view *view, int target)
{
    return mount_clone(view->scratch, is_folder(target) ? EMPTY : BLANK, 0);
}

/* The link's own mount is read-only, or an inner bubblewrap would try to make it so, and fail. */
int scratch_link(const struct view *view, const char *name, const char *text)
{
    return symlinkat(text, view->scratch, name) < 0 && errno != EEXIST
               ? -1
               : mount_clone(view->scratch, name, 0);
}

int tree_for(struct view *view, const struct mount *mount, int target)
{
    switch (mount->kind) {
    case MOUNT_PROC:
        return view->plan->host_proc ? host_proc(view) : fresh_proc(view);
    case MOUNT_PTS:
        return mount_create("devpts", (const char *[]){"ptmxmode", "0666", "mode", "0620", NULL},
                            BIND_WRITABLE | BIND_DEVICES);
    case MOUNT_HIDE:
        return is_folder(target) ? scratch_folder(view, mount, mount->closed ? 0 : 0755, 0)
                                 : mount_clone(view->scratch, BLANK, 0);
    case MOUNT_DEV:
        return scratch_folder(view, mount, 0755, 0);
    case MOUNT_TEMP:
        if (mount->text)
            return alias_tree(view, mount);
        /* An inner sandbox, such as codex's, may look in mountinfo for other ways into /tmp, and
         * fail on the covered scratch. With nesting, a command can mount more room anyway. */
        return view->plan->nesting == NESTING_YES
                   ? new_tmpfs(view, "1777")
                   : scratch_folder(view, mount, 01777, BIND_WRITABLE);
    case MOUNT_HOME:
        return mount->source ? bind_source(mount, BIND_WRITABLE)
                             : scratch_folder(view, mount, 0700, BIND_WRITABLE);
    case MOUNT_TEXT:
        return mount->source ? bind_source(mount, 0) : scratch_file(view, mount);
    case MOUNT_CACHE:
        return cache_tree(view, mount);
    case MOUNT_PRIVATE: /* a copy that could not be made leaves the original read-only */
        return mount->source ? private_tree(view, mount) : mount_clone(target, "", 0);
    case MOUNT_REDIRECT:
        return mount->source ? scratch_link(view, entry_of(view, mount), mount->text)
                             : mount_clone(target, "", 0);
    case MOUNT_WRITE:
        return bind_source(mount, BIND_WRITABLE);
    case MOUNT_DEVICE: /* read-only stops chmod, not writing to the device */
        return bind_source(mount, BIND_DEVICES);
    default: /* a bind from the host's tree is preferred: its cost does not grow with our mounts */
        return mount->source ? bind_source(mount, 0) : mount_clone(target, "", 0);
    }
}
