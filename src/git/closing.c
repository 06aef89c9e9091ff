/* The closing notices, about what no audit can mend: work that is not where the user will look for
 * it, the main work tree's HEAD, and covered paths that were moved. */
#include "git/guard.h"

#include "base/fd.h"
#include "base/path.h"
#include "base/report.h"
#include "base/text.h"
#include "git/disarm.h"

enum {
    HOOK_LIMIT = 16 << 20,
    NAME_LIMIT = 20,
};

/* With reftables, the main HEAD lies among the branches, which every worktree writes. */
const char *git_main_head(const struct watcher *w)
{
    const struct repository *repo = &w->plan->facts->git;
    if (!repo->dir || same(repo->dir, repo->common) || !w->audit->workspace ||
        !stamp_at(AT_FDCWD, path_join(w->pool, repo->common, "reftable"), 0).mode)
        return NULL;
    const char *head = reftable_read_head(&(struct git_reader){w->pool}, repo->common);
    return head ? head : "";
}

static bool files_differ(const char *a, const char *b)
{
    AUTO_POOL struct pool pool = {0};
    buffer x = {0}, y = {0};
    (void)git_file_load(&pool, a, HOOK_LIMIT, &x);
    (void)git_file_load(&pool, b, HOOK_LIMIT, &y);
    return ((stamp_at(AT_FDCWD, a, 0).mode ^ stamp_at(AT_FDCWD, b, 0).mode) & (S_IFMT | S_IXUSR)) ||
           x.count != y.count || memcmp(buffer_text(&x), buffer_text(&y), x.count) != 0;
}

static void add_step(struct pool *pool, strings *steps, const char *folder, const char *command,
                     const strings *names)
{
    if (names->count)
        vec_push(pool, steps,
                 pool_printf(pool, "(cd %s && %s -- %s)", text_for_shell(pool, folder), command,
                             text_join(pool, names, " ")));
}

/* Tracked hooks are a private copy inside, so the user is told how to get the command's edits. */
static void report_tracked_hooks(const struct watcher *w, const struct watched_path *hooks)
{
    struct pool *pool = w->pool;
    const char *copy = watcher_copy_of(pool, w, hooks), *host = hooks->at.path;
    int64_t began = w->audit->began;
    strings changed = changes_since(pool, copy, began);
    strings names = {0}, written = {0}, removed = {0}, steps = {0};
    if ((!changed.count && stamp_at(AT_FDCWD, copy, 0).changed < began) ||
        !git_tracked_paths(pool, hooks).count)
        return;
    vec_each (path, &changed)
        if (files_differ(*path, path_after_rename(pool, *path, copy, host)))
            vec_push(pool, &written, text_for_shell(pool, path_below(*path, copy)));
    (void)dir_list(pool, AT_FDCWD, host, &names);
    vec_each (name, &names)
        if (!stamp_at(AT_FDCWD, path_join(pool, copy, *name), AT_SYMLINK_NOFOLLOW).mode &&
            stamp_at(AT_FDCWD, path_join(pool, host, *name), AT_SYMLINK_NOFOLLOW).changed < began)
            vec_push(pool, &removed, text_for_shell(pool, *name));
    add_step(pool, &steps, copy,
             pool_printf(pool, "cp -P --preserve=mode --remove-destination --parents -t %s",
                         text_for_shell(pool, host)),
             &written);
    add_step(pool, &steps, host, "rm -r", &removed);
    if (steps.count)
        report_notice("the hooks in %s changed inside only, and git restore brings just what was "
                      "committed; read the changes, then take them with: %s",
                      host, text_join(pool, &steps, " && "));
}

static void report_moved(const struct watcher *w, const struct mount *row)
{
    const struct rule *rule = row->rule;
    const char *now = watcher_follow(w, row->path);
    if (!row->guarded || rule->origin.layer == LAYER_BUILT_IN || !rule->at.inode ||
        !git_can_write(w->audit, path_parent(w->pool, now)) ||
        stamp_at(AT_FDCWD, now, AT_SYMLINK_NOFOLLOW).inode == rule->at.inode)
        return;
    report_notice("%s (%s) was moved or replaced during the run; if you did not do that, the "
                  "command did, as nesting lets it: check the path, and set process.nesting = user",
                  row->path, origin_text(w->pool, &rule->origin));
}

/* Reports a path that the command made in a private folder, where the user would not find it. */
static void report_stranded(const struct watcher *w, const char *path)
{
    const struct mount *in = layout_mount_at(&w->plan->layout, path);
    if (in->kind != MOUNT_HOME && in->kind != MOUNT_TEMP)
        return;
    if (in->source)
        report_notice("%s was made in the private home, so outside the sandbox it is %s", path,
                      path_join(w->pool, in->source, path_below(path, in->path)));
    else
        report_notice("%s was made in a folder that lasts for one run, so its files are gone; "
                      "make it in the workspace, or in a folder that you give with --write",
                      path);
}

static bool is_made_by_crewrt(const struct watcher *w, const char *path)
{
    const struct plan *plan = w->plan;
    const char *in_home = path_below(path, plan->home);
    vec_each (row, &plan->layout.mounts)
        if (path_below(row->path, path))
            return true;
    return plan->skeleton && in_home &&
           stamp_at(AT_FDCWD, path_join(w->pool, plan->skeleton, in_home), AT_SYMLINK_NOFOLLOW)
               .mode;
}

static bool is_born_since(int dir, const char *name, int64_t since)
{
    struct statx st;
    if (statx(dir, name, AT_SYMLINK_NOFOLLOW, STATX_BASIC_STATS | STATX_BTIME, &st) < 0)
        return false;
    if (st.stx_mask & STATX_BTIME)
        st.stx_ctime = st.stx_btime;
    return stamp_from(&st).changed >= since;
}

/* Reports what the command made beside the workspace, where that is in the private home and cannot
 * be read-only. Names that start with a dot are tools' own. */
static void report_made_beside(const struct git_guard *guard)
{
    const struct watcher *w = &guard->watcher;
    const char *folder = path_parent(w->pool, w->plan->facts->workspace.path);
    AUTO_FD int dir = layout_mount_at(&w->plan->layout, folder)->kind == MOUNT_HOME
                          ? open_direct(w->view[VIEW_ROOT], folder + 1, O_PATH)
                          : -1;
    strings names = {0};
    if (dir >= 0)
        (void)dir_list(w->pool, dir, ".", &names);
    for (size_t i = 0, named = 0; i < names.count && named < NAME_LIMIT; i++) {
        const char *name = names.items[i], *path = path_join(w->pool, folder, name);
        if (*name == '.' || !is_born_since(dir, name, w->audit->began) ||
            is_made_by_crewrt(w, path) || strings_contain(&guard->worktrees, path))
            continue;
        report_stranded(w, path);
        named++;
    }
}

void git_report_closing(const struct git_guard *guard)
{
    const struct watcher *w = &guard->watcher;
    const char *main_head = guard->main_head, *head = main_head ? git_main_head(w) : NULL;
    report_made_beside(guard);
    vec_each (tree, &guard->worktrees)
        if (stamp_at(w->view[VIEW_ROOT], path_join(w->pool, *tree, ".git") + 1, AT_SYMLINK_NOFOLLOW)
                .changed >= w->audit->began)
            report_stranded(w, *tree);
    if (w->plan->nesting == NESTING_YES)
        vec_each (row, &w->plan->layout.mounts)
            report_moved(w, row);
    vec_each (p, &w->audit->paths)
        if ((*p)->kind == GIT_HOOKS && (*p)->is_private && !git_path_is_internal(*p))
            report_tracked_hooks(w, *p);
    if (head && (!*head || !same(head, main_head)))
        report_notice("the HEAD of the main work tree, %s, changed during the run, which with "
                      "reftables the command can do; if you did not do that, see git reflog there",
                      w->plan->facts->git.main);
}
