/* Finds the files that a run made or changed. Stamps are compared, and no file is read. */
#include "watch/changes.h"

#include <errno.h>

#include "base/fd.h"
#include "base/path.h"
#include "base/report.h"
#include "base/text.h"
#include "base/tree.h"
#include "plan/matches.h"
#include "policy/pattern.h"
#include "watch/watched.h"

enum {
    FILE_LIMIT = 10000, /* under one path */
    NAMES_SHOWN = 20,
    SETTLED_MS = 2000, /* the coarsest time that a file system keeps */

    /* The search's costs and budgets are in units of the time it takes to read one folder entry. */
    STAMP_COST = 5,
    FOLDER_COST = 25,
    BLOCK = 4096, /* the size of a folder that may be empty */
    BYTES_PER_ENTRY = 16,
    FIRST_BUDGET = 600,
    BUDGET_PER_MS = 300,
    SEARCH_LIMIT = 1000000,
};

struct lister {
    struct pool *pool;
    const char *name; /* for the top, in `out` */
    int64_t since;
    strings *out;
    bool with_stamps;
    size_t files;
};

/* An empty file runs nothing, and an inner sandbox leaves some behind as mount points. A link
 * counts as changed if either it or its target has. */
static void add_file(struct lister *l, const char *below, struct stamp stamp, struct stamp target)
{
    struct stamp newest = target.changed > stamp.changed ? target : stamp;
    if (newest.changed < l->since || (!stamp.size && S_ISREG(stamp.mode)))
        return;
    const char *path = path_join(l->pool, l->name, below);
    vec_push(l->pool, l->out,
             l->with_stamps ? pool_printf(l->pool, "%s %s", stamp_text(l->pool, newest), path)
                            : path);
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

static void list_path(struct lister l, const char *path)
{
    struct stamp stamp = stamp_at(AT_FDCWD, path, AT_SYMLINK_NOFOLLOW);
    struct stamp target = S_ISLNK(stamp.mode) ? stamp_at(AT_FDCWD, path, 0) : stamp;
    if (stamp.mode && !S_ISDIR(stamp.mode))
        add_file(&l, "", stamp, S_ISDIR(target.mode) ? stamp : target);
    AUTO_FD int dir = S_ISDIR(target.mode) ? open(path, O_PATH | O_DIRECTORY | O_CLOEXEC) : -1;
    /* A folder that cannot be listed whole is reported itself, in place of its files. */
    if (S_ISDIR(target.mode) &&
        (dir < 0 || tree_walk(dir, ".", &(struct tree_walk){visit, &l}) < 0))
        add_file(&l, "", target, target);
}

strings changes_since(struct pool *pool, const char *path, int64_t since)
{
    strings paths = {0};
    list_path((struct lister){pool, path, since, &paths}, path);
    return paths;
}

bool changes_are_possible(const struct plan *plan, const char *watched)
{
    if (!path_below(watched, plan->facts->workspace.path))
        return true;
    return !plan_drafted(plan, watched) &&
           layout_mount_at(&plan->layout, watched)->kind == MOUNT_WRITE;
}

const char *path_after_rename(struct pool *pool, const char *path, const char *from, const char *to)
{
    const char *below = same(from, to) ? NULL : path_below(path, from);
    return below ? path_join(pool, to, below) : path;
}

/* Patterns are matched afresh each time, so that they find what is new. */
static strings list_watched(struct pool *pool, const struct plan *plan, const strings *named,
                            const char *workspace)
{
    strings lines = {0};
    vec_each (path, named)
        if (changes_are_possible(plan, *path))
            list_path((struct lister){pool, *path, 0, &lines, true},
                      path_after_rename(pool, *path, plan->facts->workspace.path, workspace));
    setting_each (setting, &plan->facts->policy, KEY_WATCH) {
        strings paths = {0};
        struct error err;
        if (setting->pattern && !watch_searched_name(setting) &&
            setting_matches(pool, &plan->facts->policy, setting, true, NULL, &paths, &err) < 0)
            report_notice("changes cannot be listed for %s", err.text);
        vec_each (path, &paths)
            if (changes_are_possible(plan, *path))
                list_path((struct lister){pool, *path, 0, &lines, true}, *path);
    }
    vec_sort(&lines, compare_strings);
    return lines;
}

/* Nearly all watched paths are missing, so one stat of a first component rules out many. */
struct watched_files changes_begin(struct pool *pool, const struct plan *plan)
{
    const char *workspace = plan->facts->workspace.path, *last = "";
    AUTO_FD int dir = open_direct(AT_FDCWD, workspace, O_PATH);
    struct watched_files files = {.top = stamp_at(dir, "", AT_EMPTY_PATH)};
    bool is_missing = false;
    vec_each (path, &watching_of(plan)->paths) {
        const char *below = path_below(*path, workspace);
        const char *name = below ? pool_strndup(pool, below, strcspn(below, "/")) : "";
        if (!same(name, last))
            is_missing = *name && !stamp_at(dir, name, AT_SYMLINK_NOFOLLOW).mode && errno == ENOENT;
        if (!is_missing)
            vec_push(pool, &files.present, *path);
        last = name;
    }
    if (stamp_age_ms(files.top) < SETTLED_MS)
        files.top = (struct stamp){0};
    files.lines = list_watched(pool, plan, &files.present, workspace);
    return files;
}

void changes_report(struct pool *pool, const struct plan *plan, const char *workspace,
                    const struct watched_files *before, const strings *others)
{
    bool is_top_same = stamp_equal(before->top, stamp_at(AT_FDCWD, workspace, 0));
    strings now = list_watched(
        pool, plan, is_top_same ? &before->present : &watching_of(plan)->paths, workspace);
    strings paths = {0}, shown = {0};
    size_t count = 0;
    vec_each (path, others)
        vec_push(pool, &paths, *path);
    vec_each (line, &now)
        if (!sorted_contain(&before->lines, *line))
            vec_push(pool, &paths,
                     path_after_rename(pool, strchr(*line, ' ') + 1, plan->facts->workspace.path,
                                       workspace));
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

/* Skips a path that is watched by name, since its stamp from the start is more exact. */
static void note_searched(struct change_search *s, const char *path)
{
    const struct plan *plan = s->plan;
    const char *planned =
        path_after_rename(s->pool, path, s->workspace, plan->facts->workspace.path);
    if (!changes_since(s->pool, path, s->began).count ||
        strings_contain(&watching_of(plan)->paths, planned) || !changes_are_possible(plan, planned))
        return;
    setting_each (setting, &plan->facts->policy, KEY_WATCH)
        if (watch_searched_name(setting) && setting_covers(&plan->facts->policy, setting, planned))
            vec_push(s->pool, &s->files, path);
}

struct searched_folder {
    const char *path;
    bool is_due; /* it is a top, or lies in a folder that has changed */
};

struct searcher {
    struct change_search *s;
    strings names;
    VEC(struct searched_folder) folders;
    long long spent, budget;
};

static void search_folder(struct searcher *at, const char *folder, bool is_changed)
{
    struct change_search *s = at->s;
    AUTO_DIR DIR *dir = opendir(folder);
    at->spent += FOLDER_COST;
    for (struct dirent *entry; dir && (entry = dir_next(dir)); at->spent++) {
        const char *name = entry->d_name;
        bool is_folder = entry->d_type == DT_DIR ||
                         (entry->d_type == DT_UNKNOWN &&
                          S_ISDIR(stamp_at(dirfd(dir), name, AT_SYMLINK_NOFOLLOW).mode));
        if (is_changed && (same(name, ".git") || same(name, "HEAD")))
            vec_push(s->pool, &s->repositories, path_join(s->pool, folder, ".git"));
        if (is_folder && !same(name, ".git") && !same(name, "node_modules"))
            vec_push(s->pool, &at->folders,
                     (struct searched_folder){path_join(s->pool, folder, name), is_changed});
        vec_each (wanted, &at->names)
            if (!is_folder && pattern_part_matches(*wanted, name))
                note_searched(s, path_join(s->pool, folder, name));
    }
}

/* The search goes breadth first. It follows changed folders all the way, and reads the others for a
 * time that grows with the run's, so that a short run in a large tree stays short. */
void changes_search(struct change_search *s, const strings *tops, long long run_ms)
{
    struct searcher at = {s, .budget = FIRST_BUDGET + run_ms * BUDGET_PER_MS};
    setting_each (setting, &s->plan->facts->policy, KEY_WATCH)
        if (watch_searched_name(setting))
            vec_push(s->pool, &at.names, watch_searched_name(setting));
    vec_each (top, tops)
        vec_push(s->pool, &at.folders, (struct searched_folder){*top, true});
    for (size_t i = 0; i < at.folders.count && at.spent < SEARCH_LIMIT; i++) {
        struct searched_folder folder = at.folders.items[i];
        if (!folder.is_due && at.spent > at.budget)
            continue;
        struct stamp stamp = stamp_at(AT_FDCWD, folder.path, AT_SYMLINK_NOFOLLOW);
        bool is_changed = stamp.changed >= s->began;
        at.spent += STAMP_COST;
        long long entries = stamp.size > BLOCK ? (long long)(stamp.size / BYTES_PER_ENTRY) : 0;
        if (is_changed || at.spent + entries <= at.budget)
            search_folder(&at, folder.path, is_changed);
    }
}
