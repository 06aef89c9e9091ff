/* The kernel does the copying, and shares blocks where the filesystem can. */
#include "draft/bytes.h"

#include <errno.h>
#include <linux/fs.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "base/fd.h"
#include "draft/walk.h"

enum {
    CHUNK = 1 << 16
};

int file_open(int top, const char *path, struct stat *st)
{
    AUTO_FD int fd = open_below(top, path, O_RDONLY | O_NONBLOCK | O_NOCTTY);
    if (fd < 0 && (errno == ELOOP || errno == ENOTDIR || errno == ENXIO))
        errno = ENOENT;
    if (fd < 0 || fstat(fd, st) < 0)
        return -1;
    errno = ENOENT;
    return S_ISREG(st->st_mode) ? fd_take(&fd) : -1;
}

/* The offset of the next SEEK_DATA or SEEK_HOLE, or `size` if that comes first. */
static off_t seek(struct bytes in, off_t from, int what, off_t size)
{
    off_t found = lseek(in.fd, in.at + from, what);
    if (found < 0)
        return errno == ENXIO ? size : -1;
    return MIN(found - in.at, size);
}

/* copy_file_range does not cross from one filesystem to another. */
static int copy_range(struct bytes from, struct bytes to, off_t start, off_t end)
{
    for (ssize_t sent = 1; sent && start < end; start += sent) {
        off_t in = from.at + start, out = to.at + start;
        size_t left = (size_t)MIN(end - start, 1 << 30);
        sent = copy_file_range(from.fd, &in, to.fd, &out, left, 0);
        if (sent < 0 && (errno == EXDEV || errno == EINVAL || errno == EOPNOTSUPP) &&
            lseek(to.fd, out, SEEK_SET) >= 0)
            sent = sendfile(to.fd, from.fd, &in, left);
        if (sent < 0)
            return -1;
    }
    return 0;
}

int bytes_copy(struct bytes from, struct bytes to, off_t size, bool has_holes)
{
    if (!has_holes)
        return copy_range(from, to, 0, size);
    for (off_t start, end = 0; end < size;)
        if ((start = seek(from, end, SEEK_DATA, size)) < 0 ||
            (end = seek(from, start, SEEK_HOLE, size)) < 0 || copy_range(from, to, start, end) < 0)
            return -1;
    return ftruncate(to.fd, to.at + size);
}

int file_copy(int in, const struct stat *st, int out)
{
    if (st->st_size && ioctl(out, FICLONE, in) == 0)
        return 1;
    return bytes_copy((struct bytes){in}, (struct bytes){out}, st->st_size, file_has_holes(st));
}

int bytes_equal(struct bytes a, struct bytes b, off_t size)
{
    char x[CHUNK], y[CHUNK];
    for (off_t at = 0; at < size; at += CHUNK) {
        if (at) {
            off_t next_a = seek(a, at, SEEK_DATA, size), next_b = seek(b, at, SEEK_DATA, size);
            if ((at = MIN(next_a, next_b)) < 0)
                return -1;
        }
        size_t length = (size_t)MIN(size - at, CHUNK);
        ssize_t got_a = pread(a.fd, x, length, a.at + at),
                got_b = pread(b.fd, y, length, b.at + at);
        if (got_a < 0 || got_b < 0)
            return -1;
        if ((size_t)got_a != length || got_b != got_a || memcmp(x, y, length) != 0)
            return 0;
    }
    return 1;
}
