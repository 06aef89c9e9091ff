/* The command may be changing these files meanwhile, so no link is followed on the way to them. */
#include "git/disarm.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "git/harmless.h"
#include "git/index.h"

enum {
    CONFIG_LIMIT = 1 << 20,
    HOOK_LIMIT = 1 << 20,
    KEYS_NAMED = 8,
    WRITING_MS = 100, /* a file this fresh may be half written */
};

static bool is_executable(struct stamp stamp)
{
    return S_ISREG(stamp.mode) && (stamp.mode & 0111);
}

/* A link's bytes are its target. */
static struct git_trusted_file load(struct pool *pool, const char *path, size_t limit)
{
    struct git_trusted_file file = {pool_strdup(pool, path_name(path)),
                                    .stamp = stamp_at(AT_FDCWD, path, AT_SYMLINK_NOFOLLOW)};
    const char *target = S_ISLNK(file.stamp.mode) ? read_link(pool, AT_FDCWD, path) : NULL;
    if (target)
        buffer_add(pool, &file.bytes, target, strlen(target));
    else if (S_ISREG(file.stamp.mode))
        (void)git_file_load(pool, path, limit, &file.bytes);
    return file;
}

/* The paths of what could be obeyed. A folder of policies is taken for one of hooks. */
static strings list_armed(struct pool *pool, const struct git_item *item)
{
    strings names = {0}, armed = {0};
    if (item->kind != GIT_HOOKS)
        vec_push(pool, &armed, item->at.path);
    else if (dir_list(pool, AT_FDCWD, item->at.path, &names) < 0 && errno == EACCES &&
             quarantine_open_way(pool, path_join(pool, item->at.path, "any")))
        (void)dir_list(pool, AT_FDCWD, item->at.path, &names);
    vec_each (name, &names) {
        const char *path = path_join(pool, item->at.path, *name);
        struct stamp stamp = has_suffix(*name, ".sample")
                                 ? (struct stamp){0}
                                 : stamp_at(AT_FDCWD, path, AT_SYMLINK_NOFOLLOW);
        if (is_executable(stamp) || S_ISLNK(stamp.mode) ||
            (stamp.mode && has_suffix(*name, ".ini")))
            vec_push(pool, &armed, path);
    }
    return armed;
}

git_trusted git_trust(struct pool *pool, const struct git_item *item)
{
    AUTO_POOL struct pool scratch = {0};
    git_trusted trusted = {0};
    strings armed = list_armed(&scratch, item);
    vec_each (path, &armed)
        vec_push(pool, &trusted,
                 load(pool, *path, item->kind == GIT_CONFIG ? 16 << 20 : HOOK_LIMIT));
    return trusted;
}

static bool is_trusted(struct pool *pool, const git_trusted *trusted, const char *path)
{
    vec_each (old, trusted) {
        if (!same(old->name, path_name(path)))
            continue;
        struct git_trusted_file now = load(pool, path, old->bytes.count);
        return stamp_equal(old->stamp, now.stamp) ||
               (old->bytes.items && now.bytes.items && old->stamp.mode == now.stamp.mode &&
                old->bytes.count == now.bytes.count &&
                memcmp(old->bytes.items, now.bytes.items, now.bytes.count) == 0);
    }
    return false;
}

/* The work tree's files */

struct listing {
    struct pool *pool;
    const char *below;
    strings found;
};

static void note_tracked(const struct git_index_entry *entry, void *context)
{
    struct listing *l = context;
    if (!*l->below || path_below(entry->path, l->below))
        vec_push(l->pool, &l->found, pool_strdup(l->pool, path_name(entry->path)));
}

strings git_tracked_names(struct pool *pool, const struct git_item *item)
{
    const struct git_repo *repo = item->repo;
    struct listing l = {
        pool, repo && !git_item_is_internal(item) ? path_below(item->at.path, repo->tree) : NULL};
    struct error ignored;
    if (l.below)
        (void)git_index_read(&(struct git_reader){pool, .err = &ignored}, repo->dir, repo->common,
                             &(struct git_index_walk){note_tracked, &l});
    vec_sort(&l.found, compare_strings);
    return l.found;
}

/* Nothing, for an item that no checkout writes. */
static struct stamp stamp_index(struct pool *pool, const struct git_item *item, const char *name)
{
    if (!item->repo || git_item_is_internal(item))
        return (struct stamp){0};
    return stamp_at(AT_FDCWD, path_join(pool, item->repo->dir, name), 0);
}

/* A checkout writes the files first and the index last, so meanwhile they look untracked. */
static bool must_wait(struct git_disarm *d, const struct git_item *item, struct stamp index)
{
    d->again = !d->is_last && (stamp_index(d->pool, item, "index.lock").mode ||
                               !stamp_equal(index, stamp_index(d->pool, item, "index")));
    return d->again;
}

static const char *left_alone(struct git_disarm *d, const char *path, const char *what,
                              const char *because)
{
    return pool_printf(d->pool,
                       "%s %s, and the command could have written it; it is left as it is, because "
                       "%s. Read it before you run git there",
                       path, what, because);
}

/* Taking out */

static const char *move_aside(struct git_disarm *d, const char *path, const char *what)
{
    if (!d->quarantine)
        return left_alone(d, path, what, "it may be yours");
    const char *place = quarantine_take(d->pool, d->quarantine, path);
    if (!place)
        return errno == ENOENT
                   ? NULL
                   : left_alone(d, path, what, pool_printf(d->pool, "it cannot be moved (%m)"));
    return pool_printf(d->pool,
                       "%s %s, so it is now in quarantine; if it is yours, put it back after the "
                       "run with: mv %s %s",
                       path, what, text_for_shell(d->pool, place), text_for_shell(d->pool, path));
}

/* A file of the work tree keeps its place and its contents. */
static const char *disarm_program(struct git_disarm *d, const struct git_item *item,
                                  const char *path)
{
    const char *what = "appeared during the run, and would be obeyed outside the sandbox";
    AUTO_FD int fd = open_direct(AT_FDCWD, path, O_PATH | O_NOFOLLOW);
    struct stamp stamp = stamp_at(fd, "", AT_EMPTY_PATH);
    if (!stamp.mode)
        return NULL;
    if (item->kind == GIT_HOOKS &&
        (git_item_is_internal(item) || !is_executable(stamp) || has_suffix(path, ".ini")))
        return move_aside(d, path, what);
    if (!is_executable(stamp) || !d->quarantine || fd_chmod(fd, stamp.mode & 0666) < 0)
        return left_alone(d, path, what, "it may be yours");
    return pool_printf(d->pool,
                       "%s %s, so it is no longer executable; if it is yours, undo that after the "
                       "run with: chmod +x %s",
                       path, what, text_for_shell(d->pool, path));
}

static const char *name_keys(struct pool *pool, const git_entries *entries)
{
    strings names = {0};
    for (size_t i = 0; i < entries->count && names.count <= KEYS_NAMED; i++) {
        const char *name = pool_printf(pool, "%.200s", git_entry_name(pool, &entries->items[i]));
        if (!strings_contain(&names, name))
            vec_push(pool, &names, names.count < KEYS_NAMED ? name : "and more");
    }
    return text_join(pool, &names, ", ");
}

/* ESTALE: git has just written another. Git's own lock is not taken, since git would fail on it. */
static int rewrite(struct pool *pool, const char *path, struct stamp was, const char *text)
{
    AUTO_FD int dir = open_direct(AT_FDCWD, path_parent(pool, path), O_PATH | O_DIRECTORY);
    const char *partial = pool_printf(pool, ".crewrt-%s", random_word(pool));
    fd_give_owner(dir, S_IRWXU);
    AUTO_FD int fd = dir < 0 ? -1 : open_direct(dir, partial, O_WRONLY | O_CREAT | O_EXCL);
    if (fd < 0)
        return -1;
    if (fd_write_all(fd, text, strlen(text)) == 0 && fchmod(fd, was.mode & 0777) == 0 &&
        fdatasync(fd) == 0) {
        bool unchanged = stamp_equal(was, stamp_at(dir, path_name(path), AT_SYMLINK_NOFOLLOW));
        errno = ESTALE;
        if (unchanged && renameat(dir, partial, dir, path_name(path)) == 0)
            return 0;
    }
    int saved = errno;
    (void)unlinkat(dir, partial, 0);
    errno = saved;
    return -1;
}

/* What git cannot parse is cut off too, in case a git reads on where this parser stops. */
static const char *disarm_config(struct git_disarm *d, const struct git_item *item,
                                 const git_trusted *trusted, bool is_tracked)
{
    struct pool *pool = d->pool;
    const char *path = item->at.path;
    struct git_trusted_file file = load(pool, path, CONFIG_LIMIT);
    struct error ignored;
    if (!file.stamp.mode || S_ISDIR(file.stamp.mode) || S_ISLNK(file.stamp.mode))
        return NULL;
    if (!file.bytes.items || strlen(file.bytes.items) != file.bytes.count)
        return move_aside(d, path, "is no readable text of under 1 MiB, yet git would obey it");
    git_entries entries = {0},
                old = git_config_parse(pool,
                                       trusted->count ? buffer_text(&trusted->items[0].bytes) : "");
    size_t parsed = git_config_scan(pool, file.bytes.items, &entries);
    git_entries suspects = git_config_suspects(
        d->scan, &(struct git_reader){pool, d->scan->home, &ignored}, item->repo, &entries, &old);
    bool is_whole = parsed == file.bytes.count;
    d->again = !is_whole && !d->is_last && stamp_age_ms(file.stamp) < WRITING_MS;
    if ((!suspects.count && is_whole) || d->again)
        return NULL;
    const char *what =
        suspects.count ? pool_printf(pool, "has settings that are not known to be harmless (%s)",
                                     name_keys(pool, &suspects))
                       : "has a line that cannot be read";
    if (!d->quarantine || is_tracked)
        return left_alone(d, path, what, is_tracked ? "git tracks it" : "it may be yours");
    const char *saved = quarantine_save(pool, d->quarantine, file.name, file.bytes.items);
    if (saved && rewrite(pool, path, file.stamp,
                         git_config_without(pool, pool_strndup(pool, file.bytes.items, parsed),
                                            &suspects)) == 0)
        return pool_printf(pool,
                           "%s %s, and the command could have written it, so that was taken out; "
                           "if it is yours, put it back after the run with: cp %s %s",
                           path, what, text_for_shell(pool, saved), text_for_shell(pool, path));
    int code = errno;
    quarantine_discard(pool, saved);
    d->again = code == ESTALE && !d->is_last;
    return d->again ? NULL
                    : left_alone(d, path, what,
                                 pool_printf(pool, "a new one and a copy cannot be written (%s)",
                                             strerror(code)));
}

const char *git_disarm(struct git_disarm *d, const struct git_item *item,
                       const git_trusted *trusted)
{
    struct stamp index = stamp_index(d->pool, item, "index");
    strings armed = list_armed(d->pool, item), added = {0}, notices = {0};
    vec_each (path, &armed)
        if (!is_trusted(d->pool, trusted, *path))
            vec_push(d->pool, &added, *path);
    if (!added.count || must_wait(d, item, index))
        return NULL;
    strings tracked = git_tracked_names(d->pool, item);
    if (must_wait(d, item, index))
        return NULL;
    if (item->kind == GIT_CONFIG)
        return disarm_config(d, item, trusted, tracked.count);
    vec_each (path, &added) {
        const char *notice =
            sorted_contain(&tracked, path_name(*path))
                ? left_alone(d, *path, "is new or changed, would run outside the sandbox",
                             "git tracks it")
                : disarm_program(d, item, *path);
        if (notice)
            vec_push(d->pool, &notices, notice);
    }
    return notices.count ? text_join(d->pool, &notices, "; ") : NULL;
}

/* Git makes one only in a worktree's record, where it is empty for a moment. */
const char *git_disarm_commondir(struct git_disarm *d, const char *path)
{
    struct git_trusted_file file = load(d->pool, path, CONFIG_LIMIT);
    const char *dir = path_parent(d->pool, path);
    if (!file.stamp.mode)
        return NULL;
    if (S_ISREG(file.stamp.mode) && git_is_record(d->pool, dir)) {
        const char *named = git_pointer_parse(d->pool, &file.bytes, "");
        if (!file.stamp.size ||
            (named && (same(named, "../..") ||
                       same(named, path_parent(d->pool, path_parent(d->pool, dir))))))
            return NULL;
    }
    return move_aside(d, path, "would make git read another folder's configuration");
}

const char *git_disarm_stray(struct git_disarm *d, const char *path)
{
    return move_aside(d, path,
                      "would lead git into a private home or cache, where commands can write");
}
