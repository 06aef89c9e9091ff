/* Locks. The kernel drops them when their holder is killed, so an entry that nobody holds is one
 * that a later run may clean up. `type` is F_RDLCK to share, F_WRLCK to be alone, or F_UNLCK.
 * Failures return -1 with errno set, which is EAGAIN if another holder is in the way. */
#pragma once

#include <fcntl.h>
#include <stdbool.h>

/* The usual lock: on one byte, for as long as the open file lasts. */
int byte_lock(int fd, short type, off_t byte, bool wait);
/* The same, but held by the process until it closes any descriptor of the file. It is for where no
 * child may inherit the lock, or a reader must learn who holds it. */
int byte_lock_by_process(int fd, short type, off_t byte, bool wait);
/* Who holds a lock of either kind: 0 for nobody, or -1 if the holder has no number here. */
pid_t byte_lock_holder(int fd, off_t byte);

/* Opens a file and locks its first byte. Whoever removes or moves such a file holds its lock, so
 * ENOENT also means that the file has gone since it was opened. */
int file_lock(int dir, const char *path, int flags, short type, bool wait);
/* The same, but it waits, and makes the file and its folders as often as they are cleaned up. */
int file_make_locked(int dir, const char *path, short type);
/* Opens a folder and locks it, for as long as the descriptor lasts. */
int folder_lock(int dir, const char *path, short type, bool wait);
/* As fd_close, for a folder that the caller will lock again: it would wait for itself if the open
 * file outlasted the close. */
void folder_unlock(int *fd);
