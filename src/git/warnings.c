/* Warns where the plan would make git misbehave inside, and names the rule to add. */
#include "plan/planner.h"

#include "base/path.h"
#include "base/text.h"
#include "git/files.h"
#include "git/index.h"
#include "policy/lock.h"

struct tracked_check {
    struct planner *p;
    const struct mount *last;
};

static bool is_hidden(const struct planner *p, const char *path)
{
    enum access access = mount_access(layout_mount_at(&p->plan->layout, path));
    return access == ACCESS_NONE || access == ACCESS_PRIVATE;
}

/* The file may be forged, so it is never followed, only reported. */
static void warn_of_alternates(struct planner *p, struct git_reader *reader)
{
    const char *objects = path_join(p->pool, p->facts->git.common, "objects");
    const char *text =
        git_file_text(reader, path_join(p->pool, objects, "info/alternates"), 1 << 16);
    strings lines = text_split(p->pool, text, '\n');
    vec_each (line, &lines) {
        const char *other = path_real(p->pool, path_join(p->pool, objects, *line));
        if (**line != '#' && is_hidden(p, other)) {
            const char *remedy = pool_printf(p->pool, "add --read %s (read = PATH in a policy)",
                                             text_for_shell(p->pool, other));
            planner_warn(p,
                         "the repository borrows objects from %s, which is hidden; if you made "
                         "it a shared clone, %s",
                         other, policy_advice(p->pool, p->policy, KEY_READ, other, remedy));
            return;
        }
    }
}

static bool hides_part_of_workspace(const struct planner *p)
{
    vec_each (mount, &p->plan->layout.mounts)
        if (mount->kind == MOUNT_HIDE && path_below(mount->path, p->facts->workspace.path))
            return true;
    return false;
}

static const char *remedy_for(struct planner *p, const struct mount *mount)
{
    const struct origin *origin = &mount->rule->origin;
    const struct setting *lock = policy_forbids(p->policy, KEY_DENY, NULL);
    if (lock && origin->layer == LAYER_ADMIN)
        return lock_advice(p->pool, lock, KEY_DENY);
    setting_each (deny, p->policy, KEY_DENY)
        if (deny->pattern && deny->origin.line == origin->line &&
            same(deny->origin.file, origin->file))
            return pool_printf(p->pool, "write except = %s beside that line", mount->path);
    return pool_printf(p->pool, "write protect = %s instead", mount->path);
}

/* Once for each rule's path. The index is sorted, so the files under one lie together. */
static void warn_if_denied(const struct git_index_entry *entry, void *context)
{
    struct tracked_check *check = context;
    struct planner *p = check->p;
    AUTO_POOL struct pool scratch = {0};
    const struct mount *mount = layout_mount_at(
        &p->plan->layout, path_join(&scratch, p->facts->workspace.path, entry->path));
    if (!entry->is_compared || mount->kind != MOUNT_HIDE || mount == check->last)
        return;
    check->last = mount;
    planner_warn(p,
                 "%s: git tracks %s, and with it denied will see a deletion or a change; "
                 "%s, or run git update-index --skip-worktree on it",
                 origin_text(p->pool, &mount->rule->origin), entry->path, remedy_for(p, mount));
}

int plan_git_warnings(struct planner *p)
{
    const struct repository *repo = &p->facts->git;
    AUTO_POOL struct pool scratch = {0};
    struct git_reader reader = {&scratch, .err = p->err}; /* a fault only loses a warning */
    if (!repo->dir)
        return 0;
    if (is_hidden(p, repo->dir) && !path_below(repo->dir, p->facts->workspace.path)) {
        planner_warn(p,
                     "%s/.git points to %s, which has no record of this workspace and stays "
                     "hidden; if you moved the worktree, run git worktree repair in it",
                     p->facts->workspace.path, repo->dir);
    } else if (!is_hidden(p, repo->dir)) {
        warn_of_alternates(p, &reader);
        if (hides_part_of_workspace(p))
            (void)git_index_read(
                &reader, repo->dir, repo->common,
                &(struct git_index_walk){warn_if_denied, &(struct tracked_check){p}});
    }
    return 0;
}
