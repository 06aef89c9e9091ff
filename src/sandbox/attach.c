/* The mount calls. C libraries before glibc 2.36 have no wrappers for them. */
#include "sandbox/attach.h"

#include <linux/mount.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/fd.h"

static unsigned attributes_for(unsigned flags)
{
    return MOUNT_ATTR_NOSUID | (flags & BIND_WRITABLE ? 0U : MOUNT_ATTR_RDONLY) |
           (flags & BIND_DEVICES ? 0U : MOUNT_ATTR_NODEV);
}

int mount_clone(int dir, const char *name, unsigned flags)
{
    struct mount_attr attributes = {.attr_set = attributes_for(flags), .propagation = MS_PRIVATE};
    AUTO_FD int tree =
        (int)syscall(SYS_open_tree, dir, name,
                     OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW |
                         (flags & BIND_ALONE ? 0 : AT_RECURSIVE));
    if (tree < 0 || syscall(SYS_mount_setattr, tree, "", AT_EMPTY_PATH | AT_RECURSIVE, &attributes,
                            sizeof(attributes)) < 0)
        return -1;
    return fd_take(&tree);
}

int mount_create(const char *type, const char *const *options, unsigned flags)
{
    AUTO_FD int context = (int)syscall(SYS_fsopen, type, FSOPEN_CLOEXEC);
    if (context < 0)
        return -1;
    for (; *options; options += 2)
        if (syscall(SYS_fsconfig, context, options[1] ? FSCONFIG_SET_STRING : FSCONFIG_SET_FLAG,
                    options[0], options[1], 0) < 0)
            return -1;
    if (syscall(SYS_fsconfig, context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) < 0)
        return -1;
    return (int)syscall(SYS_fsmount, context, FSMOUNT_CLOEXEC, attributes_for(flags));
}

int mount_attach(int tree, int target)
{
    return (int)syscall(SYS_move_mount, tree, "", target, "",
                        MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH);
}
