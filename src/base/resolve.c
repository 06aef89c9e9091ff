/* Most paths have no link, and take one call. The rest are walked a component at a time. */
#include "base/resolve.h"

#include <errno.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"

enum {
    LINK_LIMIT = 40 /* the kernel's */
};

bool is_fault(int error)
{
    return error != ENOENT && error != ENOTDIR && error != EACCES && error != ELOOP &&
           error != ENAMETOOLONG;
}

static void note_stat(struct resolved *out, const struct stat *st)
{
    out->mode = st->st_mode;
    out->owner = st->st_uid;
    out->device = st->st_dev;
    out->inode = st->st_ino;
}

/* Records why out->path was not reached, from errno. Returns -1 if errno is a fault instead. */
static int note_unreached(struct pool *pool, struct resolved *out)
{
    struct stat st = {0};
    note_stat(out, &st);
    if (errno == ENOENT || errno == ENOTDIR || errno == ELOOP) {
        out->presence = PATH_MISSING;
        out->blocker = NULL;
        out->dead_end = errno != ENOENT;
    } else if (errno != EACCES) {
        return -1;
    } else if (out->presence == PATH_FOUND) {
        const char *parent = path_parent(pool, out->path);
        if (lstat(parent, &st) < 0)
            return -1;
        out->presence = PATH_BLOCKED;
        out->blocker = st.st_uid == geteuid() ? parent : NULL;
    }
    return 0;
}

/* Fills in `out` from an lstat of out->path. Returns 1 for a link that is to be followed. */
static int examine(struct pool *pool, struct resolved *out)
{
    struct stat st;
    if (lstat(out->path, &st) < 0)
        return note_unreached(pool, out);
    if (S_ISLNK(st.st_mode) && out->links.count == LINK_LIMIT) {
        errno = ELOOP;
        return note_unreached(pool, out);
    }
    *out = (struct resolved){out->path, PATH_FOUND, .links = out->links};
    note_stat(out, &st);
    return S_ISLNK(st.st_mode) ? 1 : 0;
}

static int walk(struct pool *pool, const char *rest, struct resolved *out)
{
    out->path = "/";
    int result = 1; /* 1 while out->path has not been examined */
    while (result >= 0 && *(rest += strspn(rest, "/"))) {
        const char *name = pool_strndup(pool, rest, strcspn(rest, "/")), *folder = out->path;
        rest += strlen(name);
        out->path = same(name, "..") ? path_parent(pool, folder) : path_join(pool, folder, name);
        if (out->dead_end || (result = examine(pool, out)) <= 0)
            continue;
        const char *target = read_link(pool, AT_FDCWD, out->path);
        if (!target)
            return -1;
        vec_push(pool, &out->links, (struct link){out->path, target});
        out->path = *target == '/' ? "/" : folder;
        rest = pool_printf(pool, "%s/%s", target, rest);
    }
    return result > 0 ? examine(pool, out) : result;
}

int path_resolve(struct pool *pool, const char *path, struct resolved *out, struct error *err)
{
    struct resolved result = {.path = path};
    AUTO_FD int fd = -1;
    struct stat st;
    bool plain = !strstr(path, "/..");
    if (plain && (fd = open_direct(AT_FDCWD, path, O_PATH)) >= 0 && fstat(fd, &st) == 0)
        note_stat(&result, &st);
    else if (plain && errno == ENOENT)
        result.presence = PATH_MISSING;
    else if (walk(pool, path, &result) < 0)
        return fail(err, "cannot follow %.4000s: %m", path);
    *out = result;
    return 0;
}

const char *path_real(struct pool *pool, const char *path)
{
    struct resolved resolved;
    struct error err;
    return path_resolve(pool, path, &resolved, &err) < 0 ? path : resolved.path;
}
