/* A renewal changes both the copy and its base. The new copy is staged beside the bases, then the
 * new base, and the rename that moves the copy into place commits both. After a power cut, a
 * staged base counts if the staged copy has left. */
#include "copies/renew.h"

#include <errno.h>
#include <fnmatch.h>
#include <stdio.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/folders.h"
#include "base/lock.h"
#include "base/path.h"
#include "base/report.h"
#include "base/stamp.h"
#include "base/text.h"
#include "base/tree.h"
#include "copies/merge.h"

#define NEXT_COPY "next-copy"
#define NEXT_BASE "next-base"
#define NEXT_NAME "next-name" /* a link that holds the name of the record */
#define MOUNTED "mounted"

enum {
    ATTEMPTS = 4
};

/* Installs a staged base if the staged copy has been moved into place, and else abandons it. */
static int finish_staged_base(int bases)
{
    AUTO_POOL struct pool pool = {0};
    const char *name = read_link(&pool, bases, NEXT_NAME);
    if (name && !stamp_at(bases, NEXT_COPY, AT_SYMLINK_NOFOLLOW).mode &&
        renameat(bases, NEXT_BASE, bases, name) < 0 && errno != ENOENT)
        return -1;
    return name ? unlinkat(bases, NEXT_NAME, 0) : 0;
}

struct store store_in(struct pool *pool, const char *state, const char *private)
{
    return (struct store){state, path_join(pool, private, "clashes"),
                          path_join(pool, private, "bases"), -1,
                          .lasts = !path_below(private, path_join(pool, state, "private/+run"))};
}

int store_open(struct store *store, struct error *err)
{
    store->bases = folder_lock(AT_FDCWD, store->path, F_WRLCK, true);
    AUTO_FD int made = store->bases < 0 ? folders_make(AT_FDCWD, store->path, 0700) : -1;
    if (made >= 0)
        store->bases = folder_lock(made, ".", F_WRLCK, true);
    if (store->bases < 0 || finish_staged_base(store->bases) < 0)
        return fail(err, "cannot use %s: %m", store->path);
    return 0;
}

void store_close(struct store *store)
{
    folder_unlock(&store->bases);
}

const char *base_name(struct pool *pool, const struct store *store, const char *path)
{
    return text_hash(pool, path_below(path, store->root));
}

int store_tell_other_runs(const struct store *store, const char *path, struct version *version)
{
    AUTO_POOL struct pool pool = {0};
    vec_each (folder, &store->other_runs) {
        const char *name = base_name(&pool, store, path);
        (void)mkdir(*folder, 0700);
        AUTO_FD int dir = open_direct(AT_FDCWD, *folder, O_PATH | O_DIRECTORY);
        if (dir >= 0 && !stamp_at(dir, name, 0).mode && version_save(dir, name, version, false) < 0)
            return -1;
    }
    return 0;
}

void store_give_access(const struct store *store, const char *path, mode_t access)
{
    AUTO_POOL struct pool pool = {0};
    if (!same(path, store->root))
        store_give_access(store, path_parent(&pool, path), 0700);
    AUTO_FD int fd = open_direct(AT_FDCWD, path, O_PATH);
    fd_give_owner(fd, access);
}

int store_open_copy(const struct store *store, const char *path, struct version *out)
{
    if (version_open(path, out) == 0)
        return 0;
    store_give_access(store, path, 0400);
    return version_open(path, out);
}

int store_set_aside(const struct store *store, const char *path, const char *shown,
                    const struct version *bytes)
{
    AUTO_POOL struct pool pool = {0};
    const char *kept =
        pool_printf(&pool, "%s/%.8s-%.200s", store->clashes, random_word(&pool), path_name(path));
    (void)mkdir(store->clashes, 0700);
    store_give_access(store, path, bytes ? 0400 : 0600);
    AUTO_FD int dir = open_direct(AT_FDCWD, path_parent(&pool, path), O_PATH | O_DIRECTORY);
    if (bytes ? version_make(bytes, AT_FDCWD, kept, store->lasts)
              : renameat(dir, path_name(path), AT_FDCWD, kept))
        return -1;
    report_notice("the command's changes to %s clash with others, which stand there; its version "
                  "is kept as %s",
                  shown, kept);
    return 0;
}

int store_make_folder(const struct store *store, const char *path)
{
    AUTO_POOL struct pool pool = {0};
    AUTO_FD int fd = open_direct(AT_FDCWD, path, O_PATH | O_DIRECTORY);
    if (fd >= 0)
        fd_give_owner(fd, 0700);
    if (fd >= 0 || same(path, store->root))
        return fd_take(&fd);
    AUTO_FD int parent = store_make_folder(store, path_parent(&pool, path));
    if (parent < 0)
        return -1;
    const char *name = path_name(path);
    struct stamp there = stamp_at(parent, name, AT_SYMLINK_NOFOLLOW);
    if (there.mode && !S_ISDIR(there.mode) &&
        (there.size ? store_set_aside(store, path, name, NULL) : unlinkat(parent, name, 0)) < 0)
        return -1;
    if (mkdirat(parent, name, 0700) < 0 && errno != EEXIST)
        return -1;
    fd = open_direct(parent, name, O_PATH | O_DIRECTORY);
    fd_give_owner(fd, 0700);
    /* The folder goes on hiding what the command had deleted there. */
    if (fd >= 0 && store->is_layer && there.mode && !S_ISDIR(there.mode) &&
        setxattr(fd_path(fd).text, OPAQUE, "y", 1, 0) < 0)
        return -1;
    return fd_take(&fd);
}

static bool is_git_config(const struct copy *copy)
{
    return copy->is_git_config || strstr(path_name(copy->shown), "gitconfig") ||
           fnmatch("*[./]git/config*", copy->shown, 0) == 0;
}

/* Stages the next copy. A base that is no text counts as empty. */
static enum merge_result stage(const struct store *store, const struct copy *copy,
                               struct version *base, struct version *host, struct version *own)
{
    enum merge_result result = !own->mode || version_same(own, base) ? MERGE_CLEAN : MERGE_WHOLE;
    if (result == MERGE_WHOLE && version_is_text(host) && version_is_text(own)) {
        struct version *sides[] = {version_is_text(base) ? base : &NO_VERSION, host, own};
        AUTO_FD int out = open_direct(store->bases, NEXT_COPY, O_WRONLY | O_CREAT | O_EXCL);
        mode_t mode = host->mode == base->mode ? own->mode : host->mode;
        result = out < 0 ? MERGE_FAILED : merge_text(sides, is_git_config(copy), store->path, out);
        if (result != MERGE_WHOLE)
            return fchmod(out, mode & 0777) < 0 || fsync(out) < 0 ? MERGE_FAILED : result;
        (void)unlinkat(store->bases, NEXT_COPY, 0);
    }
    if (!host->mode || copy->shows_through)
        return result;
    return version_make(host, store->bases, NEXT_COPY, store->lasts) < 0 ? MERGE_FAILED : result;
}

/* A run that has the old inode as a mount must go on sharing the copy. So that inode gets the new
 * bytes, and then its name back. */
static int restore_inode(const struct store *store, const struct copy *copy, int dir)
{
    AUTO_VERSION struct version now = NO_VERSION;
    AUTO_FD int out = open_direct(store->bases, MOUNTED, O_WRONLY | O_TRUNC);
    if (out < 0 || version_open(copy->path, &now) < 0 || version_copy(&now, out) < 0 ||
        fchmod(out, now.mode & 0777) < 0 || fsync(out) < 0)
        return -1;
    return renameat(store->bases, MOUNTED, dir, path_name(copy->path));
}

static int commit(const struct store *store, const struct copy *copy, const struct version *host,
                  const struct version *own)
{
    AUTO_POOL struct pool pool = {0};
    const char *name = path_name(copy->path);
    mode_t next = stamp_at(store->bases, NEXT_COPY, AT_SYMLINK_NOFOLLOW).mode;
    if (!next && !own->mode && !own->is_whiteout)
        return 0;
    AUTO_FD int dir = store_make_folder(store, path_parent(&pool, copy->path));
    if (dir < 0)
        return -1;
    /* A folder that the host has removed stays while it holds files of the command's. */
    if (S_ISDIR(own->mode) && unlinkat(dir, name, AT_REMOVEDIR) < 0 && errno != ENOENT &&
        host->mode && store_set_aside(store, copy->path, copy->shown, NULL) < 0)
        return -1;
    if (!next || S_ISDIR(next))
        (void)unlinkat(dir, name, 0);
    (void)unlinkat(store->bases, MOUNTED, 0);
    bool mounted = copy->is_mounted && next && linkat(dir, name, store->bases, MOUNTED, 0) == 0;
    if (next && renameat(store->bases, NEXT_COPY, dir, name) < 0)
        return -1;
    AUTO_FD int readable = open_direct(dir, ".", O_RDONLY | O_DIRECTORY);
    if (store->lasts && own->mode && fsync(readable) < 0)
        return -1;
    return mounted ? restore_inode(store, copy, dir) : 0;
}

/* Returns 1, for another attempt, if a run changed the copy meanwhile and `insist` is false. */
static int try_renewal(const struct store *store, const struct copy *copy, const char *name,
                       struct version *base, struct version *host, bool insist)
{
    AUTO_VERSION struct version own = NO_VERSION;
    struct stamp before = stamp_at(AT_FDCWD, copy->path, AT_SYMLINK_NOFOLLOW);
    if (store_open_copy(store, copy->path, &own) < 0)
        return -1;
    if (version_same(&own, host))
        return version_save(store->bases, name, host, store->lasts && host->size);
    (void)tree_discard(store->bases, NEXT_COPY);
    enum merge_result result = stage(store, copy, base, host, &own);
    /* If a power cut takes the base of a new copy, the next run finds the two sides the same. */
    if (result == MERGE_FAILED ||
        version_save(store->bases, NEXT_BASE, host, store->lasts && (own.mode || base->mode)) < 0)
        return -1;
    if (!insist && !stamp_equal(before, stamp_at(AT_FDCWD, copy->path, AT_SYMLINK_NOFOLLOW)))
        return 1;
    bool is_small = S_ISREG(own.mode) && own.size <= MERGE_LIMIT;
    if (store_tell_other_runs(store, copy->path, &own) < 0 ||
        (result != MERGE_CLEAN && (host->mode || !S_ISDIR(own.mode)) &&
         store_set_aside(store, copy->path, copy->shown, is_small ? &own : NULL) < 0))
        return -1;
    bool is_staged = stamp_at(store->bases, NEXT_COPY, AT_SYMLINK_NOFOLLOW).mode;
    /* A removal has no rename to commit it, so it comes before the base. */
    if (!is_staged)
        return commit(store, copy, host, &own) < 0
                   ? -1
                   : renameat(store->bases, NEXT_BASE, store->bases, name);
    int done = symlinkat(name, store->bases, NEXT_NAME) < 0 ? -1 : commit(store, copy, host, &own);
    int saved = errno;
    return finish_staged_base(store->bases) < 0 ? -1 : (errno = saved, done);
}

int copy_renew(const struct store *store, const struct copy *copy, struct version *host)
{
    AUTO_POOL struct pool pool = {0};
    AUTO_VERSION struct version base = NO_VERSION;
    const char *name = copy->base ? copy->base : base_name(&pool, store, copy->path);
    bool had = version_load(store->bases, name, &base);
    if (version_same(host, &base)) {
        if (*host->stamp && !same(host->stamp, base.stamp))
            version_restamp(store->bases, name, host);
        return 0;
    }
    if (store->only_records || (store->is_old && !had))
        return version_save(store->bases, name, host, store->lasts);
    int result = 1;
    for (int attempt = 1; result > 0; attempt++)
        result = try_renewal(store, copy, name, &base, host, attempt == ATTEMPTS);
    return result;
}
