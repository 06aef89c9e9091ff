/* Both the run's layer and the kept one are hostile, so each path is opened afresh beneath its top.
 * overlayfs marks a removed file with a device numbered 0, a whiteout, and a folder that was
 * removed and made again as opaque. */
#include "copies/layers.h"

#include <errno.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/path.h"
#include "base/report.h"
#include "base/text.h"
#include "base/tree.h"

/* On a kept file, this attribute names the version of the host's file that it hides. */
#define HOST_STAMP "user.crewrt.host"
/* An unused layer waits under this name, since making and removing folders is slow. */
#define SPARE "spare"
#define OLD_WORK "old"

struct layers {
    int host, kept;
};

const char *changes_stamp(struct pool *pool, const struct stat *st)
{
    return pool_printf(pool, "%ju %jd %jd.%ld", (uintmax_t)st->st_ino, (intmax_t)st->st_size,
                       (intmax_t)st->st_mtim.tv_sec, st->st_mtim.tv_nsec);
}

/* Its mode is 0 if there is none. */
static struct stat stat_beneath(int dir, const char *path)
{
    AUTO_FD int fd = open_beneath(dir, path, O_PATH | O_NOFOLLOW);
    struct stat st;
    return fd >= 0 && fstat(fd, &st) == 0 ? st : (struct stat){0};
}

static int keep_entry(const struct tree_entry *entry, void *context)
{
    const struct layers *layers = context;
    if (entry->leaving || !entry->depth)
        return 0;
    AUTO_POOL struct pool pool = {0};
    const char *above = entry->depth > 1 ? path_parent(&pool, entry->path) : ".";
    AUTO_FD int parent = open_beneath(layers->kept, above, O_PATH | O_DIRECTORY);
    AUTO_FD int fd = open_beneath(entry->dir, entry->name, O_PATH | O_NOFOLLOW);
    if (parent < 0 || fd < 0)
        return -1;
    mode_t mode = entry->stat.stx_mode;
    struct stat host = stat_beneath(layers->host, entry->path);
    struct stat kept = stat_beneath(parent, entry->name);
    fd_give_owner(parent, 0700);
    if (S_ISDIR(mode))
        fd_give_owner(fd, 0700);
    if (S_ISDIR(mode) && getxattr(fd_path(fd).text, "user.overlay.opaque", NULL, 0) < 0) {
        if (S_ISDIR(kept.st_mode))
            return 0;
        if (S_ISDIR(host.st_mode) && !kept.st_mode)
            return mkdirat(parent, entry->name, mode | 0700) < 0 && errno != EEXIST ? -1 : 0;
    }

    bool is_idle_whiteout = S_ISCHR(mode) && !host.st_mode;
    if (kept.st_mode && (S_ISDIR(kept.st_mode) || S_ISDIR(mode) || is_idle_whiteout) &&
        tree_remove(parent, entry->name, &(uint64_t){0}, NULL) < 0)
        return -1;
    if (S_ISREG(mode) && host.st_mode) {
        const char *stamp = changes_stamp(&pool, &host);
        (void)setxattr(fd_path(fd).text, HOST_STAMP, stamp, strlen(stamp), 0);
    }
    if (!is_idle_whiteout && renameat(entry->dir, entry->name, parent, entry->name) < 0)
        return -1;
    return TREE_SKIP;
}

/* Only folders that the host has too are entered, so a toolchain installed inside costs nothing. */
static int forget_if_outdated(const struct tree_entry *entry, void *context)
{
    const struct layers *layers = context;
    mode_t mode = entry->stat.stx_mode;
    if (entry->leaving || !entry->depth)
        return 0;
    struct stat host = stat_beneath(layers->host, entry->path);
    if (S_ISDIR(mode))
        return S_ISDIR(host.st_mode) ? 0 : TREE_SKIP;
    AUTO_POOL struct pool pool = {0};
    AUTO_FD int fd = open_beneath(entry->dir, entry->name, O_PATH | O_NOFOLLOW);
    const struct statx_timestamp *removed = &entry->stat.stx_ctime;
    char had[128] = "";
    bool outdated = false;
    if (S_ISCHR(mode))
        outdated = !host.st_mode ||
                   (S_ISREG(host.st_mode) && (host.st_ctim.tv_sec == removed->tv_sec
                                                  ? host.st_ctim.tv_nsec > removed->tv_nsec
                                                  : host.st_ctim.tv_sec > removed->tv_sec));
    else if (S_ISREG(mode) && getxattr(fd_path(fd).text, HOST_STAMP, had, sizeof(had) - 1) > 0)
        outdated = host.st_mode && !same(had, changes_stamp(&pool, &host));
    if (outdated)
        (void)unlinkat(entry->dir, entry->name, 0);
    return 0;
}

static int walk(const struct changes *changes, const char *top,
                int (*visit)(const struct tree_entry *entry, void *context))
{
    AUTO_FD int host = open_direct(AT_FDCWD, changes->host, O_PATH | O_DIRECTORY);
    AUTO_FD int kept = open_direct(AT_FDCWD, changes->kept, O_PATH | O_DIRECTORY);
    AUTO_FD int dir = open_direct(AT_FDCWD, top, O_PATH | O_DIRECTORY);
    if (dir < 0)
        return errno == ENOENT ? 0 : -1;
    fd_give_owner(dir, 0700);
    struct tree_walk how = {visit, &(struct layers){host, kept}};
    return host < 0 || kept < 0 ? -1 : tree_walk(dir, ".", &how);
}

static bool keep_upper(const struct changes *changes, const char *folder)
{
    AUTO_POOL struct pool pool = {0};
    if (!changes->lasts || walk(changes, path_join(&pool, folder, "upper"), keep_entry) == 0)
        return true;
    report_warning("cannot keep the changes to the private %s: %m; they wait in %s, and the "
                   "next run tries again",
                   changes->host, folder);
    return false;
}

static void remove_layer(const char *folder)
{
    AUTO_POOL struct pool pool = {0};
    AUTO_FD int parent = open_direct(AT_FDCWD, path_parent(&pool, folder), O_PATH | O_DIRECTORY);
    (void)tree_remove(parent, path_name(folder), &(uint64_t){0}, NULL);
}

static int lock_layer(const char *folder, int flags)
{
    AUTO_FD int fd = open_direct(AT_FDCWD, folder, O_RDONLY | O_DIRECTORY);
    return fd < 0 || TEMP_FAILURE_RETRY(flock(fd, LOCK_EX | flags)) < 0 ? -1 : fd_take(&fd);
}

static int make_layer(const struct changes *changes, int parent)
{
    struct stat host;
    if (stat(changes->host, &host) < 0)
        return -1;
    mode_t mode = (host.st_mode & 0777) | 0700;
    if (renameat(parent, SPARE, AT_FDCWD, changes->folder) == 0)
        return chmod(changes->upper, mode);
    return mkdir(changes->folder, 0700) < 0 || mkdir(changes->upper, mode) < 0
               ? -1
               : mkdir(changes->work, 0700);
}

int changes_begin(struct pool *pool, const char *parent, const char *run, struct changes *changes,
                  struct error *err)
{
    AUTO_FOLDER struct folder made = NO_FOLDER;
    strings runs = {0};
    if (folder_make_path(pool, parent, &made, err) < 0)
        return -1;
    if (dir_list(pool, made.fd, ".", &runs) < 0)
        return fail(err, "cannot list %s: %m", parent);
    vec_each (other, &runs) {
        const char *folder = path_join(pool, parent, *other);
        AUTO_FD int lock = same(*other, SPARE) ? -1 : lock_layer(folder, LOCK_NB);
        if (lock >= 0 && keep_upper(changes, folder))
            remove_layer(folder);
    }
    (void)walk(changes, changes->kept, forget_if_outdated);

    changes->folder = path_join(pool, parent, run);
    changes->upper = path_join(pool, changes->folder, "upper");
    changes->work = path_join(pool, changes->folder, "work");
    if (make_layer(changes, made.fd) < 0 || (changes->lock = lock_layer(changes->folder, 0)) < 0)
        return fail(err, "cannot make a layer for %s in %s: %m", changes->host, parent);
    return 0;
}

void changes_tidy(const struct changes *changes)
{
    (void)tree_remove(changes->lock, OLD_WORK, &(uint64_t){0}, NULL);
}

/* overlayfs refuses a work folder that a volatile mount has left its mark in. */
static bool keep_as_spare(const struct changes *changes)
{
    static const char *const marks[] = {"incompat", "volatile"};
    AUTO_POOL struct pool pool = {0};
    AUTO_FD int upper = open_beneath(changes->lock, "upper", O_PATH | O_DIRECTORY);
    AUTO_FD int work = open_beneath(changes->lock, "work/work", O_PATH | O_DIRECTORY);
    strings entries;
    if (upper < 0 || work < 0 || dir_list(&pool, upper, ".", &entries) < 0)
        return false;
    vec_each (entry, &entries)
        if (tree_remove(upper, *entry, &(uint64_t){0}, NULL) < 0)
            return false;
    /* overlayfs leaves its folders closed, and a plain rm -r should be able to remove them. */
    for (size_t i = 0; work >= 0 && i < LENGTH(marks); i++) {
        fd_give_owner(work, 0700);
        fd_replace(&work, open_beneath(work, marks[i], O_PATH | O_DIRECTORY));
    }
    fd_give_owner(work, 0700);
    return renameat(changes->lock, "work/work", changes->lock, OLD_WORK) == 0 &&
           rename(changes->folder, path_join(&pool, path_parent(&pool, changes->folder), SPARE)) ==
               0;
}

void changes_end(struct changes *changes)
{
    if (keep_upper(changes, changes->folder) && !(changes->lasts && keep_as_spare(changes)))
        remove_layer(changes->folder);
    fd_close(&changes->lock);
}
