/* Keeping, opening and comparing the bytes of entries. */
#include "draft/originals.h"

#include <errno.h>
#include <inttypes.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/text.h"
#include "draft/walk.h"

/* The offset of the next SEEK_DATA or SEEK_HOLE, or `size` if that comes first. */
static off_t seek(int fd, off_t from, int what, off_t size)
{
    off_t found = lseek(fd, from, what);
    return found >= 0 ? MIN(found, size) : errno == ENXIO ? size : -1;
}

/* Puts a whole file at the end of `out`, which is at `shift`. */
static int append(int in, const struct stat *st, int out, off_t shift)
{
    off_t size = st->st_size, end = size;
    bool has_holes = st->st_blocks * 512 < size;
    for (off_t at = 0, sent = 1; sent && at < size;) {
        if (has_holes &&
            ((at = seek(in, at, SEEK_DATA, size)) < 0 || (end = seek(in, at, SEEK_HOLE, size)) < 0))
            return -1;
        if (lseek(out, shift + at, SEEK_SET) < 0 ||
            (sent = sendfile(out, in, &at, (size_t)MIN(end - at, 1 << 30))) < 0)
            return -1;
    }
    return has_holes ? ftruncate(out, shift + size) : 0;
}

int file_copy(int in, const struct stat *st, int out)
{
    return st->st_size && ioctl(out, FICLONE, in) == 0 ? 0 : append(in, st, out, 0);
}

/* The file in base/ that holds the bytes. */
static const char *kept_path(struct pool *pool, const struct draft *draft,
                             const struct state *state)
{
    if (state->pack != PACK_CLONE)
        return pool_printf(pool, "%s/" DRAFT_BASE "/originals-%u", draft->path, state->pack);
    return pool_printf(pool, "%s/" DRAFT_BASE "/%" PRIx64 "-%" PRIx64, draft->path,
                       state->stamps[SIDE_DRAFT].inode, (uint64_t)state->stamps[SIDE_DRAFT].ctime);
}

/* Small files are never cloned: a clone costs an inode, and Btrfs shares nothing up to 2 KiB. */
struct pack pack_open(const struct draft *draft, bool clones)
{
    AUTO_POOL struct pool pool = {0};
    const char *path = kept_path(&pool, draft, &(struct state){.pack = 1});
    return (struct pack){draft, open_direct(AT_FDCWD, path, O_WRONLY | O_CREAT),
                         clones ? 2048 : ORIGINAL_LIMIT};
}

/* A pack cannot share the last block of a file, so where blocks are shared a clone is cheaper. */
int pack_add(struct pack *pack, int in, struct state *state)
{
    struct stat st;
    if (state->ignored || state->size > ORIGINAL_LIMIT)
        return 0;
    if (state->size > pack->clone_above) {
        AUTO_POOL struct pool pool = {0};
        state->pack = PACK_CLONE;
        const char *path = kept_path(&pool, pack->draft, state);
        AUTO_FD int clone = open_direct(AT_FDCWD, path, O_WRONLY | O_CREAT);
        if (clone >= 0 && ioctl(clone, FICLONE, in) == 0)
            return 0;
        (void)unlink(path);
        pack->clone_above = ORIGINAL_LIMIT;
    }
    if (fstat(in, &st) < 0 || (state->offset = lseek(pack->fd, 0, SEEK_END)) < 0)
        return -1;
    state->pack = 1;
    st.st_size = state->size;
    return append(in, &st, pack->fd, state->offset);
}

/* Git answers "ID blob SIZE", the bytes and a newline, or else "ID missing". */
int blob_read(struct originals *from, const char *id, struct pool *pool, buffer *out)
{
    const struct draft_git *git = from->git;
    if (!from->blobs) {
        struct repo bare = repo_bare(git, DRAFT_BASE_GIT);
        bare.borrows = git->outside.count ? git->outside.items[0] : NULL;
        from->blobs = fdopen(git_converse(&bare, WORDS("cat-file", "--batch")), "r");
    }
    char line[128];
    uint64_t size;
    const char *request = pool_printf(pool, "%s\n", id), *rest = NULL;
    if (from->blobs && send(fileno(from->blobs), request, strlen(request), MSG_NOSIGNAL) > 0 &&
        fgets(line, sizeof(line), from->blobs))
        rest = after_prefix(text_trim(line), pool_printf(pool, "%s blob ", id));
    if (rest && parse_count(rest, &size) && size <= MEMORY_LIMIT) {
        *out = (buffer){pool_alloc(pool, size + 1), size, size + 1};
        if (fread(out->items, 1, size, from->blobs) == size && getc(from->blobs) == '\n')
            return 0;
    }
    if (from->blobs)
        (void)fclose(from->blobs);
    from->blobs = NULL;
    errno = ENOENT;
    return -1;
}

static int open_if_untouched(struct originals *from, enum side side, const struct entry *entry)
{
    struct stat st;
    errno = ENOENT;
    AUTO_FD int fd = from->tops[side] < 0 || !entry->state.stamps[side].inode
                         ? -1
                         : file_open(from->tops[side], entry->path, &st);
    if (fd < 0)
        return -1;
    errno = ENOENT;
    return stamps_equal(stamp_of(&st), entry->state.stamps[side]) ? fd_take(&fd) : -1;
}

/* Opens the file on a disk in which the entry's bytes lie, at its offset. */
static int open_on_disk(struct originals *from, const struct entry *entry)
{
    AUTO_POOL struct pool pool = {0};
    const struct state *state = &entry->state;
    if (state->pack && state->pack != PACK_BLOB)
        return open_direct(AT_FDCWD, kept_path(&pool, from->git->draft, state), O_RDONLY);
    int fd = open_if_untouched(from, SIDE_CHECKOUT, entry);
    return fd >= 0 || errno != ENOENT ? fd : open_if_untouched(from, SIDE_DRAFT, entry);
}

int original_read(struct originals *from, const struct entry *entry, struct pool *pool, buffer *out)
{
    const struct state *state = &entry->state;
    size_t size = S_ISREG(state->mode) ? (size_t)state->size : strlen(entry->target);
    if (entry->bytes || !S_ISREG(state->mode)) {
        *out = (buffer){(char *)(entry->bytes ? entry->bytes : entry->target), size};
        return 0;
    }
    errno = ENOENT;
    AUTO_FD int fd = size > MEMORY_LIMIT ? -1 : open_on_disk(from, entry);
    if (fd < 0)
        return state->pack == PACK_BLOB ? blob_read(from, entry->target, pool, out) : -1;
    *out = (buffer){pool_alloc(pool, size + 1), size, size + 1};
    errno = ENOENT; /* if it is shorter, it has changed */
    return pread(fd, out->items, size, state->offset) == state->size ? 0 : -1;
}

int original_open(struct originals *from, const struct entry *entry)
{
    AUTO_POOL struct pool pool = {0};
    buffer bytes;
    if (!entry->bytes && (!entry->state.pack || entry->state.pack == PACK_BLOB)) {
        int fd = open_on_disk(from, entry);
        if (fd >= 0 || !entry->state.pack)
            return fd;
    }
    return original_read(from, entry, &pool, &bytes) < 0 ? -1
                                                         : memory_file(bytes.items, bytes.count);
}

static int files_equal(int a, int b, off_t size)
{
    char x[1 << 16], y[sizeof(x)];
    for (off_t at = 0; at < size; at += (off_t)sizeof(x)) {
        off_t next_a = at ? seek(a, at, SEEK_DATA, size) : 0;
        off_t next_b = at ? seek(b, at, SEEK_DATA, size) : 0;
        if ((at = MIN(next_a, next_b)) < 0)
            return -1;
        size_t length = MIN((size_t)(size - at), sizeof(x));
        ssize_t got_a = pread(a, x, length, at), got_b = pread(b, y, length, at);
        if (got_a < 0 || got_b < 0)
            return -1;
        if ((size_t)got_a != length || got_b != got_a || memcmp(x, y, length) != 0)
            return 0;
    }
    return 1;
}

void originals_note_failure(struct originals *from, const char *path)
{
    if (from->unread)
        return;
    from->unread_why = errno;
    from->unread = pool_strdup(from->git->pool, path);
}

bool originals_equal(struct originals *from, const struct entry *a, const struct entry *b)
{
    const struct state *x = &a->state, *y = &b->state;
    if ((x->mode & S_IFMT) != (y->mode & S_IFMT))
        return false;
    if (!S_ISREG(x->mode))
        return !S_ISLNK(x->mode) || same(a->target, b->target);
    if (x->size != y->size)
        return false;
    for (size_t side = 0; side < LENGTH(x->stamps); side++)
        if (x->stamps[side].inode && stamps_equal(x->stamps[side], y->stamps[side]))
            return true;
    AUTO_FD int first = original_open(from, a);
    AUTO_FD int second = first < 0 ? -1 : original_open(from, b);
    int equal = second < 0 ? -1 : files_equal(first, second, x->size);
    if (equal < 0 && errno != ENOENT)
        originals_note_failure(from, a->path);
    return equal > 0;
}
