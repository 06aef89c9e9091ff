/* Moving things to the quarantine, and the lists that outlive a killed run. */
#include "state/quarantine.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/path.h"
#include "base/report.h"
#include "base/text.h"
#include "base/tree.h"

#define LISTS "guards"

enum {
    LIST_LIMIT = 64 << 20
};

int path_reach(struct pool *pool, const char *path, struct reach *out)
{
    const char *name = path_name(path);
    AUTO_FD int dir = open_direct(AT_FDCWD, path_parent(pool, path), O_PATH | O_DIRECTORY);
    if (dir < 0) {
        dir = open_direct(AT_FDCWD, "/", O_PATH | O_DIRECTORY);
        for (name = path + 1; dir >= 0 && strchr(name, '/'); name = strchr(name, '/') + 1) {
            fd_give_owner(dir, S_IRUSR | S_IXUSR);
            int next = open_direct(dir, pool_strndup(pool, name, strcspn(name, "/")),
                                   O_PATH | O_DIRECTORY);
            if (next < 0)
                break;
            fd_replace(&dir, next);
        }
    }
    if (dir < 0)
        return -1;
    fd_give_owner(dir, S_IRUSR | S_IXUSR);
    size_t length = strcspn(name, "/");
    *out = (struct reach){fd_take(&dir), pool_strndup(pool, name, length),
                          pool_strndup(pool, path, (size_t)(name - path) + length), !name[length]};
    return 0;
}

/* Returns where it is now, or NULL. */
static const char *move_away(struct pool *pool, const struct folder *state, const char *run,
                             const struct reach *at)
{
    const char *word = pool_printf(pool, "%s-%.6s", run, random_word(pool));
    const char *place = pool_printf(pool, "%s/quarantine/%s", state->path, word);
    const char *aside = pool_printf(pool, "%.100s.quarantined-%s", at->name, word);
    fd_give_owner(at->dir, S_IRWXU);
    /* A rename in place disarms it at once, whatever then happens to the move. */
    if (renameat(at->dir, at->name, at->dir, aside) < 0)
        return NULL;
    AUTO_FD int as_folder = open_beneath(at->dir, aside, O_PATH | O_DIRECTORY);
    fd_give_owner(as_folder, S_IRWXU);

    AUTO_FOLDER struct folder into = NO_FOLDER;
    struct error err;
    if (folder_make_path(pool, place, &into, &err) == 0) {
        if (renameat(at->dir, aside, into.fd, at->name) == 0)
            return place;
        if (tree_copy(at->dir, aside, into.fd, NULL) == 0 &&
            tree_remove(at->dir, aside, &(uint64_t){0}, NULL) == 0)
            return place;
    }
    return path_join(pool, path_parent(pool, at->path), aside);
}

bool quarantine_spares_empty(const char *path)
{
    return same(path_name(path), "config.worktree");
}

static bool is_spared(const char *path, const struct stat *st)
{
    return S_ISREG(st->st_mode) && !st->st_size && st->st_nlink == 1 &&
           quarantine_spares_empty(path);
}

void quarantine_remove_empty(struct pool *pool, const char *path)
{
    AUTO_FD int dir = open_direct(AT_FDCWD, path_parent(pool, path), O_PATH | O_DIRECTORY);
    struct stat st;
    if (dir >= 0 && fstatat(dir, path_name(path), &st, AT_SYMLINK_NOFOLLOW) == 0 &&
        is_spared(path, &st))
        (void)unlinkat(dir, path_name(path), 0);
}

const char *quarantine_take(struct pool *pool, const struct folder *state, const char *run,
                            const char *path)
{
    struct reach at;
    struct stat st;
    if (path_reach(pool, path, &at) < 0)
        return NULL;
    AUTO_FD int dir = at.dir;
    if (fstatat(dir, at.name, &st, AT_SYMLINK_NOFOLLOW) < 0 || (!at.last && !S_ISLNK(st.st_mode)))
        return NULL;
    return move_away(pool, state, run, &at);
}

/* Returns whether the path is clear now. */
static bool sweep(struct pool *pool, const struct folder *state, const char *run, const char *path,
                  bool final, const char **notice)
{
    struct reach at;
    struct stat st;
    AUTO_FD int found = open_direct(AT_FDCWD, path, O_PATH | O_NOFOLLOW);
    if (found < 0 && (errno == ENOENT || errno == ENOTDIR))
        return true;
    if (path_reach(pool, path, &at) < 0)
        return false;
    AUTO_FD int dir = at.dir;
    if (fstatat(dir, at.name, &st, AT_SYMLINK_NOFOLLOW) < 0)
        return errno == ENOENT;
    if (!at.last && !S_ISLNK(st.st_mode))
        return !S_ISDIR(st.st_mode);
    if (!final && is_spared(at.path, &st))
        return false;

    const char *place = move_away(pool, state, run, &at);
    bool clear = place || errno == ENOENT;
    if (place)
        *notice = pool_printf(pool,
                              "%s appeared during run %s, and would be obeyed outside the "
                              "sandbox; it is now in quarantine at %s",
                              at.path, run, place);
    else if (!clear && final)
        *notice = pool_printf(pool,
                              "%s appeared during run %s and cannot be moved to the "
                              "quarantine: %m; remove it before you run git there",
                              at.path, run);
    return clear;
}

const char *quarantine_sweep(struct pool *pool, const struct folder *state, const char *run,
                             const char *path)
{
    const char *notice = NULL;
    sweep(pool, state, run, path, false, &notice);
    return notice;
}

int guard_list_write(struct pool *pool, const struct folder *state, const char *run,
                     const strings *paths, struct error *err)
{
    const char *name = pool_printf(pool, LISTS "/%s", run);
    buffer list = {0};
    vec_each (path, paths)
        buffer_add(pool, &list, *path, strlen(*path) + 1);
    /* Until it is locked, another run may take it for a killed run's and remove it. */
    for (int attempt = 0; attempt < 100; attempt++) {
        AUTO_FD int fd = open_direct(state->fd, name, O_RDWR | O_CREAT);
        struct stat st;
        if (fd < 0 && errno == ENOENT && (mkdirat(state->fd, LISTS, 0700) == 0 || errno == EEXIST))
            continue;
        if (fd < 0 || byte_lock(fd, F_WRLCK, 0, true) < 0 || fstat(fd, &st) < 0 ||
            fd_write_all(fd, list.items, list.count) < 0)
            break;
        if (st.st_nlink)
            return fd_take(&fd);
    }
    return fail(err, "cannot write %s/%s: %m", state->path, name);
}

void guard_list_finish(const struct folder *state, const char *run, const strings *paths)
{
    AUTO_POOL struct pool pool = {0};
    bool clear = true;
    strings notices = {0};
    vec_each (path, paths) {
        const char *notice = NULL;
        clear &= sweep(&pool, state, run, *path, true, &notice);
        if (notice)
            vec_push(&pool, &notices, notice);
    }
    /* Only now, since writing to stderr can block. */
    vec_each (notice, &notices)
        report_warning("%s", *notice);
    if (clear)
        (void)unlinkat(state->fd, pool_printf(&pool, LISTS "/%s", run), 0);
}

void guard_lists_recover(struct pool *pool, const struct folder *state)
{
    strings runs = {0};
    (void)dir_list(pool, state->fd, LISTS, &runs);
    vec_each (run, &runs) {
        AUTO_FD int fd = open_direct(state->fd, pool_printf(pool, LISTS "/%s", *run), O_RDWR);
        buffer list;
        strings paths = {0};
        if (fd < 0 || byte_lock(fd, F_WRLCK, 0, false) < 0 ||
            fd_read_all(pool, fd, LIST_LIMIT, &list) < 0)
            continue;
        /* A path that was cut short, by a full disk or a kill, has no NUL and names nothing. */
        for (size_t at = 0; at + strlen(list.items + at) < list.count;
             at += strlen(list.items + at) + 1) {
            if (list.items[at] != '/')
                break;
            vec_push(pool, &paths, list.items + at);
        }
        guard_list_finish(state, *run, &paths);
    }
}
