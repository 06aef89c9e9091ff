/* The walk keeps one descriptor however deep it goes. It climbs by "..", and checks that it came
 * back to the folder it left, so a rename cannot lead it out. */
#include "base/tree.h"

#include <errno.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/report.h"
#include "base/text.h"

struct level {
    struct pool pool;
    strings names;
    size_t next, path_length;
    struct tree_entry folder;
};

struct walker {
    const struct tree_walk *walk;
    struct pool pool;
    VEC(struct level) levels;
    buffer path;
    int top, dir; /* `dir` is the last level's */
    size_t seen;
};

static int visit(struct walker *w, struct tree_entry *entry)
{
    entry->dir = w->levels.count ? w->dir : w->top;
    entry->depth = w->levels.count;
    entry->path = buffer_text(&w->path);
    if (w->walk->doing && ++w->seen % 64 == 0)
        report_progress(w->walk->doing, w->seen);
    return w->walk->visit(entry, w->walk->context);
}

static int descend(struct walker *w, const struct tree_entry *entry)
{
    struct level level = {.folder = *entry, .path_length = w->path.count};
    mode_t mode = entry->stat.stx_mode & 07777;
    AUTO_FD int fd = open_beneath(entry->dir, entry->name, O_PATH | O_DIRECTORY);
    if (fd < 0 || (w->walk->unlock && (mode & 0700) != 0700 && fd_chmod(fd, mode | 0700) < 0) ||
        dir_list(&level.pool, fd, ".", &level.names) < 0) {
        pool_release(&level.pool);
        return errno == ENOENT || (errno == EACCES && !w->walk->unlock) ? 0 : -1;
    }
    fd_replace(&w->dir, fd_take(&fd));
    vec_push(&w->pool, &w->levels, level);
    return 0;
}

static int enter(struct walker *w, const char *name)
{
    struct tree_entry entry = {.name = name};
    if (statx(w->levels.count ? w->dir : w->top, name, AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT,
              STATX_BASIC_STATS, &entry.stat) < 0)
        return errno == ENOENT ? 0 : -1;
    if (entry.stat.stx_attributes & STATX_ATTR_MOUNT_ROOT && !same(name, "."))
        return 0;
    int answer = visit(w, &entry);
    if (answer == 0 && S_ISDIR(entry.stat.stx_mode))
        return descend(w, &entry);
    return answer < 0 ? -1 : 0;
}

static int leave(struct walker *w)
{
    struct tree_entry entry = vec_last(&w->levels)->folder;
    pool_release(&vec_last(&w->levels)->pool);
    if (--w->levels.count) {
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

int tree_walk(int dir, const char *name, const struct tree_walk *walk)
{
    struct walker w = {.walk = walk, .top = dir, .dir = -1};
    int result = enter(&w, name);
    while (result == 0 && w.levels.count)
        result = step(&w);
    int saved = errno;
    vec_each (level, &w.levels)
        pool_release(&level->pool);
    pool_release(&w.pool);
    fd_close(&w.dir);
    errno = saved;
    return result;
}

/* Each name of a hard-linked file bears its share. */
static int measure(const struct tree_entry *entry, void *context)
{
    const struct statx *st = &entry->stat;
    if (!entry->leaving)
        *(uint64_t *)context +=
            st->stx_blocks * 512 / (S_ISDIR(st->stx_mode) || !st->stx_nlink ? 1 : st->stx_nlink);
    return 0;
}

int tree_measure(int dir, const char *name, uint64_t *bytes, const char *doing)
{
    return tree_walk(dir, name, &(struct tree_walk){measure, bytes, false, doing});
}

/* A folder that holds a mount stays, and the walk goes on. */
static int remove_entry(const struct tree_entry *entry, void *context)
{
    bool folder = S_ISDIR(entry->stat.stx_mode);
    if (folder && !entry->leaving)
        return 0;
    if (unlinkat(entry->dir, entry->name, folder ? AT_REMOVEDIR : 0) < 0)
        return errno == ENOENT || (errno == ENOTEMPTY && entry->depth) ? 0 : -1;
    if (folder || entry->stat.stx_nlink == 1)
        *(uint64_t *)context += entry->stat.stx_blocks * 512;
    return 0;
}

int tree_remove(int dir, const char *name, uint64_t *bytes, const char *doing)
{
    return tree_walk(dir, name, &(struct tree_walk){remove_entry, bytes, true, doing});
}
