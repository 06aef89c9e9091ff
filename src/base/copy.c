/* file_put and tree_copy. The destination may be hostile too, so each path is opened afresh beneath
 * it. */
#include "base/tree.h"

#include <errno.h>
#include <linux/fs.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"

static int copy_bytes(int in, int out)
{
    struct stat st;
    /* On Btrfs and XFS, FICLONE lets the copy share the original's blocks. */
    ssize_t sent = fstat(in, &st) < 0 ? -1 : ioctl(out, FICLONE, in) < 0;
    while (sent > 0)
        sent = sendfile(out, in, NULL, 1 << 30);
    return sent < 0 ? -1 : futimens(out, (struct timespec[]){{0, UTIME_OMIT}, st.st_mtim});
}

int file_put(int dir, const char *name, int in, const char *text, mode_t mode)
{
    AUTO_POOL struct pool pool = {0};
    const char *partial = pool_printf(&pool, ".crewrt-%s", random_word(&pool));
    AUTO_FD int out = open_beneath(dir, partial, O_WRONLY | O_CREAT | O_EXCL);
    if (out < 0)
        return -1;
    if ((text ? fd_write_all(out, text, strlen(text)) : copy_bytes(in, out)) == 0 &&
        fchmod(out, mode) == 0 && renameat(dir, partial, dir, name) == 0)
        return 0;
    int saved = errno;
    (void)unlinkat(dir, partial, 0);
    errno = saved;
    return -1;
}

static int copy_entry(const struct tree_entry *entry, void *context)
{
    mode_t mode = entry->stat.stx_mode;
    if (entry->leaving || (S_ISDIR(mode) && !entry->depth))
        return 0;
    AUTO_POOL struct pool pool = {0};
    const char *above = strchr(entry->path, '/') ? path_parent(&pool, entry->path) : ".";
    AUTO_FD int parent = open_beneath(*(int *)context, above, O_PATH | O_DIRECTORY);
    struct stat there;
    if (parent < 0)
        return -1;
    if (fstatat(parent, entry->name, &there, AT_SYMLINK_NOFOLLOW) == 0)
        return S_ISDIR(there.st_mode) ? 0 : TREE_SKIP;

    int result = 0;
    if (S_ISDIR(mode)) {
        result = mkdirat(parent, entry->name, (mode & 0777) | 0700);
    } else if (S_ISLNK(mode)) {
        const char *target = read_link(&pool, entry->dir, entry->name);
        result = target ? symlinkat(target, parent, entry->name) : -1;
    } else if (S_ISREG(mode)) {
        AUTO_FD int in = open_beneath(entry->dir, entry->name, O_RDONLY | O_NONBLOCK | O_NOCTTY);
        result = in < 0 ? -1 : file_put(parent, entry->name, in, NULL, mode & 0777);
    }
    return result < 0 && errno != EEXIST ? -1 : 0;
}

int tree_copy(int dir, const char *name, int into, const char *doing)
{
    return tree_walk(dir, name, &(struct tree_walk){copy_entry, &into, false, doing});
}
