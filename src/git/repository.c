/* Whatever lies in the workspace may be forged. So a git folder outside it is trusted only if it
 * points back, and the common folder is found by position, never through `commondir`. */
#include "git/repository.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "base/path.h"
#include "base/text.h"

bool is_git_folder(struct git_reader *r, const char *folder)
{
    return S_ISREG(git_mode(r, folder, "HEAD", 0)) && S_ISDIR(git_mode(r, folder, "objects", 0)) &&
           S_ISDIR(git_mode(r, folder, "refs", 0));
}

/* The recorded path may use links, as on a host where /home is one, but none that a run in the
 * recorded work tree could have put there: only the folder itself is resolved. */
static bool is_worktree_record(struct git_reader *r, const char *dir, const char *workspace)
{
    const char *records = path_parent(r->pool, dir), *back = git_pointer_read(r, dir, "gitdir", "");
    return back && same(path_name(records), "worktrees") && same(path_name(back), ".git") &&
           same(git_real(r, path_parent(r->pool, back), ""), workspace) &&
           is_git_folder(r, path_parent(r->pool, records));
}

static bool is_submodule_record(struct git_reader *r, const char *dir, const char *workspace)
{
    git_entries config = git_config_read(r, dir, "config");
    const char *back = git_config_get(&config, "core", "worktree");
    return back && same(git_real(r, dir, back), workspace) && is_git_folder(r, dir);
}

/* `dir` is where a .git file or link points. */
static struct repository from_pointer(struct git_reader *r, const char *dir, const char *workspace)
{
    struct repository repo = {dir, dir, workspace};
    bool outside = !path_below(dir, workspace);
    if (!is_worktree_record(r, dir, workspace)) {
        repo.vouched = outside && is_submodule_record(r, dir, workspace);
        return repo;
    }
    repo.common = path_parent(r->pool, path_parent(r->pool, dir));
    repo.vouched = outside;
    if (outside) {
        bool bare = !same(path_name(repo.common), ".git");
        repo.main = bare ? repo.common : path_parent(r->pool, repo.common);
    }
    return repo;
}

struct repository repository_find(struct git_reader *r, const char *workspace)
{
    const char *dir = path_join(r->pool, workspace, ".git");
    mode_t mode = git_mode(r, workspace, ".git", AT_SYMLINK_NOFOLLOW);
    if (!mode && errno == ENOENT) {
        dir = is_git_folder(r, workspace) ? workspace : NULL;
    } else if (mode && !S_ISDIR(mode)) {
        const char *pointed = git_pointer_read(r, workspace, ".git", "gitdir: ");
        return from_pointer(r, git_real(r, workspace, pointed ? pointed : ".git"), workspace);
    }
    return (struct repository){dir, dir, workspace};
}
