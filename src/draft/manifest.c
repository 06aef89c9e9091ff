/* No command can reach these files. They are in the machine's own byte order. */
#include "draft/manifest.h"

#include <errno.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "draft/walk.h"

#define VERSION_LINE "crewrt draft 2\n"
#define VERSION_1_LINE "crewrt draft 1\n" /* it has no tips, no flags and one entry a path */

enum {
    FLAGS_SHIFT = 16 /* the file holds the flags in the mode's upper half */
};

struct stored_stamp stamp_of(const struct stat *st)
{
    return (struct stored_stamp){st->st_ino,
                                 st->st_ctim.tv_sec * 1000000000LL + st->st_ctim.tv_nsec};
}

bool stamps_equal(struct stored_stamp a, struct stored_stamp b)
{
    return a.inode == b.inode && a.ctime == b.ctime;
}

uint32_t mode_kept(mode_t mode)
{
    return S_ISDIR(mode) || S_ISREG(mode) || S_ISLNK(mode) ? mode & (S_IFMT | 0777) : 0;
}

static void add_entry(struct pool *pool, const struct draft *draft, struct entry entry,
                      entries *out)
{
    if (entry.flags & ENTRY_PENDING) {
        const char *staged = pool_printf(pool, "%s/" DRAFT_INCOMING "/%ju", draft->path,
                                         (uintmax_t)entry.state.stamps[SIDE_DRAFT].inode);
        struct stat st;
        if (!out->count || lstat(staged, &st) == 0 || errno != ENOENT)
            return;
        entry.flags &= ~(uint32_t)ENTRY_PENDING;
        entry.state.stamps[SIDE_DRAFT] = (struct stored_stamp){0};
        out->count--;
    }
    vec_push(pool, out, entry);
}

/* Two NULs follow `end`, so a file that was cut short cannot lead past the memory. */
static bool parse(struct pool *pool, const struct draft *draft, const char *bytes, const char *end,
                  struct base *out)
{
    const char *at = after_prefix(bytes, VERSION_LINE);
    *out = (struct base){.tips = at ? at : ""};
    at = at ? strchr(at, '\0') + 1 : after_prefix(bytes, VERSION_1_LINE);
    while (at && end - at > (ptrdiff_t)sizeof(struct state)) {
        struct entry entry = {.path = at + sizeof(struct state)};
        memcpy(&entry.state, at, sizeof(struct state));
        entry.target = strchr(entry.path, '\0') + 1;
        at = strchr(entry.target, '\0') + 1;
        if (!path_stays_below(entry.path))
            return false;
        entry.flags = entry.state.mode >> FLAGS_SHIFT;
        entry.state.mode &= (1U << FLAGS_SHIFT) - 1;
        add_entry(pool, draft, entry, &out->entries);
    }
    return at == end;
}

int manifest_read(struct pool *pool, const struct draft *draft, struct base *out, struct error *err)
{
    const char *path = draft_part(pool, draft, DRAFT_MANIFEST);
    struct stat st;
    AUTO_FD int fd = file_open(AT_FDCWD, path, &st);
    char *bytes = fd < 0 ? NULL : pool_alloc(pool, (size_t)st.st_size + 2);
    if (!bytes || read(fd, bytes, (size_t)st.st_size) < 0)
        return fail(err, "cannot read %s: %m", path);
    if (!parse(pool, draft, bytes, bytes + st.st_size, out))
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

int manifest_write(struct pool *pool, const struct draft *draft, const struct base *base,
                   struct error *err)
{
    const char *path = draft_part(pool, draft, DRAFT_MANIFEST);
    buffer bytes = {0};
    buffer_add(pool, &bytes, VERSION_LINE, strlen(VERSION_LINE));
    buffer_add(pool, &bytes, base->tips, strlen(base->tips) + 1);
    vec_each (entry, &base->entries) {
        struct state state = entry->state;
        state.mode |= entry->flags << FLAGS_SHIFT;
        buffer_add(pool, &bytes, (const char *)&state, sizeof(state));
        buffer_add(pool, &bytes, entry->path, strlen(entry->path) + 1);
        buffer_add(pool, &bytes, entry->target, strlen(entry->target) + 1);
    }
    if (file_replace(pool, path, &bytes) < 0)
        return fail(err, "cannot write %s: %m", path);
    await_tick(path);
    return 0;
}
