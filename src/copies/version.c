/* A record is a header, and then the bytes if a merge could need them. */
#include "copies/version.h"

#include <errno.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/stamp.h"
#include "base/text.h"

struct header {
    char stamp[sizeof(NO_VERSION.stamp)];
    uint64_t mode, size, digest;
};

void version_close(struct version *version)
{
    fd_close(&version->fd);
}

int version_of_text(const char *text, mode_t mode, struct version *out)
{
    *out = (struct version){mode, strlen(text), .fd = memfd_create("version", MFD_CLOEXEC)};
    return out->fd < 0 ? -1 : fd_write_all(out->fd, text, out->size);
}

bool stamp_is_fresh(struct stamp stamp)
{
    return stamp_age_ms(stamp) <= (stamp.changed % 1000000000 ? 20 : 2000);
}

int version_open(const char *path, struct version *out)
{
    AUTO_POOL struct pool pool = {0};
    AUTO_FD int fd = open_direct(AT_FDCWD, path, O_PATH | O_NOFOLLOW);
    *out = NO_VERSION;
    if (fd < 0)
        return errno == ENOENT || errno == ENOTDIR || errno == ELOOP ? 0 : -1;
    struct stamp stamp = stamp_at(fd, "", AT_EMPTY_PATH);
    if (S_ISLNK(stamp.mode)) {
        const char *target = read_link(&pool, fd, "");
        return target ? version_of_text(target, S_IFLNK, out) : -1;
    }
    out->is_whiteout = S_ISCHR(stamp.mode);
    out->mode = out->is_whiteout ? 0 : stamp.mode & S_IFMT;
    if (!S_ISREG(stamp.mode))
        return stamp.mode ? 0 : -1;
    out->mode |= (stamp.mode & 0777) | 0600;
    out->size = stamp.size;
    if (!stamp_is_fresh(stamp))
        (void)snprintf(out->stamp, sizeof(out->stamp), "%s", stamp_text(&pool, stamp));
    out->fd = open(fd_path(fd).text, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    return out->fd < 0 ? -1 : 0;
}

/* FNV-1a. A command that forges a collision can only lose its own change. */
static uint64_t digest_of(struct version *version)
{
    unsigned char chunk[16384];
    uint64_t hash = 0xcbf29ce484222325;
    ssize_t got = 0;
    for (uint64_t at = 0; !version->digest && at < version->size; at += (uint64_t)got) {
        if ((got = pread(version->fd, chunk, sizeof(chunk), (off_t)at)) <= 0)
            break;
        for (ssize_t i = 0; i < got; i++)
            hash = (hash ^ chunk[i]) * 0x100000001b3;
    }
    return version->digest = version->digest ? version->digest : hash;
}

bool version_same(struct version *a, struct version *b)
{
    return a->mode == b->mode && a->size == b->size &&
           (!a->size || (*a->stamp && same(a->stamp, b->stamp)) || digest_of(a) == digest_of(b));
}

void version_drop_bytes(struct version *version)
{
    (void)digest_of(version);
    version_close(version);
}

bool version_is_text(const struct version *version)
{
    char head[8000];
    ssize_t got = S_ISREG(version->mode) && version->size <= MERGE_LIMIT
                      ? pread(version->fd, head, sizeof(head), version->start)
                      : -1;
    return got >= 0 && !memchr(head, 0, (size_t)got);
}

int version_copy(const struct version *version, int out)
{
    off_t at = version->start, end = at + (off_t)version->size;
    ssize_t sent = 1;
    while (at < end && sent > 0)
        sent = sendfile(out, version->fd, &at, (size_t)(end - at));
    return sent < 0 ? -1 : 0;
}

int version_make(const struct version *version, int dir, const char *name, bool sync)
{
    char target[4096] = "";
    if (S_ISDIR(version->mode))
        return mkdirat(dir, name, 0755);
    if (S_ISLNK(version->mode))
        return pread(version->fd, target, sizeof(target) - 1, 0) < 0 ? -1
                                                                     : symlinkat(target, dir, name);
    AUTO_FD int out = open_direct(dir, name, O_WRONLY | O_CREAT | O_EXCL);
    if (out < 0 || version_copy(version, out) < 0 || fchmod(out, version->mode & 0777) < 0)
        return -1;
    return sync ? fsync(out) : 0;
}

bool record_load(int dir, const char *name, struct version *out)
{
    AUTO_FD int fd = open_direct(dir, name, O_RDONLY);
    struct header header;
    *out = NO_VERSION;
    if (fd < 0 || read(fd, &header, sizeof(header)) != sizeof(header))
        return false;
    *out = (struct version){(mode_t)header.mode, header.size, header.digest, .fd = -1,
                            .start = sizeof(header)};
    memcpy(out->stamp, header.stamp, sizeof(header.stamp) - 1);
    if (lseek(fd, 0, SEEK_END) == out->start + (off_t)out->size)
        out->fd = fd_take(&fd);
    return true;
}

int record_save(int dir, const char *name, struct version *version, bool sync)
{
    struct header header = {"", version->mode, version->size, digest_of(version)};
    memcpy(header.stamp, version->stamp, sizeof(header.stamp));
    AUTO_FD int out = open_direct(dir, "partial", O_WRONLY | O_CREAT | O_TRUNC);
    if (out < 0 || fd_write_all(out, &header, sizeof(header)) < 0 ||
        (version_is_text(version) && version_copy(version, out) < 0) || (sync && fsync(out) < 0))
        return -1;
    return renameat(dir, "partial", dir, name);
}

void record_restamp(int dir, const char *name, const struct version *version)
{
    AUTO_FD int fd = open_direct(dir, name, O_WRONLY);
    (void)fd_write_all(fd, version->stamp, sizeof(version->stamp));
}
