/* Warns where the plan would make git misbehave inside, and names the rule to add. */
#include "git/rules.h"

#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "git/audit.h"
#include "policy/lock.h"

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

/* Git passes over a folder that it cannot enter. Any other denied path differs from the index. */
static const struct mount *upsetting_row(const struct layout *layout, const char *path)
{
    const struct mount *row = layout_mount_at(layout, path);
    return row->kind == MOUNT_HIDE && !(row->closed && row->is_folder) ? row : NULL;
}

static bool upsets_git(const struct git_index_entry *entry, const void *context)
{
    const struct plan *plan = context;
    AUTO_POOL struct pool pool = {0};
    return entry->is_compared &&
           upsetting_row(&plan->layout, path_join(&pool, plan->facts->workspace.path, entry->path));
}

/* The index is sorted, so the files under one rule's path lie together, and get one warning. */
static void warn_of_tracked(struct planner *p, struct git_reader *reader)
{
    const struct layout *layout = &p->plan->layout;
    const char *workspace = p->facts->workspace.path;
    const struct mount *last = NULL;
    strings rows = {0};
    bool may_upset = false;
    vec_each (row, &layout->mounts)
        if (path_below(row->path, workspace)) {
            may_upset |= upsetting_row(layout, row->path) != NULL;
            vec_push(p->pool, &rows, pool_printf(p->pool, "%d %s", row->kind, row->path));
        }
    struct git_index_query query = {
        p->facts->git.dir, p->facts->git.common,        upsets_git,
        p->plan,           &plan_audit(p->plan)->memos, text_join(p->pool, &rows, "\n")};
    if (may_upset)
        git_index_select(reader, &query);
    vec_each (path, &query.found) {
        const struct mount *row = upsetting_row(layout, path_join(reader->pool, workspace, *path));
        if (row && row != last)
            planner_warn(p,
                         "%s: git tracks %s, and cannot add or commit all changes while that is "
                         "denied; %s, or run git update-index --skip-worktree on it",
                         origin_text(p->pool, &row->rule->origin), *path, remedy_for(p, row));
        last = row;
    }
}

/* The remedy for a link names its target as written, so that any links on the way show too. */
static void warn_of_hidden_folder(struct planner *p, const char *dir)
{
    const char *workspace = p->facts->workspace.path;
    const char *target = read_link(p->pool, AT_FDCWD, path_join(p->pool, workspace, ".git"));
    const char *named = target && *target == '/' ? target : dir;
    const char *remedy =
        git_is_record(p->pool, dir)
            ? "if you moved the worktree, run git worktree repair in it"
            : policy_advice(p->pool, p->policy, KEY_WRITE, dir,
                            pool_printf(p->pool, "if it is this workspace's own, add --write %s",
                                        text_for_shell(p->pool, named)));
    planner_warn(p,
                 "%s/.git points to %s, which has no record of this workspace and stays hidden; %s",
                 workspace, dir, remedy);
}

void git_plan_warnings(struct planner *p)
{
    const struct repository *repo = &p->facts->git;
    AUTO_POOL struct pool scratch = {0};
    struct git_reader reader = {&scratch, .err = p->err}; /* a fault only loses a warning */
    if (!repo->dir)
        return;
    if (!is_hidden(p, repo->dir)) {
        warn_of_alternates(p, &reader);
        if (plan_audit(p->plan)->workspace)
            warn_of_tracked(p, &reader);
    } else if (!path_below(repo->dir, p->facts->workspace.path)) {
        warn_of_hidden_folder(p, repo->dir);
    }
}
