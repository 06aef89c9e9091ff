/* Whatever lies in the workspace may be forged. So a git folder outside it is believed only on
 * its own word, and the common folder is found by position, never through `commondir`. */
#include "plan/repository.h"

#include <errno.h>
#include <limits.h>

#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "plan/resolve.h"

enum {
    CONFIG_LIMIT = 16 << 20
};

int git_config_read(struct pool *pool, const char *path, git_entries *out)
{
    const char *text = read_file(pool, AT_FDCWD, path, CONFIG_LIMIT);
    if (!text && errno != ENOENT && errno != ENOTDIR && errno != EACCES && errno != EISDIR &&
        errno != EINVAL && errno != ELOOP && errno != ENXIO && errno != ENAMETOOLONG)
        return -1;
    *out = git_config_parse(pool, text ? text : "");
    return 0;
}

const char *git_config_get(const git_entries *entries, const char *section, const char *key)
{
    const char *value = NULL;
    vec_each (entry, entries)
        if (!entry->subsection && same(entry->section, section) && same(entry->key, key))
            value = entry->value;
    return value;
}

const char *git_pointer_read(struct pool *pool, const char *folder, const char *name,
                             const char *prefix)
{
    const char *text = read_file(pool, AT_FDCWD, path_join(pool, folder, name), PATH_MAX);
    const char *path = text ? git_pointer_parse(pool, text, prefix) : NULL;
    return path ? path_join(pool, folder, path) : NULL;
}

static bool holds(struct pool *pool, const char *folder, const char *name, mode_t type)
{
    struct stat st;
    return stat(path_join(pool, folder, name), &st) == 0 && (st.st_mode & S_IFMT) == type;
}

static bool is_git_folder(struct pool *pool, const char *folder)
{
    return holds(pool, folder, "HEAD", S_IFREG) && holds(pool, folder, "objects", S_IFDIR) &&
           holds(pool, folder, "refs", S_IFDIR);
}

/* The recorded path may use links, as on a host where /home is one, but none that a run in the
 * recorded work tree could have put there: only the folder itself is resolved. */
static bool is_worktree_record(struct pool *pool, const char *dir, const char *workspace)
{
    const char *records = path_parent(pool, dir), *back = git_pointer_read(pool, dir, "gitdir", "");
    return back && same(path_name(records), "worktrees") && same(path_name(back), ".git") &&
           same(path_real(pool, path_parent(pool, back)), workspace) &&
           is_git_folder(pool, path_parent(pool, records));
}

static bool is_submodule_record(struct pool *pool, const char *dir, const char *workspace)
{
    git_entries config = {0};
    (void)git_config_read(pool, path_join(pool, dir, "config"), &config);
    const char *back = git_config_get(&config, "core", "worktree");
    return back && same(path_real(pool, path_join(pool, dir, back)), workspace) &&
           is_git_folder(pool, dir);
}

struct repository repository_find(struct pool *pool, const char *workspace)
{
    struct repository repo = {.main = workspace};
    const char *entry = path_join(pool, workspace, ".git");
    struct stat st;
    if (lstat(entry, &st) < 0) {
        repo.dir = repo.common = errno != ENOENT                  ? entry
                                 : is_git_folder(pool, workspace) ? workspace
                                                                  : NULL;
        return repo;
    }
    const char *pointed =
        S_ISDIR(st.st_mode) ? NULL : git_pointer_read(pool, workspace, ".git", "gitdir: ");
    repo.dir = repo.common =
        S_ISDIR(st.st_mode) ? entry : path_real(pool, pointed ? pointed : entry);
    if (!pointed)
        return repo;

    if (is_worktree_record(pool, repo.dir, workspace)) {
        repo.common = path_parent(pool, path_parent(pool, repo.dir));
        repo.vouched = !path_below(repo.dir, workspace);
        if (repo.vouched)
            repo.main =
                same(path_name(repo.common), ".git") ? path_parent(pool, repo.common) : repo.common;
    } else {
        repo.vouched =
            !path_below(repo.dir, workspace) && is_submodule_record(pool, repo.dir, workspace);
    }
    return repo;
}
