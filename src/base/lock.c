/* Runs of an earlier release may be alive, so no file may change its kind of lock or its bytes. */
#include "base/lock.h"

#include <errno.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/folders.h"
#include "base/path.h"
#include "base/stamp.h"

enum {
    ATTEMPTS = 100 /* another run's clean-up can undo each attempt */
};

static int set_lock(int fd, int command, short type, off_t byte)
{
    struct flock lock = {.l_type = type, .l_start = byte, .l_len = 1};
    return (int)TEMP_FAILURE_RETRY(fcntl(fd, command, &lock));
}

int byte_lock(int fd, short type, off_t byte, bool wait)
{
    return set_lock(fd, wait ? F_OFD_SETLKW : F_OFD_SETLK, type, byte);
}

int byte_lock_by_process(int fd, short type, off_t byte, bool wait)
{
    return set_lock(fd, wait ? F_SETLKW : F_SETLK, type, byte);
}

pid_t byte_lock_holder(int fd, off_t byte)
{
    struct flock lock = {.l_type = F_WRLCK, .l_start = byte, .l_len = 1};
    if (fd < 0 || (fcntl(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type == F_UNLCK))
        return 0;
    return lock.l_pid > 0 ? lock.l_pid : -1;
}

int file_lock(int dir, const char *path, int flags, short type, bool wait)
{
    AUTO_FD int fd = open_direct(dir, path, flags | O_NONBLOCK);
    if (fd < 0 || byte_lock(fd, type, 0, wait) < 0)
        return -1;
    struct stamp named = stamp_at(dir, path, AT_SYMLINK_NOFOLLOW);
    if (!named.mode)
        return -1;
    errno = ENOENT;
    return stamp_same_file(named, stamp_at(fd, "", AT_EMPTY_PATH)) ? fd_take(&fd) : -1;
}

int file_make_locked(int dir, const char *path, short type)
{
    AUTO_POOL struct pool pool = {0};
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        int fd = file_lock(dir, path, O_RDWR | O_CREAT, type, true);
        if (fd >= 0 || errno != ENOENT)
            return fd;
        AUTO_FD int folder = folders_make(dir, path_above(&pool, path), 0700);
        if (folder < 0 && errno != ENOENT)
            break;
    }
    return -1;
}

/* An exclusive byte lock needs a descriptor that is open for writing, so folders use flock. */
int folder_lock(int dir, const char *path, short type, bool wait)
{
    AUTO_FD int fd = open_direct(dir, path, O_RDONLY | O_DIRECTORY);
    int how = (type == F_RDLCK ? LOCK_SH : LOCK_EX) | (wait ? 0 : LOCK_NB);
    return fd < 0 || TEMP_FAILURE_RETRY(flock(fd, how)) < 0 ? -1 : fd_take(&fd);
}

void folder_unlock(int *fd)
{
    int saved = errno;
    if (*fd >= 0)
        (void)flock(*fd, LOCK_UN);
    errno = saved;
    fd_close(fd);
}
