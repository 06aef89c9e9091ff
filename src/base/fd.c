/* File descriptor helpers. */
#include "base/fd.h"

#include <errno.h>
#include <limits.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/text.h"

void fd_close(int *fd)
{
    int saved = errno;
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
    errno = saved;
}

int fd_take(int *fd)
{
    int taken = *fd;
    *fd = -1;
    return taken;
}

void fd_replace(int *fd, int with)
{
    fd_close(fd);
    *fd = with;
}

void dir_close(DIR **dir)
{
    int saved = errno;
    if (*dir)
        closedir(*dir);
    *dir = NULL;
    errno = saved;
}

static int open_resolving(int dir, const char *path, int flags, uint64_t resolve)
{
    struct open_how how = {
        .flags = (unsigned)flags | O_CLOEXEC,
        .mode = flags & O_CREAT ? 0600 : 0,
        .resolve = resolve | RESOLVE_NO_SYMLINKS,
    };
    return (int)syscall(SYS_openat2, dir, path, &how, sizeof(how));
}

int open_direct(int dir, const char *path, int flags)
{
    return open_resolving(dir, path, flags, 0);
}

int open_beneath(int dir, const char *path, int flags)
{
    return open_resolving(dir, path, flags, RESOLVE_BENEATH | RESOLVE_NO_XDEV);
}

struct fd_path fd_path(int fd)
{
    struct fd_path path;
    (void)snprintf(path.text, sizeof(path.text), "/proc/self/fd/%d", fd);
    return path;
}

int fd_chmod(int fd, mode_t mode)
{
    struct fd_path path = fd_path(fd);
    return chmod(path.text, mode);
}

void fd_give_owner(int fd, mode_t access)
{
    struct stat st;
    if (fstat(fd, &st) == 0 && st.st_uid == geteuid() && (st.st_mode & access) != access)
        (void)fd_chmod(fd, (st.st_mode & 07777) | access);
}

int fd_read_all(struct pool *pool, int fd, size_t limit, buffer *out)
{
    buffer all = {0};
    char chunk[4096];
    for (ssize_t got; (got = TEMP_FAILURE_RETRY(read(fd, chunk, sizeof(chunk)))) != 0;) {
        if (got < 0)
            return -1;
        if (all.count + (size_t)got > limit) {
            errno = EFBIG;
            return -1;
        }
        buffer_add(pool, &all, chunk, (size_t)got);
    }
    buffer_add(pool, &all, "", 0);
    *out = all;
    return 0;
}

char *read_file(struct pool *pool, int dir, const char *path, size_t limit)
{
    AUTO_FD int fd = openat(dir, path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    struct stat st;
    buffer text;
    if (fd < 0 || fstat(fd, &st) < 0)
        return NULL;
    if (!S_ISREG(st.st_mode)) {
        errno = S_ISDIR(st.st_mode) ? EISDIR : EINVAL;
        return NULL;
    }
    return fd_read_all(pool, fd, limit, &text) < 0 ? NULL : text.items;
}

int fd_write_all(int fd, const void *bytes, size_t length)
{
    for (size_t done = 0; done < length;) {
        ssize_t put = TEMP_FAILURE_RETRY(write(fd, (const char *)bytes + done, length - done));
        if (put < 0)
            return -1;
        done += (size_t)put;
    }
    return 0;
}

char *read_interpreter(struct pool *pool, int fd)
{
    char head[257] = ""; /* the kernel reads no more */
    if (fd < 0 || pread(fd, head, sizeof(head) - 1, 0) < 2 || head[0] != '#' || head[1] != '!')
        return NULL;
    const char *start = head + 2 + strspn(head + 2, " \t");
    return pool_strndup(pool, start, strcspn(start, " \t\n"));
}

char *read_link(struct pool *pool, int dir, const char *path)
{
    char target[PATH_MAX];
    ssize_t length = readlinkat(dir, path, target, sizeof(target));
    return length < 0 ? NULL : pool_strndup(pool, target, (size_t)length);
}

struct dirent *dir_next(DIR *dir)
{
    struct dirent *entry;
    do {
        errno = 0;
        entry = readdir(dir);
    } while (entry && (same(entry->d_name, ".") || same(entry->d_name, "..")));
    return entry;
}

int dir_list(struct pool *pool, int dir, const char *path, strings *out)
{
    AUTO_FD int fd = openat(dir, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    AUTO_DIR DIR *stream = fd < 0 ? NULL : fdopendir(fd);
    if (!stream)
        return -1;
    fd_take(&fd);
    strings names = {0};
    for (struct dirent *entry; (entry = dir_next(stream));)
        vec_push(pool, &names, pool_strdup(pool, entry->d_name));
    if (errno)
        return -1;
    vec_sort(&names, compare_strings);
    *out = names;
    return 0;
}

union one_descriptor {
    struct cmsghdr header;
    char space[CMSG_SPACE(sizeof(int))];
};

int fd_send(int socket, const void *message, size_t length, int fd)
{
    union one_descriptor control = {.space = {0}};
    struct iovec data = {(void *)message, length};
    struct msghdr header = {.msg_iov = &data, .msg_iovlen = 1};
    if (fd >= 0) {
        control.header.cmsg_len = CMSG_LEN(sizeof(fd));
        control.header.cmsg_level = SOL_SOCKET;
        control.header.cmsg_type = SCM_RIGHTS;
        memcpy(CMSG_DATA(&control.header), &fd, sizeof(fd));
        header.msg_control = &control;
        header.msg_controllen = sizeof(control);
    }
    return TEMP_FAILURE_RETRY(sendmsg(socket, &header, MSG_NOSIGNAL)) < 0 ? -1 : 0;
}

ssize_t fd_receive(int socket, void *message, size_t capacity, int *fd, int flags)
{
    union one_descriptor control = {.space = {0}};
    struct iovec data = {message, capacity};
    struct msghdr header = {.msg_iov = &data, .msg_iovlen = 1};
    if (fd) {
        *fd = -1;
        header.msg_control = &control;
        header.msg_controllen = CMSG_LEN(sizeof(*fd));
    }
    ssize_t got = TEMP_FAILURE_RETRY(recvmsg(socket, &header, flags | MSG_CMSG_CLOEXEC));
    if (got >= 0 && fd && header.msg_controllen && control.header.cmsg_type == SCM_RIGHTS)
        memcpy(fd, CMSG_DATA(&control.header), sizeof(*fd));
    return got;
}

static int compare_ints(const void *a, const void *b)
{
    return *(const int *)a - *(const int *)b;
}

int fd_close_others(int *keep, size_t count)
{
    sort_items(keep, count, sizeof(*keep), compare_ints);
    int first = 3;
    for (size_t i = 0; i < count; i++) {
        if (keep[i] > first && syscall(SYS_close_range, first, keep[i] - 1, 0) < 0)
            return -1;
        if (keep[i] >= first)
            first = keep[i] + 1;
    }
    return (int)syscall(SYS_close_range, first, ~0U, 0);
}

void fd_raise_limit(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        (void)setrlimit(RLIMIT_NOFILE, &limit);
    }
}

int memory_file(const char *bytes, size_t length)
{
    AUTO_FD int fd = memfd_create("crewrt", MFD_CLOEXEC);
    return fd < 0 || fd_write_all(fd, bytes, length) < 0 || lseek(fd, 0, SEEK_SET) < 0
               ? -1
               : fd_take(&fd);
}
