/* Locks. The kernel drops them when their holder is killed, so an entry that nobody holds is one
 * that a later run may clean up. `type` is F_RDLCK to share, F_WRLCK to be alone, or F_UNLCK.
 * Failures return -1 with errno set, which is EAGAIN if another holder is in the way. */
#pragma once

#include <fcntl.h>
#include <stdbool.h>

/* An open file description lock on one byte. It lasts until the last descriptor is closed. */
int byte_lock(int fd, short type, off_t byte, bool wait);
/* A POSIX record lock, which lasts until the process closes any descriptor of the file. Use it
 * where no child may inherit the lock, or a reader must learn who holds it. */
int byte_lock_by_process(int fd, short type, off_t byte, bool wait);
/* The pid that holds a lock of either kind: 0 for nobody, or -1 if the kernel gives no pid. */
pid_t byte_lock_holder(int fd, off_t byte);

/* Opens a file and locks its first byte. Whoever removes or moves such a file holds its lock, so
 * ENOENT also means that the file has gone since it was opened. */
int file_lock(int dir, const char *path, int flags, short type, bool wait);
/* As file_lock, but waits, and makes the file and its folders again if a clean-up removes them. */
int file_make_locked(int dir, const char *path, short type);
/* Opens a folder and locks it, for as long as the descriptor lasts. */
int folder_lock(int dir, const char *path, short type, bool wait);
/* As fd_close, for a folder that the caller will lock again: it would wait for itself if the open
 * file outlasted the close. */
void folder_unlock(int *fd);
