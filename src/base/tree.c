/* A walk needs one descriptor however deep it goes. It climbs by "..", and checks that it came
 * back to the folder it left, so a rename cannot lead it out. */
#include "base/tree.h"

#include <errno.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/path.h"
#include "base/report.h"
#include "base/text.h"

struct level {
    struct pool pool;
    strings names;
    size_t next, path_length;
    struct tree_entry folder;
    int above; /* the level above if it is held open, or -1 */
};

struct walker {
    const struct tree_walk *walk;
    struct pool pool;
    VEC(struct level) levels;
    buffer path;
    int top, dir; /* `dir` is the last level's */
    size_t seen, mounts;
};

static int visit(struct walker *w, struct tree_entry *entry)
{
    entry->dir = w->levels.count ? w->dir : w->top;
    entry->depth = w->levels.count;
    entry->path = buffer_text(&w->path);
    if (w->walk->doing && !entry->leaving && ++w->seen % 64 == 0)
        report_progress(w->walk->doing, w->seen);
    return w->walk->visit(entry, w->walk->context);
}

/* The index of the first of a folder's names that the walk has not passed. */
static size_t first_ahead(const struct walker *w, const strings *names)
{
    const char *rest = w->walk->from;
    if (rest && w->path.count)
        rest = path_below(rest, buffer_text(&w->path));
    size_t first = 0, length = rest ? strcspn(rest, "/") : 0;
    while (length && first < names->count && strncmp(names->items[first], rest, length) < 0)
        first++;
    return first;
}

static int fail_to_read(const struct walker *w)
{
    return w->walk->unreadable ? w->walk->unreadable(buffer_text(&w->path), w->walk->context) : -1;
}

static int descend(struct walker *w, const struct tree_entry *entry)
{
    struct level level = {.folder = *entry, .path_length = w->path.count};
    mode_t mode = entry->stat.stx_mode & 07777;
    bool may_cross = *entry->name == '/' || w->walk->enters_mounts;
    AUTO_FD int fd =
        (may_cross ? open_direct : open_beneath)(entry->dir, entry->name, O_PATH | O_DIRECTORY);
    if (fd >= 0 && w->walk->unlock && (mode & 0700) != 0700)
        (void)fd_chmod(fd, mode | 0700);
    if (fd < 0 || dir_list(&level.pool, fd, ".", &level.names) < 0) {
        pool_release(&level.pool);
        /* The folder has just been removed, or something else has taken its place. */
        if (errno == ENOENT || errno == ENOTDIR || errno == ELOOP)
            return 0;
        return errno == EACCES && !w->walk->unreadable ? 0 : fail_to_read(w);
    }
    level.above = w->walk->holds_levels ? fd_take(&w->dir) : -1;
    level.next = first_ahead(w, &level.names);
    fd_replace(&w->dir, fd_take(&fd));
    vec_push(&w->pool, &w->levels, level);
    return 0;
}

static int enter(struct walker *w, const char *name)
{
    struct tree_entry entry = {.name = name};
    if (statx(w->levels.count ? w->dir : w->top, name, AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT,
              STATX_BASIC_STATS, &entry.stat) < 0)
        return errno == ENOENT ? 0 : fail_to_read(w);
    if (entry.stat.stx_attributes & STATX_ATTR_MOUNT_ROOT && !same(name, ".") &&
        !w->walk->enters_mounts) {
        w->mounts++;
        return 0;
    }
    int answer = visit(w, &entry);
    if (answer == 0 && S_ISDIR(entry.stat.stx_mode))
        return descend(w, &entry);
    return answer < 0 ? -1 : 0;
}

static int leave(struct walker *w)
{
    struct tree_entry entry = vec_last(&w->levels)->folder;
    int above = vec_last(&w->levels)->above;
    pool_release(&vec_last(&w->levels)->pool);
    w->levels.count--;
    if (above >= 0) {
        fd_replace(&w->dir, above);
    } else if (w->levels.count) {
        const struct statx *was = &vec_last(&w->levels)->folder.stat;
        struct stat st;
        fd_replace(&w->dir, openat(w->dir, "..", O_PATH | O_DIRECTORY | O_CLOEXEC));
        if (w->dir < 0 || fstat(w->dir, &st) < 0)
            return -1;
        if (st.st_ino != was->stx_ino ||
            st.st_dev != makedev(was->stx_dev_major, was->stx_dev_minor)) {
            errno = ESTALE;
            return -1;
        }
    }
    entry.leaving = true;
    return visit(w, &entry) < 0 ? -1 : 0;
}

static int step(struct walker *w)
{
    struct level *level = vec_last(&w->levels);
    w->path.count = level->path_length;
    buffer_add(&w->pool, &w->path, "", 0);
    if (level->next == level->names.count)
        return leave(w);
    const char *name = level->names.items[level->next++];
    buffer_add(&w->pool, &w->path, "/", w->path.count ? 1 : 0);
    buffer_add(&w->pool, &w->path, name, strlen(name));
    return enter(w, name);
}

static int walk_tree(int dir, const char *name, const struct tree_walk *walk, size_t *mounts)
{
    struct walker w = {.walk = walk, .top = dir, .dir = -1};
    int result = enter(&w, name);
    while (result == 0 && w.levels.count)
        result = step(&w);
    int saved = errno;
    vec_each (level, &w.levels) {
        pool_release(&level->pool);
        fd_close(&level->above);
    }
    pool_release(&w.pool);
    fd_close(&w.dir);
    *mounts = w.mounts;
    errno = saved;
    return result;
}

int tree_walk(int dir, const char *name, const struct tree_walk *walk)
{
    return walk_tree(dir, name, walk, &(size_t){0});
}

uint64_t tree_entry_bytes(const struct tree_entry *entry)
{
    const struct statx *st = &entry->stat;
    return st->stx_blocks * 512 / (S_ISDIR(st->stx_mode) || !st->stx_nlink ? 1 : st->stx_nlink);
}

static int measure(const struct tree_entry *entry, void *context)
{
    if (!entry->leaving)
        *(uint64_t *)context += tree_entry_bytes(entry);
    return 0;
}

int tree_measure(int dir, const char *name, uint64_t *bytes, const char *doing)
{
    return tree_walk(dir, name, &(struct tree_walk){measure, bytes, false, doing});
}

struct removal {
    uint64_t bytes;
    int problem; /* the first errno, since the failures of the folders above follow from it */
};

/* A folder is tried at once, since an empty one can go even if it cannot be entered. */
static int remove_entry(const struct tree_entry *entry, void *context)
{
    struct removal *removal = context;
    bool folder = S_ISDIR(entry->stat.stx_mode);
    if (unlinkat(entry->dir, entry->name, folder ? AT_REMOVEDIR : 0) == 0) {
        if (folder || entry->stat.stx_nlink == 1)
            removal->bytes += entry->stat.stx_blocks * 512;
        return TREE_SKIP;
    }
    if (errno != ENOENT && !removal->problem && (!folder || entry->leaving))
        removal->problem = errno;
    return 0;
}

int tree_remove(int dir, const char *name, uint64_t *bytes, const char *doing)
{
    struct removal removal = {0};
    struct stat st;
    size_t mounts;
    int result =
        walk_tree(dir, name, &(struct tree_walk){remove_entry, &removal, true, doing}, &mounts);
    *bytes += removal.bytes;
    if (result < 0)
        return -1;
    if (mounts || removal.problem) {
        errno = mounts ? EBUSY : removal.problem;
        return -1;
    }
    /* The walk skips a folder that it cannot enter, so the top may still be there. */
    errno = EACCES;
    return fstatat(dir, name, &st, AT_SYMLINK_NOFOLLOW) == 0 ? -1 : 0;
}

int tree_discard(int dir, const char *name)
{
    return tree_remove(dir, name, &(uint64_t){0}, NULL);
}

int tree_empty(int dir)
{
    AUTO_POOL struct pool pool = {0};
    strings names = {0};
    int result = dir_list(&pool, dir, ".", &names);
    vec_each (name, &names)
        result |= tree_discard(dir, *name);
    return result;
}
