/* File descriptors: opening without links, reading and writing whole, passing over sockets.
 * Everything here returns -1 or NULL with errno set, and every descriptor is close-on-exec. */
#pragma once

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/types.h>

#include "base/pool.h"

#define AUTO_FD __attribute__((cleanup(fd_close)))
#define AUTO_DIR __attribute__((cleanup(dir_close)))

void fd_close(int *fd); /* keeps errno, and leaves -1 */
int fd_take(int *fd);   /* moves a descriptor out of an AUTO_FD variable */
void fd_replace(int *fd, int with);
void dir_close(DIR **dir);

/* Opens `path` with no link in any component. With O_PATH | O_NOFOLLOW the last may be one.
 * A file that it creates has mode 0600. */
int open_direct(int dir, const char *path, int flags);
/* The same, and the path may neither leave `dir` nor cross a mount. */
int open_beneath(int dir, const char *path, int flags);
/* chmod for any descriptor, O_PATH ones included. */
int fd_chmod(int fd, mode_t mode);
/* Adds these bits to the mode of a file, if it is the caller's. */
void fd_give_owner(int fd, mode_t access);

struct fd_path {
    char text[32];
};
struct fd_path fd_path(int fd); /* its name under /proc/self/fd */

/* Reads to the end. EFBIG past `limit` bytes. */
int fd_read_all(struct pool *pool, int fd, size_t limit, buffer *out);
/* The text of a regular file. Any other kind is refused, so a FIFO cannot block the caller. */
char *read_file(struct pool *pool, int dir, const char *path, size_t limit);
int fd_write_all(int fd, const void *bytes, size_t length);
char *read_link(struct pool *pool, int dir, const char *path);

enum {
    INTERPRETER_LIMIT = 4 /* how many scripts may lead to one another, as in the kernel */
};

/* The program on the #! line of a file that has just been opened, or NULL. As for the kernel, a
 * carriage return is a part of its name. */
char *read_interpreter(struct pool *pool, int fd);

/* The next entry but . and .., or NULL at the end, where errno is 0 unless reading failed. */
struct dirent *dir_next(DIR *dir);
/* The sorted names in a folder. */
int dir_list(struct pool *pool, int dir, const char *path, strings *out);

/* One message on a Unix socket, with a descriptor unless `fd` is -1 or NULL. */
int fd_send(int socket, const void *message, size_t length, int fd);
ssize_t fd_receive(int socket, void *message, size_t capacity, int *fd, int flags);

/* Closes every descriptor from 3 up but those in `keep`, which it sorts. */
int fd_close_others(int *keep, size_t count);
/* Lifts the soft limit on open files to the hard one. */
void fd_raise_limit(void);
/* A file with no name that holds these bytes, open at its start. */
int memory_file(const char *bytes, size_t length);
