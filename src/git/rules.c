/* Rules for git: the user's configuration, the git folder if that lies outside the workspace, and
 * git.protect. */
#include "git/rules.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/path.h"
#include "base/stamp.h"
#include "base/text.h"

#define GIT_FOLDER BUILT_IN("the workspace's git folder")

/* A workspace that is read-only has a read-only git folder too. */
static enum mount_kind workspace_access(const struct planner *p)
{
    vec_each (rule, &p->plan->layout.rules)
        if (rule->kind == MOUNT_PROTECT && same(rule->at.path, p->facts->workspace.path))
            return MOUNT_READ;
    return MOUNT_WRITE;
}

/* The path is a real one. If it has become a link since, the sandbox refuses to follow it. */
static void grant(struct planner *p, const char *folder)
{
    rule_add(p, workspace_access(p), 0, &(struct resolved){folder, .mode = S_IFDIR}, GIT_FOLDER);
}

static int withhold(struct planner *p, const char *folder, const char *name)
{
    return rule_add_path(p, MOUNT_PROTECT, RULE_HOST_ONLY, path_join(p->pool, folder, name),
                         BUILT_IN("shared with other worktrees"));
}

/* A linked worktree writes its own record, but for the file that vouches for it, and nothing that
 * belongs to the main work tree or to another. */
static int plan_linked(struct planner *p, const struct repository *repo)
{
    static const char *const theirs[] = {"HEAD", "index", "modules"};
    grant(p, repo->dir);
    array_each (name, theirs)
        if (withhold(p, repo->common, *name) < 0)
            return -1;
    /* git.protect covers the other records one by one, which leaves room for new ones. */
    if (!policy_number(p->policy, KEY_GIT_PROTECT) && withhold(p, repo->common, "worktrees") < 0)
        return -1;
    return withhold(p, repo->dir, "gitdir");
}

/* Git LFS writes temporary files even for git status. */
static int plan_lfs(struct planner *p, const struct repository *repo)
{
    const char *folder = path_join(p->pool, repo->common, "lfs");
    if (workspace_access(p) == MOUNT_WRITE ||
        !(repo->vouched || path_below(folder, p->facts->workspace.path)) ||
        !S_ISDIR(stamp_at(AT_FDCWD, folder, AT_SYMLINK_NOFOLLOW).mode))
        return 0;
    return rule_add_private(p, folder, RULE_FOR_RUN, GIT_FOLDER);
}

static int plan_git_folder(struct planner *p, const struct repository *repo)
{
    if (repo->vouched)
        grant(p, repo->common);
    return !same(repo->dir, repo->common) && plan_linked(p, repo) < 0 ? -1 : plan_lfs(p, repo);
}

int plan_git(struct planner *p)
{
    const struct repository *repo = &p->facts->git;
    struct git_reader reader = {p->pool, p->facts->caller->home, p->err};
    git_files user = {0};
    if (git_plan_user(p, &reader, &user) < 0 || reader.faulty ||
        (repo->dir && !p->plan->draft && plan_git_folder(p, repo) < 0))
        return -1;
    return git_plan_protection(p, &user);
}
