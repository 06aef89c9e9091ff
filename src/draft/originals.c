/* Keeping, opening and comparing the bytes of entries. */
#include "draft/originals.h"

#include <errno.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <sys/statfs.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/text.h"

static int open_pack(const struct draft *draft, uint16_t number, int flags)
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
    *out = (struct pack){draft, open_pack(draft, number, O_WRONLY | O_CREAT), number};
    if (out->fd < 0 || fstatfs(out->fd, &disk) < 0)
        return -1;
    out->clone_above = (uint32_t)disk.f_type == BTRFS_SUPER_MAGIC ? 2048 : 512;
    return (out->end = lseek(out->fd, 0, SEEK_END)) < 0 ? -1 : 0;
}

/* A pack cannot share the last block of a file, so where blocks are shared a clone is cheaper. */
int pack_add(struct pack *pack, struct bytes from, bool shared, struct state *state)
{
    struct stat st;
    state->pack = 0;
    state->offset = 0;
    if (state->ignored || state->size > ORIGINAL_LIMIT)
        return 0;
    if (fstat(from.fd, &st) < 0)
        return -1;
    if (shared && state->size > pack->clone_above) {
        AUTO_FD int clone = open_clone(pack->draft, state->in_draft, O_WRONLY | O_CREAT);
        state->pack = PACK_CLONE;
        return clone < 0 || file_copy(from.fd, &st, clone) < 0 ? -1 : 0;
    }
    state->pack = pack->number;
    state->offset = pack->end;
    pack->end += state->size;
    return bytes_copy(from, (struct bytes){pack->fd, state->offset}, state->size,
                      file_has_holes(&st));
}

/* Git answers "ID blob SIZE", the bytes and a newline, or else "ID missing". */
static int64_t ask_for_blob(int git, const char *id)
{
    char line[128] = "";
    uint64_t size;
    if (send(git, id, strlen(id), MSG_NOSIGNAL) < 0 || send(git, "\n", 1, MSG_NOSIGNAL) < 0)
        return -1;
    for (size_t at = 0; at < sizeof(line) - 1 && read(git, line + at, 1) == 1 && line[at] != '\n';)
        at++;
    const char *rest = after_prefix(text_trim(line), id);
    rest = rest ? after_prefix(rest, " blob ") : NULL;
    return rest && parse_count(rest, &size) && size <= MEMORY_LIMIT ? (int64_t)size : -1;
}

int blob_open(struct originals *from, const char *id, int64_t *size)
{
    const struct draft_git *git = from->git;
    if (from->blobs <= 0) {
        struct repo bare = repo_bare(git, DRAFT_BASE_GIT);
        bare.borrows = git->outside.count ? git->outside.items[0] : NULL;
        from->blobs = git_converse(&bare, WORDS("cat-file", "--batch"));
    }
    AUTO_FD int copy = memory_file("", 0);
    int64_t left = (*size = ask_for_blob(from->blobs, id)) + 1;
    char chunk[1 << 16];
    for (ssize_t got; left > 0; left -= got)
        if ((got = read(from->blobs, chunk, (size_t)MIN(left, (int64_t)sizeof(chunk)))) <= 0 ||
            fd_write_all(copy, chunk, (size_t)got - (got == left)) < 0)
            break;
    if (*size >= 0 && !left)
        return fd_take(&copy);
    fd_close(&from->blobs);
    errno = ENOENT;
    return -1;
}

static int open_if_untouched(int top, const char *path, struct stamp stamp)
{
    struct stat st;
    errno = ENOENT;
    AUTO_FD int fd = top < 0 || !stamp.inode ? -1 : file_open(top, path, &st);
    if (fd < 0)
        return -1;
    errno = ENOENT;
    return stamps_equal(stamp_of(&st), stamp) ? fd_take(&fd) : -1;
}

int original_open(struct originals *from, const struct entry *entry)
{
    const struct state *state = &entry->state;
    int64_t size;
    if (state->pack == PACK_MEMORY)
        return fcntl(from->memory, F_DUPFD_CLOEXEC, 0);
    if (state->pack == PACK_CLONE)
        return open_clone(from->git->draft, state->in_draft, O_RDONLY);
    if (state->pack && state->pack != PACK_BLOB)
        return open_pack(from->git->draft, state->pack, O_RDONLY);
    AUTO_FD int fd = open_if_untouched(from->tops[SIDE_CHECKOUT], entry->path, state->in_checkout);
    if (fd < 0 && errno == ENOENT)
        fd = open_if_untouched(from->tops[SIDE_DRAFT], entry->path, state->in_draft);
    if (fd >= 0 || state->pack != PACK_BLOB)
        return fd_take(&fd);
    fd = blob_open(from, entry->target, &size);
    errno = ENOENT;
    return size == state->size ? fd_take(&fd) : -1;
}

int original_load(struct originals *from, const struct entry *entry)
{
    const struct state *state = &entry->state;
    if (!S_ISREG(state->mode))
        return memory_file(entry->target, S_ISLNK(state->mode) ? strlen(entry->target) : 0);
    errno = ENOENT;
    AUTO_FD int fd = state->size > MEMORY_LIMIT ? -1 : original_open(from, entry);
    AUTO_FD int copy = fd < 0 ? -1 : memory_file("", 0);
    if (copy < 0 ||
        bytes_copy((struct bytes){fd, state->offset}, (struct bytes){copy}, state->size, false) < 0)
        return -1;
    return fd_take(&copy);
}

int original_hold(struct originals *from, int fd, int64_t size, struct entry *entry)
{
    if (from->memory <= 0)
        from->memory = memory_file("", 0);
    off_t end = lseek(from->memory, 0, SEEK_END);
    if (end < 0 ||
        bytes_copy((struct bytes){fd}, (struct bytes){from->memory, end}, size, false) < 0)
        return -1;
    entry->state.pack = PACK_MEMORY;
    entry->state.offset = end;
    entry->state.size = size;
    return 0;
}

int originals_equal(struct originals *from, const struct entry *a, const struct entry *b)
{
    const struct state *x = &a->state, *y = &b->state;
    if ((x->mode & S_IFMT) != (y->mode & S_IFMT))
        return 0;
    if (!S_ISREG(x->mode))
        return !S_ISLNK(x->mode) || same(a->target, b->target);
    if (x->size != y->size)
        return 0;
    if ((x->in_draft.inode && stamps_equal(x->in_draft, y->in_draft)) ||
        (x->in_checkout.inode && stamps_equal(x->in_checkout, y->in_checkout)))
        return 1;
    AUTO_FD int first = original_open(from, a);
    AUTO_FD int second = first < 0 ? -1 : original_open(from, b);
    if (second < 0)
        return errno == ENOENT ? 0 : -1;
    return bytes_equal((struct bytes){first, x->offset}, (struct bytes){second, y->offset},
                       x->size);
}
