/* No command can reach these files. They are in the machine's own byte order. */
#include "draft/manifest.h"

#include <errno.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <sys/statfs.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"

#define MANIFEST DRAFT_BASE "/manifest"
#define VERSION_LINE "crewrt draft 1\n"

struct stamp stamp_of(const struct stat *st)
{
    return (struct stamp){st->st_ino, st->st_ctim.tv_sec * 1000000000LL + st->st_ctim.tv_nsec};
}

bool stamps_equal(struct stamp a, struct stamp b)
{
    return a.inode == b.inode && a.ctime == b.ctime;
}

uint32_t mode_kept(mode_t mode)
{
    return S_ISDIR(mode) || S_ISREG(mode) || S_ISLNK(mode) ? mode & (S_IFMT | 0777) : 0;
}

/* Two NULs follow `end`, so a file that was cut short cannot lead past the memory. */
static bool parse(struct pool *pool, const char *at, const char *end, entries *out)
{
    while (at && end - at > (ptrdiff_t)sizeof(struct state)) {
        struct entry entry = {.path = at + sizeof(struct state)};
        memcpy(&entry.state, at, sizeof(struct state));
        entry.target = strchr(entry.path, '\0') + 1;
        at = strchr(entry.target, '\0') + 1;
        if (!path_stays_below(entry.path))
            return false;
        vec_push(pool, out, entry);
    }
    return at == end;
}

int manifest_read(struct pool *pool, const struct draft *draft, entries *out, struct error *err)
{
    const char *path = draft_part(pool, draft, MANIFEST);
    struct stat st;
    AUTO_FD int fd = file_open(AT_FDCWD, path, &st);
    char *bytes = fd < 0 ? NULL : pool_alloc(pool, (size_t)st.st_size + 2);
    for (ssize_t got = 1, done = 0; bytes && got && done < st.st_size; done += got)
        if ((got = read(fd, bytes + done, (size_t)(st.st_size - done))) < 0)
            bytes = NULL;
    if (!bytes)
        return fail(err, "cannot read %s: %m", path);
    if (!parse(pool, after_prefix(bytes, VERSION_LINE), bytes + st.st_size, out))
        return fail(err, "%s is damaged; save what you need from %s, and drop the draft", path,
                    draft_part(pool, draft, DRAFT_TREE));
    return 0;
}

/* A filesystem's clock moves in ticks, and a change within the tick of a stamp would not show. */
static void await_tick(const char *path)
{
    struct stat first, now;
    if (stat(path, &first) < 0)
        return;
    for (int waited_ms = 0; waited_ms < 2500; waited_ms++) {
        if (utimensat(AT_FDCWD, path, NULL, 0) < 0 || stat(path, &now) < 0 ||
            !stamps_equal(stamp_of(&first), stamp_of(&now)))
            return;
        (void)usleep(1000);
    }
}

int manifest_write(struct pool *pool, const struct draft *draft, const entries *all,
                   struct error *err)
{
    const char *path = draft_part(pool, draft, MANIFEST);
    buffer bytes = {0};
    buffer_add(pool, &bytes, VERSION_LINE, strlen(VERSION_LINE));
    vec_each (entry, all) {
        if (!entry->state.mode)
            continue;
        buffer_add(pool, &bytes, (const char *)&entry->state, sizeof(entry->state));
        buffer_add(pool, &bytes, entry->path, strlen(entry->path) + 1);
        buffer_add(pool, &bytes, entry->target, strlen(entry->target) + 1);
    }
    if (file_replace(pool, path, &bytes) < 0)
        return fail(err, "cannot write %s: %m", path);
    await_tick(path);
    return 0;
}

static int open_originals(const struct draft *draft, uint16_t number, int flags)
{
    AUTO_POOL struct pool pool = {0};
    return open_direct(
        AT_FDCWD, pool_printf(&pool, "%s/" DRAFT_BASE "/originals-%u", draft->path, number), flags);
}

static int open_clone(const struct draft *draft, struct stamp stamp, int flags)
{
    AUTO_POOL struct pool pool = {0};
    return open_direct(AT_FDCWD,
                       pool_printf(&pool, "%s/" DRAFT_BASE "/%" PRIx64 "-%" PRIx64, draft->path,
                                   stamp.inode, (uint64_t)stamp.ctime),
                       flags);
}

/* A clone costs an inode, and Btrfs keeps a file of up to 2 KiB there, unshared. */
int pack_open(const struct draft *draft, uint16_t number, struct pack *out)
{
    struct statfs disk;
    *out = (struct pack){draft, open_originals(draft, number, O_WRONLY | O_CREAT), number};
    if (out->fd < 0 || fstatfs(out->fd, &disk) < 0)
        return -1;
    out->clone_above = (uint32_t)disk.f_type == BTRFS_SUPER_MAGIC ? 2048 : 512;
    return (out->end = lseek(out->fd, 0, SEEK_END)) < 0 ? -1 : 0;
}

/* A pack cannot share the last block of a file, so where blocks are shared a clone is cheaper. */
int pack_add(struct pack *pack, int file, const struct stat *st, bool shared, struct state *state)
{
    state->pack = 0;
    state->offset = 0;
    if (state->ignored_at || st->st_size > ORIGINAL_LIMIT)
        return 0;
    if (shared && st->st_size > pack->clone_above) {
        AUTO_FD int clone = open_clone(pack->draft, state->in_draft, O_WRONLY | O_CREAT);
        state->pack = PACK_CLONE;
        return clone < 0 || file_copy(file, st, clone) < 0 ? -1 : 0;
    }
    state->pack = pack->number;
    state->offset = pack->end;
    pack->end += st->st_size;
    return bytes_copy((struct bytes){file}, (struct bytes){pack->fd, state->offset}, st->st_size,
                      file_has_holes(st));
}

int original_open(const struct draft *draft, const struct entry *entry)
{
    if (entry->state.pack == PACK_CLONE)
        return open_clone(draft, entry->state.in_draft, O_RDONLY);
    if (entry->state.pack)
        return open_originals(draft, entry->state.pack, O_RDONLY);
    struct stat st;
    AUTO_FD int checkout = open_direct(AT_FDCWD, draft->workspace, O_PATH | O_DIRECTORY);
    AUTO_FD int fd = checkout < 0 ? -1 : file_open(checkout, entry->path, &st);
    if (fd < 0)
        return -1;
    errno = ENOENT;
    return stamps_equal(stamp_of(&st), entry->state.in_checkout) ? fd_take(&fd) : -1;
}

int original_equals(const struct draft *draft, const struct entry *entry, int top)
{
    struct stat st;
    AUTO_FD int file = file_open(top, entry->path, &st);
    AUTO_FD int original = file < 0 ? -1 : original_open(draft, entry);
    if (original < 0)
        return errno == ENOENT ? 0 : -1;
    if (st.st_size != entry->state.size)
        return 0;
    return bytes_equal((struct bytes){file}, (struct bytes){original, entry->state.offset},
                       st.st_size);
}
