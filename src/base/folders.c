/* Every check is made on an open descriptor, and that descriptor is what is then used. */
#include "base/folders.h"

#include <errno.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"

void folder_close(struct folder *folder)
{
    fd_close(&folder->fd);
}

const char *state_path(struct pool *pool, const char *data_root)
{
    return path_join(pool, data_root, pool_printf(pool, "state-v1-%u", geteuid()));
}

const char *store_path(struct pool *pool, const char *cache_root)
{
    return path_join(pool, cache_root, pool_printf(pool, "caches-v1-%u", geteuid()));
}

bool is_bookkeeping(const char *relative)
{
    const char *rest = after_prefix(relative, "state-v");
    if (!rest)
        rest = after_prefix(relative, "caches-v");
    return rest && strspn(rest, DIGITS) && rest[strspn(rest, DIGITS)] == '-';
}

const char *repo_key(struct pool *pool, const char *repo)
{
    char *key = pool_strdup(pool, repo);
    for (char *slash = key; (slash = strchr(slash, '/'));)
        *slash = '+';
    return key;
}

int folders_make(int dir, const char *path, mode_t mode)
{
    int folder = open_direct(dir, *path ? path : ".", O_PATH | O_DIRECTORY);
    if (folder >= 0 || errno != ENOENT || !*path_name(path))
        return folder;
    AUTO_POOL struct pool pool = {0};
    AUTO_FD int parent = folders_make(dir, path_above(&pool, path), mode);
    if (parent < 0 || (mkdirat(parent, path_name(path), mode) < 0 && errno != EEXIST))
        return -1;
    return open_direct(parent, path_name(path), O_PATH | O_DIRECTORY);
}

int folder_make_path(const char *path, struct folder *out, struct error *err)
{
    int fd = folders_make(AT_FDCWD, path, 0700);
    if (fd < 0)
        return fail(err, "cannot make %s: %m", path);
    *out = (struct folder){fd, path};
    return 0;
}

static const char *why_untrusted(int fd, const struct stat *st)
{
    if (S_ISLNK(st->st_mode))
        return "is a link";
    if (!S_ISDIR(st->st_mode))
        return "is a file, not a folder";
    if (st->st_uid != geteuid())
        return "belongs to another user";
    /* The mode counts for root too, who has no capabilities inside. */
    if ((st->st_mode & 0700) != 0700 || faccessat(fd, ".", W_OK, 0) < 0)
        return "is not writable";
    return NULL;
}

int folder_enter(struct pool *pool, const struct folder *parent, const char *name, bool make,
                 struct folder *out, struct error *err)
{
    const char *path = path_join(pool, parent->path, name);
    AUTO_FD int fd = open_direct(parent->fd, name, O_PATH | O_NOFOLLOW);
    if (fd < 0 && errno == ENOENT && make) {
        if (mkdirat(parent->fd, name, 0700) < 0 && errno != EEXIST)
            return fail(err, "cannot make %s: %m", path);
        fd = open_direct(parent->fd, name, O_PATH | O_NOFOLLOW);
    }
    struct stat st;
    if (fd < 0 || fstat(fd, &st) < 0)
        return fail(err, "cannot open %s: %m", path);
    const char *problem = why_untrusted(fd, &st);
    if (problem) {
        errno = EPERM;
        return fail(err, "%s %s", path, problem);
    }
    if (make && (st.st_mode & 077) && fd_chmod(fd, 0700) < 0)
        return fail(err, "cannot give %s mode 0700: %m", path);
    *out = (struct folder){fd_take(&fd), path};
    return 0;
}

int folder_open(struct pool *pool, const char *path, bool make, struct folder *out,
                struct error *err)
{
    AUTO_FOLDER struct folder root = {-1, path_parent(pool, path)};
    if (make && folder_make_path(root.path, &root, err) < 0)
        return -1;
    if (!make && (root.fd = open_direct(AT_FDCWD, root.path, O_PATH | O_DIRECTORY)) < 0)
        return fail(err, "cannot open %s: %m", root.path);
    return folder_enter(pool, &root, path_name(path), make, out, err);
}
