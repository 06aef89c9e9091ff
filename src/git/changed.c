/* Stamps are compared, and no file is read but a tracked hook whose copy has changed. */
#include "git/changed.h"

#include "base/fd.h"
#include "base/path.h"
#include "base/report.h"
#include "base/text.h"
#include "base/tree.h"
#include "git/reftable.h"
#include "plan/matches.h"

enum {
    FILE_LIMIT = 10000, /* under one path */
    NAMES_SHOWN = 20,
    HOOK_LIMIT = 16 << 20,
};

struct lister {
    struct pool *pool;
    const char *name;
    int64_t since;
    strings *out;
    size_t files;
};

/* An empty file does nothing, and an inner sandbox leaves some behind as mount points. A link goes
 * by what it leads to. Tools install their own packages in their settings' folders. */
static void add_file(struct lister *l, const char *below, struct stamp stamp, struct stamp target)
{
    struct stamp newest = target.changed > stamp.changed ? target : stamp;
    if (newest.changed > l->since && (stamp.size || !S_ISREG(stamp.mode)))
        vec_push(l->pool, l->out,
                 pool_printf(l->pool, "%s %s", stamp_text(l->pool, newest),
                             path_join(l->pool, l->name, below)));
}

static int visit(const struct tree_entry *entry, void *context)
{
    struct lister *l = context;
    struct stamp stamp = stamp_from(&entry->stat);
    if (++l->files > FILE_LIMIT)
        return -1;
    if (S_ISDIR(stamp.mode))
        return !entry->leaving && same(entry->name, "node_modules") ? TREE_SKIP : 0;
    add_file(l, entry->path, stamp,
             S_ISLNK(stamp.mode) ? stamp_at(entry->dir, entry->name, 0) : stamp);
    return 0;
}

void changed_list(struct pool *pool, const char *path, const char *name, int64_t since,
                  strings *out)
{
    struct lister l = {pool, name, since, out};
    struct stamp stamp = stamp_at(AT_FDCWD, path, AT_SYMLINK_NOFOLLOW);
    struct stamp target = S_ISLNK(stamp.mode) ? stamp_at(AT_FDCWD, path, 0) : stamp;
    if (stamp.mode && !S_ISDIR(stamp.mode))
        add_file(&l, "", stamp, S_ISDIR(target.mode) ? stamp : target);
    AUTO_FD int dir = S_ISDIR(target.mode) ? open(path, O_PATH | O_DIRECTORY | O_CLOEXEC) : -1;
    /* A folder that cannot be listed whole is named itself. */
    if (S_ISDIR(target.mode) &&
        (dir < 0 || tree_walk(dir, ".", &(struct tree_walk){visit, &l}) < 0))
        add_file(&l, "", target, target);
}

bool changed_is_possible(const struct plan *plan, const char *watched)
{
    if (!path_below(watched, plan->facts->workspace.path))
        return true;
    return !plan_is_drafted(plan, watched) &&
           layout_mount_at(&plan->layout, watched)->kind == MOUNT_WRITE;
}

/* Patterns are matched afresh each time, so that they find what is new. */
static void list_matches(const struct watcher *w, const struct setting *setting, strings *lines)
{
    strings paths = {0};
    struct error err;
    if (setting_matches(w->pool, &w->plan->facts->policy, setting, true, NULL, &paths, &err) < 0)
        report_notice("changes cannot be listed for %s", err.text);
    vec_each (path, &paths)
        if (changed_is_possible(w->plan, *path))
            changed_list(w->pool, *path, *path, 0, lines);
}

static strings list_watched(const struct watcher *w, const char *workspace)
{
    strings lines = {0};
    vec_each (path, &w->plan->watched) {
        const char *below = path_below(*path, w->plan->facts->workspace.path);
        if (changed_is_possible(w->plan, *path))
            changed_list(w->pool,
                         below && !same(workspace, w->plan->facts->workspace.path)
                             ? path_join(w->pool, workspace, below)
                             : *path,
                         *path, 0, &lines);
    }
    setting_each (setting, &w->plan->facts->policy, KEY_WATCH)
        if (setting->pattern)
            list_matches(w, setting, &lines);
    vec_sort(&lines, compare_strings);
    return lines;
}

static const struct git_item *hooks_in_work_tree(const struct watcher *w, const struct mount *row)
{
    const struct git_item *item = row->kind == MOUNT_PRIVATE && row->is_folder
                                      ? git_scan_find(&w->scan, GIT_HOOKS, row->path)
                                      : NULL;
    return item && (row->rule->flags & RULE_GIT) && !git_item_is_internal(item) ? item : NULL;
}

/* With reftables, the main work tree's HEAD lies among the branches, which every worktree writes.
 */
static const char *read_main_head(const struct watcher *w)
{
    const struct repository *repo = &w->plan->facts->git;
    struct error ignored;
    if (!repo->dir || same(repo->dir, repo->common) ||
        plan_is_drafted(w->plan, w->plan->facts->workspace.path) ||
        !stamp_at(AT_FDCWD, path_join(w->pool, repo->common, "reftable"), 0).mode)
        return NULL;
    const char *head =
        reftable_read_head(&(struct git_reader){w->pool, .err = &ignored}, repo->common);
    return head ? head : "";
}

void changed_begin(struct changed *changed, const struct watcher *w)
{
    *changed = (struct changed){list_watched(w, w->plan->facts->workspace.path),
                                .main_head = read_main_head(w)};
    vec_each (row, &w->plan->layout.mounts)
        if (hooks_in_work_tree(w, row))
            changed_list(w->pool, row->source, row->path, 0, &changed->tracked_hooks);
    vec_sort(&changed->tracked_hooks, compare_strings);
}

static strings new_names(struct pool *pool, const strings *before, const strings *now)
{
    strings names = {0};
    vec_each (line, now)
        if (!sorted_contain(before, *line))
            vec_push(pool, &names, strchr(*line, ' ') + 1);
    vec_sort(&names, compare_strings);
    return names;
}

static void report_watched(const struct changed *changed, const struct watcher *w)
{
    struct pool *pool = w->pool;
    const char *planned = w->plan->facts->workspace.path;
    strings now = list_watched(w, watcher_follow(pool, w, planned)), shown = {0};
    strings names = new_names(pool, &changed->watched, &now);
    size_t count = 0;
    vec_each (name, &names) {
        const char *below = path_below(*name, planned);
        if (name > names.items && same(*name, name[-1]))
            continue;
        report_event("changed",
                     json_pack("{so}", "path", json_text(watcher_follow(pool, w, *name))));
        if (++count <= NAMES_SHOWN)
            vec_push(pool, &shown, below ? below : *name);
    }
    if (count)
        report_note("made or changed during the run, and used unasked outside the sandbox, so read "
                    "before you go on: %s%s",
                    text_join(pool, &shown, ", "),
                    count > NAMES_SHOWN ? pool_printf(pool, ", and %zu more", count - NAMES_SHOWN)
                                        : "");
}

/* A change of the host's reaches the copy too, and then the two are alike. */
static bool any_differs(const struct watcher *w, const struct mount *row, const strings *paths)
{
    vec_each (path, paths) {
        AUTO_POOL struct pool pool = {0};
        const char *below = path_below(*path, row->path);
        buffer host = {0}, copy = {0};
        if (!below)
            continue;
        (void)git_file_load(&pool, watcher_follow(&pool, w, *path), HOOK_LIMIT, &host);
        (void)git_file_load(&pool, path_join(&pool, row->source, below), HOOK_LIMIT, &copy);
        if (host.count != copy.count ||
            memcmp(buffer_text(&host), buffer_text(&copy), host.count) != 0)
            return true;
    }
    return false;
}

/* The index is shared and the files are not, so the host's git would show a change. */
static void report_tracked_hooks(const struct changed *changed, const struct watcher *w,
                                 const struct mount *row)
{
    const struct git_item *item = hooks_in_work_tree(w, row);
    strings now = {0};
    if (!item)
        return;
    changed_list(w->pool, row->source, row->path, 0, &now);
    vec_sort(&now, compare_strings);
    strings made = new_names(w->pool, &changed->tracked_hooks, &now);
    strings gone = new_names(w->pool, &now, &changed->tracked_hooks);
    if ((any_differs(w, row, &made) || any_differs(w, row, &gone)) &&
        git_tracked_names(w->pool, item).count)
        report_note("the hooks in %s changed inside only; to take what was committed or checked "
                    "out, read git diff -R there, and run git restore on the folder",
                    row->path);
}

static void report_moved(const struct watcher *w, const struct mount *row)
{
    const struct rule *rule = row->rule;
    if (w->plan->nesting != NESTING_YES || !row->guarded || rule->origin.layer == LAYER_BUILT_IN ||
        !rule->at.inode || !git_scan_can_write(&w->scan, path_parent(w->pool, row->path)) ||
        stamp_at(AT_FDCWD, watcher_follow(w->pool, w, row->path), AT_SYMLINK_NOFOLLOW).inode ==
            rule->at.inode)
        return;
    report_notice("%s (%s) was moved or replaced during the run; if you did not do that, the "
                  "command did, as nesting lets it: check the path, and set process.nesting = user",
                  row->path, origin_text(w->pool, &rule->origin));
}

void changed_report(const struct changed *changed, const struct watcher *w)
{
    const char *head = changed->main_head ? read_main_head(w) : NULL;
    vec_each (row, &w->plan->layout.mounts) {
        report_moved(w, row);
        report_tracked_hooks(changed, w, row);
    }
    if (head && (!*head || !same(head, changed->main_head)))
        report_notice("the HEAD of the main work tree, %s, changed during the run, which with "
                      "reftables the command can do; if you did not do that, see git reflog there",
                      w->plan->facts->git.main);
    report_watched(changed, w);
}
