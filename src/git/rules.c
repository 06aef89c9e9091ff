/* Rules for git: the user's configuration, the git folder if that lies outside the workspace, and
 * git.protect. */
#include "git/rules.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/path.h"
#include "base/stamp.h"
#include "base/text.h"
#include "copies/copies.h"
#include "git/guard.h"
#include "git/repository.h"
#include "plan/layout.h"
#include "plan/writable.h"

#define GIT_FOLDER BUILT_IN("the workspace's git folder")

/* A workspace that is read-only has a read-only git folder too. */
static enum mount_kind workspace_access(const struct planner *p)
{
    vec_each (rule, &p->plan->layout.rules)
        if (rule->kind == MOUNT_PROTECT && same(rule->at.path, p->facts->workspace.path))
            return MOUNT_READ;
    return MOUNT_WRITE;
}

/* The folder is a real path. If it has become a link since, the sandbox refuses to follow it. */
static void grant(struct planner *p, const char *folder)
{
    rule_add(p, workspace_access(p), 0, &(struct resolved){folder, .mode = S_IFDIR}, GIT_FOLDER);
}

static int protect_file(struct planner *p, const char *folder, const char *name)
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
        if (protect_file(p, repo->common, *name) < 0)
            return -1;
    /* git.protect covers the other records one by one, which leaves room for new ones. */
    if (!policy_number(p->policy, KEY_GIT_PROTECT) &&
        protect_file(p, repo->common, "worktrees") < 0)
        return -1;
    return protect_file(p, repo->dir, "gitdir");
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

static int plan_git(struct planner *p)
{
    const struct repository *repo = &p->facts->git;
    if (git_read_user(p) < 0)
        return -1;
    if (repo->dir && !p->plan->drafted.count) {
        if (repo->vouched)
            grant(p, repo->common);
        if ((!same(repo->dir, repo->common) && plan_linked(p, repo) < 0) || plan_lfs(p, repo) < 0)
            return -1;
    }
    return git_plan_protection(p);
}

static int locate(struct pool *pool, struct host_facts *facts, struct error *err)
{
    *err->text = '\0';
    facts->git = repository_find(&(struct git_reader){pool, .failure = err}, facts->repository_of);
    return *err->text ? -1 : 0;
}

/* Neither a .git link nor git init --separate-git-dir leaves a record that points back. But nobody
 * can set a change time back, so a .git is the user's if it is older than the first run. That no
 * run could write its folder is not enough: it may have been moved there. Even an old one never
 * opens a bare repository, or the git folder of another work tree. */
static int vouch_by_age(struct pool *pool, struct host_facts *facts, struct error *err)
{
    const char *workspace = facts->workspace.path, *dir = facts->git.dir;
    if (!dir || facts->git.vouched || path_below(dir, workspace) || !same(dir, facts->git.common))
        return 0;
    struct git_reader reader = {pool};
    const char *entry = path_join(pool, workspace, ".git");
    struct stamp stamp = stamp_at(AT_FDCWD, entry, AT_SYMLINK_NOFOLLOW);
    bool is_link = S_ISLNK(stamp.mode);
    const char *named = is_link ? entry : git_pointer_read(&reader, workspace, ".git", "gitdir: ");
    struct resolved at;
    if (!named || path_resolve(pool, named, &at, err) < 0 || at.links.count != is_link ||
        !same(at.path, dir) || !is_git_folder(&reader, dir) ||
        strstr(pool_printf(pool, "%s/", dir), "/.git/"))
        return 0;
    git_entries config = git_config_read(&reader, dir, "config");
    const char *bare = git_config_get(&config, "core", "bare");
    facts->git.vouched = bare && same(bare, "false") &&
                         !git_config_get(&config, "core", "worktree") &&
                         stamp.changed < writable_since(pool, facts->state);
    return 0;
}

static int review(struct planner *p)
{
    vec_each (rule, &p->plan->layout.rules)
        if (rule->contents && !layout_row(&p->plan->layout, rule->text, MOUNT_COPY))
            rule->contents = git_anchor_conditions(p->pool, rule->contents, rule->text);
    git_drop_ssh_rewrites(p);
    git_plan_warnings(p);
    return 0;
}

const struct feature git_feature = {
    .locate = locate,
    .complete = vouch_by_age,
    .plan_part = PART(struct git_plan, .signing = {0}),
    .plan = {[PLAN_WANT] = plan_git,
             [PLAN_FOLLOW] = git_expose_user,
             [PLAN_VARIABLES] = git_plan_variables,
             [PLAN_REVIEW] = review,
             [PLAN_DECIDE] = git_decide_copies},
    .run_part = PART(struct git_guard, .socket = -1, .list = -1),
    .run = {[RUN_CLAIM] = guard_recover,
            [RUN_MEANWHILE] = guard_begin,
            [RUN_STARTED] = guard_schedule,
            [RUN_MESSAGE] = guard_note_vanished,
            [RUN_SUSPEND] = guard_start,
            [RUN_ENDED] = guard_end},
};
