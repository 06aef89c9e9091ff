/* Whatever lies in the workspace may be forged. So a git folder outside it is believed only on
 * its own word, and the common folder is found by position, never through `commondir`. */
#include "plan/repository.h"

#include <errno.h>
#include <limits.h>
#include <sys/stat.h>

#include "base/path.h"
#include "base/text.h"
#include "plan/gitfiles.h"
#include "plan/resolve.h"

const char *git_pointer_read(struct pool *pool, const char *folder, const char *name,
                             const char *prefix)
{
    const char *text = git_file_text(pool, path_join(pool, folder, name), PATH_MAX);
    const char *path = git_pointer_parse(pool, text, prefix);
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
    git_entries config = git_config_read(pool, path_join(pool, dir, "config"));
    const char *back = git_config_get(&config, "core", "worktree");
    return back && same(path_real(pool, path_join(pool, dir, back)), workspace) &&
           is_git_folder(pool, dir);
}

/* `dir` is where a .git file points. */
static struct repository from_pointer(struct pool *pool, const char *dir, const char *workspace)
{
    struct repository repo = {dir, dir, workspace};
    bool outside = !path_below(dir, workspace);
    if (!is_worktree_record(pool, dir, workspace)) {
        repo.vouched = outside && is_submodule_record(pool, dir, workspace);
        return repo;
    }
    repo.common = path_parent(pool, path_parent(pool, dir));
    repo.vouched = outside;
    if (outside) {
        bool bare = !same(path_name(repo.common), ".git");
        repo.main = bare ? repo.common : path_parent(pool, repo.common);
    }
    return repo;
}

struct repository repository_find(struct pool *pool, const char *workspace)
{
    const char *dir = path_join(pool, workspace, ".git");
    struct stat st;
    if (lstat(dir, &st) < 0) {
        if (errno == ENOENT)
            dir = is_git_folder(pool, workspace) ? workspace : NULL;
    } else if (!S_ISDIR(st.st_mode)) {
        const char *pointed = git_pointer_read(pool, workspace, ".git", "gitdir: ");
        if (pointed)
            return from_pointer(pool, path_real(pool, pointed), workspace);
        dir = path_real(pool, dir);
    }
    return (struct repository){dir, dir, workspace};
}
