/* A record is a header, and then the bytes if a merge could need them. */
#include "copies/version.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/stamp.h"
#include "base/text.h"

struct record_header {
    char stamp[sizeof(NO_VERSION.stamp)];
    uint64_t mode, size, digest;
};

void version_close(struct version *version)
{
    fd_close(&version->fd);
    free(version->text);
}

struct version version_of_text(const char *text, mode_t mode)
{
    return (struct version){mode, strlen(text), hash_add(HASH_START, text, strlen(text)), .fd = -1,
                            .text = allocated(strdup(text))};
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
        *out = version_of_text(target ? target : "", S_IFLNK);
        return target ? 0 : -1;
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

static uint64_t digest_of(struct version *version)
{
    char chunk[16384];
    uint64_t digest = HASH_START;
    ssize_t got = 0;
    for (uint64_t at = 0; !version->digest && at < version->size; at += (uint64_t)got) {
        if ((got = pread(version->fd, chunk, sizeof(chunk), (off_t)at)) <= 0)
            break;
        digest = hash_add(digest, chunk, (size_t)got);
    }
    return version->digest = version->digest ? version->digest : digest;
}

bool version_same(struct version *a, struct version *b)
{
    return a->mode == b->mode && a->size == b->size &&
           (!a->size || (*a->stamp && same(a->stamp, b->stamp)) || digest_of(a) == digest_of(b));
}

bool version_is_text(const struct version *version)
{
    char head[8000];
    if (!S_ISREG(version->mode) || version->size > MERGE_LIMIT || version->is_whole)
        return false;
    ssize_t got = version->text ? 0 : pread(version->fd, head, sizeof(head), version->start);
    return got >= 0 && !memchr(head, 0, (size_t)got);
}

int version_copy(const struct version *version, int out)
{
    off_t at = version->start, end = at + (off_t)version->size;
    ssize_t sent = version->text ? fd_write_all(out, version->text, version->size) : 1;
    while (at < end && sent > 0)
        sent = sendfile(out, version->fd, &at, (size_t)(end - at));
    return sent < 0 ? -1 : 0;
}

/* A file keeps its time, by which an agent finds its latest conversation. */
int version_make(const struct version *version, int dir, const char *name, bool sync)
{
    struct stat st = {.st_mtim = {0, UTIME_OMIT}};
    if (!S_ISREG(version->mode))
        return version->text ? symlinkat(version->text, dir, name) : mkdirat(dir, name, 0755);
    AUTO_FD int out = open_direct(dir, name, O_WRONLY | O_CREAT | O_EXCL);
    if (out < 0 || version_copy(version, out) < 0 || fchmod(out, version->mode & 0777) < 0 ||
        (!version->text && fstat(version->fd, &st) < 0) ||
        futimens(out, (struct timespec[]){{0, UTIME_OMIT}, st.st_mtim}) < 0)
        return -1;
    return sync ? fsync(out) : 0;
}

bool version_load(int dir, const char *name, struct version *out)
{
    AUTO_FD int fd = open_direct(dir, name, O_RDONLY);
    struct record_header header;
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

int version_save(int dir, const char *name, struct version *version, bool sync)
{
    struct record_header header = {"", version->mode, version->size, digest_of(version)};
    memcpy(header.stamp, version->stamp, sizeof(header.stamp));
    AUTO_FD int out = open_direct(dir, "partial", O_WRONLY | O_CREAT | O_TRUNC);
    if (out < 0 || fd_write_all(out, &header, sizeof(header)) < 0 ||
        (version_is_text(version) && version_copy(version, out) < 0) || (sync && fsync(out) < 0))
        return -1;
    return renameat(dir, "partial", dir, name);
}

void version_restamp(int dir, const char *name, const struct version *version)
{
    AUTO_FD int fd = open_direct(dir, name, O_WRONLY);
    if (fd >= 0)
        (void)fd_write_all(fd, version->stamp, sizeof(version->stamp));
}
