/* Paths are judged by what they lead to now, so a swap of any folder above one shows too. */
#include "supervise/seals.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "git/harmless.h"
#include "state/quarantine.h"

enum {
    TEXT_LIMIT = 16 << 20
};

/* The outermost writable folder above the path, or NULL. */
static const char *writable_top(const struct layout *layout, const char *path)
{
    const char *top = NULL;
    for (const struct mount *mount = layout_mount_at(layout, path); mount != layout->mounts.items;
         mount = &layout->mounts.items[mount->parent])
        if (mount->kind == MOUNT_WRITE && !same(mount->path, path))
            top = mount->path;
    return top;
}

static int seal_add(struct seals *seals, const struct plan *plan, const char *path,
                    struct error *err)
{
    const char *top = writable_top(&plan->layout, path);
    struct stat st;
    if (!top || (seals->list.count && same(vec_last(&seals->list)->path, path)))
        return 0;
    int fd = stat(top, &st) < 0 ? -1 : open_direct(AT_FDCWD, path, O_PATH | O_NOFOLLOW);
    if (fd < 0)
        return fail(err, "cannot keep hold of %s: %m; try again", path);
    vec_push(&seals->pool, &seals->list, (struct seal){path, top, st.st_ino, fd});
    return 0;
}

/* Rules come sorted, so a folder is put back before what lies in it is looked at. */
int seals_open(struct seals *seals, const struct plan *plan, struct error *err)
{
    vec_each (rule, &plan->layout.rules) {
        if (!plan->nesting || !(rule->flags & RULE_ABSENT))
            continue;
        vec_each (link, &rule->at.links)
            if (seal_add(seals, plan, link->path, err) < 0)
                return -1;
        if (rule->at.presence == PATH_FOUND && seal_add(seals, plan, rule->at.path, err) < 0)
            return -1;
    }
    return 0;
}

void seals_close(struct seals *seals)
{
    vec_each (seal, &seals->list) {
        fd_close(&seal->original);
        pool_release(&seal->pool);
    }
    pool_release(&seals->pool);
    *seals = (struct seals){0};
}

static int read_text(struct pool *pool, int file, buffer *out)
{
    struct stat st;
    if (fstat(file, &st) < 0 || !S_ISREG(st.st_mode))
        return -1;
    AUTO_FD int fd = open(fd_path(file).text, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    return fd < 0 ? -1 : fd_read_all(pool, fd, TEXT_LIMIT, out);
}

static int trusted_text(struct pool *pool, const struct seal *seal, buffer *out)
{
    *out = seal->accepted;
    return out->items ? 0 : read_text(pool, seal->original, out);
}

/* A file may stand if it says the same, or if it is git's config with an everyday change. The text
 * is kept, since the command may hold the new file open for writing. */
static bool may_stand(struct pool *pool, struct seal *seal, int found)
{
    buffer before, after;
    if (trusted_text(pool, seal, &before) < 0 || read_text(pool, found, &after) < 0)
        return false;
    if (before.count == after.count && memcmp(before.items, after.items, after.count) == 0)
        return true;
    const char *name = path_name(seal->path);
    bool is_config = (has_suffix(name, "config") || same(name, "config.worktree")) &&
                     !after_prefix(before.items, "#!");
    if (!is_config || strlen(after.items) != after.count ||
        !git_change_is_harmless(before.items, after.items))
        return false;
    pool_release(&seal->pool);
    seal->accepted = (buffer){0};
    buffer_add(&seal->pool, &seal->accepted, after.items, after.count);
    return true;
}

static int write_back(struct pool *pool, const struct seal *seal, const struct reach *at,
                      mode_t mode)
{
    const char *partial = pool_printf(pool, ".crewrt-%s", random_word(pool));
    buffer text;
    if (trusted_text(pool, seal, &text) < 0)
        return -1;
    AUTO_FD int fd = open_direct(at->dir, partial, O_WRONLY | O_CREAT | O_EXCL);
    if (fd >= 0 && fd_write_all(fd, text.items, text.count) == 0 && fchmod(fd, mode & 0777) == 0 &&
        renameat(at->dir, partial, at->dir, at->name) == 0)
        return 0;
    (void)unlinkat(at->dir, partial, 0);
    return -1;
}

static bool is_same_file(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

/* If the command swaps it again meanwhile, the next check finds a stranger in its place. */
static int move_back(struct pool *pool, const struct seal *seal, const struct reach *to,
                     const struct stat *was)
{
    const char *now = read_link(pool, AT_FDCWD, fd_path(seal->original).text);
    AUTO_FD int from = now ? open_direct(AT_FDCWD, path_parent(pool, now), O_PATH) : -1;
    struct stat is;
    if (from < 0 || fstatat(from, path_name(now), &is, AT_SYMLINK_NOFOLLOW) < 0 ||
        !is_same_file(was, &is))
        return -1;
    return renameat(from, path_name(now), to->dir, to->name);
}

static bool put_back(struct pool *pool, const struct seal *seal, const struct stat *was)
{
    struct reach at;
    if (path_reach(pool, seal->path, &at) < 0)
        return false;
    AUTO_FD int dir = at.dir;
    if (!at.last)
        return false;
    fd_give_owner(dir, S_IRWXU);
    if (S_ISREG(was->st_mode))
        return write_back(pool, seal, &at, was->st_mode) == 0;
    const char *target = S_ISLNK(was->st_mode) ? read_link(pool, seal->original, "") : NULL;
    return (target ? symlinkat(target, dir, at.name) : move_back(pool, seal, &at, was)) == 0;
}

static bool is_same_link(struct pool *pool, int a, int b)
{
    const char *first = read_link(pool, a, ""), *second = read_link(pool, b, "");
    return first && second && same(first, second);
}

/* Without either of these files, git would look in other places. */
static bool is_missed(const struct seal *seal, const struct stat *was)
{
    const char *name = path_name(seal->path);
    return S_ISDIR(was->st_mode) || same(name, "config") || same(name, "commondir");
}

/* The command may have closed a folder on the way. */
static int open_current(struct pool *pool, const char *path)
{
    struct reach at;
    int fd = open_direct(AT_FDCWD, path, O_PATH | O_NOFOLLOW);
    if (fd >= 0 || errno != EACCES || path_reach(pool, path, &at) < 0)
        return fd;
    fd_close(&at.dir);
    return open_direct(AT_FDCWD, path, O_PATH | O_NOFOLLOW);
}

/* Only the host can make a new workspace, or empty worktrees/, which git then removes. */
static bool host_began_anew(const struct seal *seal, const struct stat *was)
{
    struct stat top;
    if (lstat(seal->top, &top) == 0 && top.st_ino != seal->top_inode)
        return true;
    return S_ISDIR(was->st_mode) && !was->st_nlink && same(path_name(seal->path), "worktrees");
}

const char *seal_check(struct pool *pool, struct seal *seal, const struct folder *state,
                       const char *run)
{
    AUTO_FD int found = open_current(pool, seal->path);
    bool missing = found < 0 && errno != ELOOP;
    struct stat was, is;
    if (fstat(seal->original, &was) < 0 ||
        (found >= 0 && fstat(found, &is) == 0 && is_same_file(&was, &is)) ||
        host_began_anew(seal, &was))
        return NULL;
    if (missing && is_missed(seal, &was) && put_back(pool, seal, &was))
        return pool_printf(pool, "%s went missing during run %s, and is back", seal->path, run);
    if (missing || is_same_link(pool, seal->original, found) || may_stand(pool, seal, found))
        return NULL;

    const char *place = quarantine_take(pool, state, run, seal->path);
    if (!place)
        return NULL;
    return pool_printf(pool,
                       "%s was replaced during run %s, which with nesting the command can do; the "
                       "new one is in quarantine at %s, and the old one %s",
                       seal->path, run, place,
                       put_back(pool, seal, &was) ? "is back" : "could not be put back");
}

const char *seal_report(struct pool *pool, const struct plan *plan, const struct mount *mount)
{
    const struct rule *rule = mount->rule;
    struct stat st;
    if (!plan->nesting || !mount->guarded || rule->origin.layer == LAYER_BUILT_IN ||
        !rule->at.inode || !writable_top(&plan->layout, mount->path) ||
        (lstat(mount->path, &st) == 0 && st.st_ino == rule->at.inode))
        return NULL;
    return pool_printf(
        pool,
        "%s (%s) was moved or replaced during the run; if you did not do that, the "
        "command did, as nesting lets it: check the path, and set process.nesting = no",
        mount->path, origin_text(pool, &rule->origin));
}
