/* Disarms git's files. The command may be changing them meanwhile, so no link is followed. */
#include "git/disarm.h"

#include <errno.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"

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
static struct trusted_file load(struct pool *pool, const char *path, size_t limit)
{
    struct trusted_file file = {pool_strdup(pool, path_name(path)),
                                .stamp = stamp_at(AT_FDCWD, path, AT_SYMLINK_NOFOLLOW)};
    const char *target = S_ISLNK(file.stamp.mode) ? read_link(pool, AT_FDCWD, path) : NULL;
    if (target)
        buffer_add(pool, &file.bytes, target, strlen(target));
    else if (S_ISREG(file.stamp.mode))
        (void)git_file_load(pool, path, limit, &file.bytes);
    return file;
}

/* Lists the files at the path that could be obeyed. A policy folder is treated like hooks. */
static strings list_armed(struct pool *pool, const struct watched_path *p)
{
    strings names = {0}, armed = {0};
    if (p->kind != GIT_HOOKS)
        vec_push(pool, &armed, p->at.path);
    else if (dir_list(pool, AT_FDCWD, p->at.path, &names) < 0 && errno == EACCES &&
             restore_search_access(pool, path_join(pool, p->at.path, "any")))
        (void)dir_list(pool, AT_FDCWD, p->at.path, &names);
    vec_each (name, &names) {
        const char *path = path_join(pool, p->at.path, *name);
        struct stamp stamp = has_suffix(*name, ".sample")
                                 ? (struct stamp){0}
                                 : stamp_at(AT_FDCWD, path, AT_SYMLINK_NOFOLLOW);
        if (is_executable(stamp) || S_ISLNK(stamp.mode) ||
            (stamp.mode && has_suffix(*name, ".ini")))
            vec_push(pool, &armed, path);
    }
    return armed;
}

void git_trust(struct watched_path *p)
{
    AUTO_POOL struct pool scratch = {0};
    strings armed = p->stamp.mode ? list_armed(&scratch, p) : (strings){0};
    pool_release(&p->pool);
    p->trusted = (trusted_files){0};
    vec_each (path, &armed)
        vec_push(&p->pool, &p->trusted,
                 load(&p->pool, *path, p->kind == GIT_CONFIG ? 16 << 20 : HOOK_LIMIT));
}

/* A new worktree's hooks and scripts may be just what the main work tree's are. */
static const trusted_files *trusted_for(const struct git_turn *t)
{
    const struct watched_path *p = t->path, *twin = NULL;
    const struct git_repo *repo = p->repo;
    bool is_linked =
        repo && !same(repo->dir, repo->common) && same(path_name(repo->common), ".git");
    const char *below = is_linked ? path_below(p->at.path, repo->tree) : NULL;
    if (below && !p->trusted.count && p->kind != GIT_CONFIG && !git_path_is_internal(p))
        twin = git_path_find(t->audit, p->kind,
                             path_join(t->pool, path_parent(t->pool, repo->common), below), NULL);
    return twin ? &twin->trusted : &p->trusted;
}

static bool is_trusted(struct pool *pool, const trusted_files *trusted, const char *path)
{
    vec_each (old, trusted) {
        if (!same(old->name, path_name(path)))
            continue;
        struct trusted_file now = load(pool, path, old->bytes.count);
        return stamp_equal(old->stamp, now.stamp) ||
               (old->bytes.items && now.bytes.items && old->stamp.mode == now.stamp.mode &&
                old->bytes.count == now.bytes.count &&
                memcmp(old->bytes.items, now.bytes.items, now.bytes.count) == 0);
    }
    return false;
}

/* The work tree's files */

static bool lies_below(const struct git_index_entry *entry, void *folder)
{
    return !*(const char *)folder || path_below(entry->path, folder);
}

strings git_tracked_paths(struct pool *pool, const struct watched_path *p)
{
    const char *below =
        p->repo && !git_path_is_internal(p) ? path_below(p->at.path, p->repo->tree) : NULL;
    if (!below)
        return (strings){0};
    struct git_index_query query = {&(struct git_reader){pool}, p->repo->dir, p->repo->common,
                                    lies_below, pool_strdup(pool, below)};
    git_index_select(&query);
    vec_sort(&query.found, compare_strings);
    return query.found;
}

/* The stamp is empty for a path that no checkout writes. */
static struct stamp stamp_index(const struct git_turn *t, const char *name)
{
    if (!t->path->repo || git_path_is_internal(t->path))
        return (struct stamp){0};
    return stamp_at(AT_FDCWD, path_join(t->pool, t->path->repo->dir, name), 0);
}

/* A checkout writes the files first and the index last, so meanwhile they look untracked. */
static bool must_wait(struct git_turn *t, struct stamp index)
{
    t->again = !t->is_last &&
               (stamp_index(t, "index.lock").mode || !stamp_equal(index, stamp_index(t, "index")));
    return t->again;
}

static const char *left_alone(struct git_turn *t, const char *path, const char *what,
                              const char *because)
{
    return pool_printf(t->pool,
                       "%s %s, and the command could have written it; it is left as it is, because "
                       "%s. Read it before you run git there",
                       text_for_shell(t->pool, path), what, because);
}

static const char *only_reported(struct git_turn *t, const char *path, const char *what)
{
    t->has_work = true;
    return left_alone(t, path, what, "it may be yours");
}

/* Taking out */

static const char *move_aside(struct git_turn *t, const char *path, const char *what)
{
    if (t->only_reports)
        return only_reported(t, path, what);
    const char *place = quarantine_take(t->pool, t->audit, path);
    if (!place)
        return errno == ENOENT
                   ? NULL
                   : left_alone(t, path, what, pool_printf(t->pool, "it cannot be moved (%m)"));
    return pool_printf(t->pool,
                       "%s %s, so it is now in quarantine; if it is yours, put it back after the "
                       "run with: mv %s %s",
                       text_for_shell(t->pool, path), what, text_for_shell(t->pool, place),
                       text_for_shell(t->pool, path));
}

/* A file of the work tree keeps its place and its contents. */
static const char *disarm_program(struct git_turn *t, const char *path)
{
    const char *what = "appeared during the run, and would be obeyed outside the sandbox";
    AUTO_FD int fd = open_direct(AT_FDCWD, path, O_PATH | O_NOFOLLOW);
    struct stamp stamp = stamp_at(fd, "", AT_EMPTY_PATH);
    if (!stamp.mode)
        return NULL;
    if (t->path->kind == GIT_HOOKS &&
        (git_path_is_internal(t->path) || !is_executable(stamp) || has_suffix(path, ".ini")))
        return move_aside(t, path, what);
    if (is_executable(stamp) && t->only_reports)
        return only_reported(t, path, what);
    if (!is_executable(stamp) || fd_chmod(fd, stamp.mode & 0666) < 0)
        return left_alone(t, path, what, "it may be yours");
    return pool_printf(t->pool,
                       "%s %s, so it is no longer executable; if it is yours, undo that after the "
                       "run with: chmod +x %s",
                       text_for_shell(t->pool, path), what, text_for_shell(t->pool, path));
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

/* A rename would drop the mount that covers the file in every sandbox, so it is written in place.
 * That is one write, padded to the old length, so that a reader finds one text or the other. */
int git_config_overwrite(const char *path, struct stamp was, const char *old, const char *text)
{
    AUTO_POOL struct pool pool = {0};
    AUTO_FD int file = open_direct(AT_FDCWD, path, O_PATH | O_NOFOLLOW);
    bool is_same = stamp_equal(was, stamp_at(file, "", AT_EMPTY_PATH));
    errno = ESTALE;
    if (!is_same)
        return -1;
    fd_give_owner(file, S_IWUSR);
    AUTO_FD int fd = open(fd_path(file).text, O_WRONLY | O_CLOEXEC);
    const char *padded = pool_printf(&pool, "%-*s", (int)strlen(old), text);
    if (fd < 0)
        return -1;
    if (fd_write_all(fd, padded, strlen(padded)) == 0)
        return ftruncate(fd, (off_t)strlen(text));
    int code = errno;
    (void)!pwrite(fd, old, strlen(old), 0);
    (void)!ftruncate(fd, (off_t)strlen(old));
    errno = code;
    return -1;
}

/* What git cannot parse is cut off too, in case a git reads on where this parser stops. */
static const char *disarm_config(struct git_turn *t, const trusted_files *trusted, bool is_tracked)
{
    struct pool *pool = t->pool;
    const char *path = t->path->at.path;
    struct trusted_file file = load(pool, path, CONFIG_LIMIT);
    if (!file.stamp.mode || S_ISDIR(file.stamp.mode) || S_ISLNK(file.stamp.mode))
        return NULL;
    if (!file.bytes.items || strlen(file.bytes.items) != file.bytes.count)
        return move_aside(t, path, "is no readable text of under 1 MiB, yet git would obey it");
    git_entries entries = {0},
                old = git_config_parse(pool,
                                       trusted->count ? buffer_text(&trusted->items[0].bytes) : "");
    size_t parsed = git_config_scan(pool, file.bytes.items, &entries);
    git_entries suspects = git_config_suspects(t, &entries, &old);
    bool is_whole = parsed == file.bytes.count;
    t->again = !is_whole && !t->is_last && stamp_age_ms(file.stamp) < WRITING_MS;
    if ((!suspects.count && is_whole) || t->again)
        return NULL;
    const char *what =
        suspects.count ? pool_printf(pool, "has settings that are not known to be harmless (%s)",
                                     name_keys(pool, &suspects))
                       : "has a line that cannot be read";
    if (is_tracked)
        return left_alone(t, path, what, "git tracks it");
    if (t->only_reports)
        return only_reported(t, path, what);
    const char *rest =
        git_config_without(pool, pool_strndup(pool, file.bytes.items, parsed), &suspects);
    const char *saved = quarantine_cut(pool, t->audit, path, file.stamp, file.bytes.items, rest);
    if (saved)
        return pool_printf(pool,
                           "%s %s, and the command could have written it, so that was taken out; "
                           "if it is yours, put it back after the run with: cp %s %s",
                           path, what, text_for_shell(pool, saved), text_for_shell(pool, path));
    t->again = errno == ESTALE && !t->is_last;
    return t->again ? NULL
                    : left_alone(t, path, what,
                                 pool_printf(pool, "a new one and a copy cannot be written (%m)"));
}

/* Git makes a commondir only in a worktree's record, where it is empty for a moment. */
static const char *disarm_commondir(struct git_turn *t, const char *path)
{
    struct trusted_file file = load(t->pool, path, CONFIG_LIMIT);
    const char *dir = path_parent(t->pool, path);
    if (!file.stamp.mode)
        return NULL;
    if (S_ISREG(file.stamp.mode) && git_is_record(t->pool, dir)) {
        const char *named = git_pointer_parse(t->pool, &file.bytes, "");
        if (!file.stamp.size ||
            (named && (same(named, "../..") ||
                       same(named, path_parent(t->pool, path_parent(t->pool, dir))))))
            return NULL;
    }
    return move_aside(t, path, "would make git read another folder's configuration");
}

const char *git_disarm(struct git_turn *t)
{
    const struct watched_path *p = t->path;
    if (p->kind == GIT_COMMONDIR)
        return disarm_commondir(t, p->at.path);
    if (p->kind == GIT_STRAY)
        return move_aside(t, p->at.path,
                          "would lead git into a private home or cache, where commands can write");
    const trusted_files *trusted = git_must_not_undo(t) ? &(trusted_files){0} : trusted_for(t);
    struct stamp index = stamp_index(t, "index");
    strings armed = list_armed(t->pool, p), added = {0}, notices = {0};
    vec_each (path, &armed)
        if (!is_trusted(t->pool, trusted, *path))
            vec_push(t->pool, &added, *path);
    if (!added.count || must_wait(t, index))
        return NULL;
    strings tracked = git_tracked_paths(t->pool, p);
    if (must_wait(t, index))
        return NULL;
    if (p->kind == GIT_CONFIG)
        return disarm_config(t, trusted, tracked.count);
    vec_each (path, &added) {
        const char *notice =
            tracked.count && sorted_contain(&tracked, path_below(*path, p->repo->tree))
                ? left_alone(t, *path, "is new or changed, would run outside the sandbox",
                             "git tracks it")
                : disarm_program(t, *path);
        if (notice)
            vec_push(t->pool, &notices, notice);
    }
    /* A notice may end in a command. "; and " keeps the next from running if both are pasted. */
    return notices.count ? text_join(t->pool, &notices, "; and ") : NULL;
}
