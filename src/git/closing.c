/* The closing notices: hooks that changed inside only, the main work tree's HEAD, and covered
 * paths that were moved. */
#include "git/closing.h"

#include "base/fd.h"
#include "base/path.h"
#include "base/report.h"
#include "base/text.h"
#include "git/disarm.h"
#include "git/reftable.h"
#include "watch/changes.h"

enum {
    HOOK_LIMIT = 16 << 20,
    STEP_LIMIT = 20,
};

/* With reftables, that HEAD lies among the branches, which every worktree writes. */
const char *git_main_head(const struct watcher *w)
{
    const struct repository *repo = &w->plan->facts->git;
    struct error ignored;
    if (!repo->dir || same(repo->dir, repo->common) || !w->audit->workspace ||
        !stamp_at(AT_FDCWD, path_join(w->pool, repo->common, "reftable"), 0).mode)
        return NULL;
    const char *head =
        reftable_read_head(&(struct git_reader){w->pool, .err = &ignored}, repo->common);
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

/* The index is shared and these files are not, so the command's work on them would be stranded. */
static void report_tracked_hooks(const struct watcher *w, const struct watched_path *hooks)
{
    struct pool *pool = w->pool;
    const char *copy = watcher_copy_of(pool, w, hooks);
    const char *host = watcher_follow(pool, w, hooks->at.path);
    strings changed = {0}, steps = {0};
    changes_list(pool, copy, copy, w->audit->began, &changed);
    if (!changed.count && stamp_at(AT_FDCWD, copy, 0).changed < w->audit->began)
        return;
    strings tracked = git_tracked_paths(pool, hooks);
    vec_each (line, &changed) {
        const char *from = strchr(*line, ' ') + 1;
        const char *to = path_join(pool, host, path_below(from, copy));
        if (tracked.count && files_differ(from, to))
            vec_push(pool, &steps,
                     pool_printf(pool, "%s %s %s",
                                 stamp_at(AT_FDCWD, path_parent(pool, to), 0).mode
                                     ? "cp -P --preserve=mode --remove-destination"
                                     : "install -D",
                                 text_for_shell(pool, from), text_for_shell(pool, to)));
    }
    strings names = {0};
    (void)dir_list(pool, AT_FDCWD, host, &names);
    vec_each (name, &names)
        if (tracked.count &&
            !stamp_at(AT_FDCWD, path_join(pool, copy, *name), AT_SYMLINK_NOFOLLOW).mode &&
            stamp_at(AT_FDCWD, path_join(pool, host, *name), AT_SYMLINK_NOFOLLOW).changed <
                w->audit->began)
            vec_push(
                pool, &steps,
                pool_printf(pool, "rm -r %s", text_for_shell(pool, path_join(pool, host, *name))));
    if (steps.count > STEP_LIMIT) {
        steps.count = 0;
        vec_push(pool, &steps,
                 pool_printf(pool, "cp -RP --preserve=mode --remove-destination %s/. %s",
                             text_for_shell(pool, copy), text_for_shell(pool, host)));
    }
    if (steps.count)
        report_notice("the hooks in %s changed inside only, and git restore brings just what was "
                      "committed; read the changes, then take them with: %s",
                      host, text_join(pool, &steps, " && "));
}

static void report_moved(const struct watcher *w, const struct mount *row)
{
    const struct rule *rule = row->rule;
    if (!row->guarded || rule->origin.layer == LAYER_BUILT_IN || !rule->at.inode ||
        !git_can_write(w->audit, path_parent(w->pool, row->path)) ||
        stamp_at(AT_FDCWD, watcher_follow(w->pool, w, row->path), AT_SYMLINK_NOFOLLOW).inode ==
            rule->at.inode)
        return;
    report_notice("%s (%s) was moved or replaced during the run; if you did not do that, the "
                  "command did, as nesting lets it: check the path, and set process.nesting = user",
                  row->path, origin_text(w->pool, &rule->origin));
}

void git_report_closing(const struct watcher *w, const char *main_head)
{
    const char *head = main_head ? git_main_head(w) : NULL;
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
