/* Warns where the plan would make git misbehave inside, and names the rule to add. */
#include "git/rules.h"

#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "policy/lock.h"

static bool is_hidden(const struct planner *p, const char *path)
{
    enum access access = layout_access(&p->plan->layout, &(struct resolved){path}, NULL);
    return access == ACCESS_NONE || access == ACCESS_PRIVATE;
}

/* The alternates file may be forged, so its paths are only reported, and never shown inside. */
static void warn_of_alternates(struct planner *p)
{
    strings borrowed = git_alternates(p->pool, p->facts->git.common);
    vec_each (other, &borrowed)
        if (is_hidden(p, *other)) {
            const char *remedy = pool_printf(p->pool, "add --read %s (read = PATH in a policy)",
                                             text_for_shell(p->pool, *other));
            planner_warn(p,
                         "the repository borrows objects from %s, which is hidden; if you made "
                         "it a shared clone, %s",
                         *other, policy_advice(p->pool, p->policy, KEY_READ, *other, remedy));
            return;
        }
}

/* A record in the git folder works in a draft too, where a write would reach the real one. The
 * write for a link names its target as written, so that any links on the way show too. */
static const char *remedy_for_folder(struct planner *p, const char *dir)
{
    const char *workspace = p->facts->workspace.path;
    const char *target = read_link(p->pool, AT_FDCWD, path_join(p->pool, workspace, ".git"));
    if (git_is_record(p->pool, dir))
        return "if you moved the worktree, run git worktree repair in it";
    const char *remedy =
        target && !p->plan->drafted.count
            ? pool_printf(p->pool, "add --write %s",
                          text_for_shell(p->pool, *target == '/' ? target : dir))
            : pool_printf(p->pool, "record that with: git --git-dir %s config core.worktree %s%s",
                          text_for_shell(p->pool, dir), text_for_shell(p->pool, workspace),
                          p->plan->drafted.count ? "; then start a new draft" : "");
    return policy_advice(p->pool, p->policy, KEY_WRITE, dir,
                         pool_printf(p->pool, "if it is this workspace's own, %s", remedy));
}

void git_plan_warnings(struct planner *p)
{
    const char *dir = p->facts->git.dir, *workspace = p->facts->workspace.path;
    if (dir && !is_hidden(p, dir))
        warn_of_alternates(p);
    else if (dir && !path_below(dir, workspace))
        planner_warn(
            p,
            "%s/.git points to %s, which has no record of this workspace; as a run may forge "
            "such a pointer, it stays hidden; %s",
            workspace, dir, remedy_for_folder(p, dir));
}
