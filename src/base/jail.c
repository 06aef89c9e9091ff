/* One Landlock rule for each path. */
#include "base/jail.h"

#include <errno.h>
#include <sys/prctl.h>

#include "base/fd.h"
#include "base/resolve.h"

int jail_enter(const struct reach *list, size_t count, unsigned flags)
{
    struct landlock rules;
    int abi = landlock_abi();
    uint64_t handled = REACH_WRITE | REACH_RUN | LANDLOCK_RESOLVE_UNIX;
    if (flags & JAIL_READS_ALL)
        handled &= ~(uint64_t)REACH_READ;
    if ((flags & JAIL_RENAMES) && abi < LANDLOCK_ABI_REFER)
        handled = 0;
    if (abi < 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 ||
        landlock_begin(&rules, abi, handled) < 0)
        return -1;
    for (size_t i = 0; i < count; i++) {
        const char *path = list[i].path;
        if (!path)
            continue;
        AUTO_FD int fd = list[i].access & LANDLOCK_MAKE_AND_REMOVE
                             ? open_direct(AT_FDCWD, path, O_PATH)
                             : open(path, O_PATH | O_CLOEXEC);
        if (fd < 0 ? is_fault(errno) : landlock_allow(&rules, fd, list[i].access) < 0)
            return -1;
    }
    return landlock_enforce(&rules);
}
