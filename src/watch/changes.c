/* Stamps are compared, and no file is read. */
#include "watch/changes.h"

#include "base/fd.h"
#include "base/path.h"
#include "base/report.h"
#include "base/stamp.h"
#include "base/text.h"
#include "base/tree.h"
#include "plan/matches.h"
#include "watch/watched.h"

enum {
    FILE_LIMIT = 10000, /* under one path */
    NAMES_SHOWN = 20,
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
    if (newest.changed >= l->since && (stamp.size || !S_ISREG(stamp.mode)))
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

void changes_list(struct pool *pool, const char *path, const char *name, int64_t since,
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

bool changes_are_possible(const struct plan *plan, const char *watched)
{
    if (!path_below(watched, plan->facts->workspace.path))
        return true;
    return !plan_drafted(plan, watched) &&
           layout_mount_at(&plan->layout, watched)->kind == MOUNT_WRITE;
}

static const char *follow(struct pool *pool, const char *path, const char *from, const char *to)
{
    return !same(from, to) && path_below(path, from) ? path_join(pool, to, path_below(path, from))
                                                     : path;
}

/* Patterns are matched afresh each time, so that they find what is new. */
strings changes_list_watched(struct pool *pool, const struct plan *plan, const char *workspace)
{
    strings lines = {0};
    vec_each (path, &watching_of(plan)->paths)
        if (changes_are_possible(plan, *path))
            changes_list(pool, follow(pool, *path, plan->facts->workspace.path, workspace), *path,
                         0, &lines);
    setting_each (setting, &plan->facts->policy, KEY_WATCH) {
        strings paths = {0};
        struct error err;
        if (setting->pattern &&
            setting_matches(pool, &plan->facts->policy, setting, true, NULL, &paths, &err) < 0)
            report_notice("changes cannot be listed for %s", err.text);
        vec_each (path, &paths)
            if (changes_are_possible(plan, *path))
                changes_list(pool, *path, *path, 0, &lines);
    }
    vec_sort(&lines, compare_strings);
    return lines;
}

void changes_report(struct pool *pool, const struct plan *plan, const char *workspace,
                    const strings *before, const strings *others)
{
    strings now = changes_list_watched(pool, plan, workspace), paths = {0}, shown = {0};
    size_t count = 0;
    vec_each (path, others)
        vec_push(pool, &paths, *path);
    vec_each (line, &now)
        if (!sorted_contain(before, *line))
            vec_push(pool, &paths,
                     follow(pool, strchr(*line, ' ') + 1, plan->facts->workspace.path, workspace));
    vec_sort(&paths, compare_strings);
    vec_each (path, &paths) {
        const char *below = path_below(*path, workspace);
        if (path > paths.items && same(*path, path[-1]))
            continue;
        report_event("changed", json_pack("{so}", "path", json_text(*path)));
        if (++count <= NAMES_SHOWN)
            vec_push(pool, &shown, below ? below : *path);
    }
    if (count)
        report_note("made or changed during the run, and your editor, shell or git may run them, "
                    "so read before you go on: %s%s",
                    text_join(pool, &shown, ", "),
                    count > NAMES_SHOWN ? pool_printf(pool, ", and %zu more", count - NAMES_SHOWN)
                                        : "");
}
