/* In the file, each path follows a letter that says how it is marked. */
#include "draft/marks.h"

#include <errno.h>
#include <sys/stat.h>

#include "base/path.h"
#include "draft/mounts.h"
#include "draft/walk.h"
#include "plan/layout.h"
#include "plan/matches.h"
#include "policy/pattern.h"
#include "watch/watched.h"

#define MARKS "marks"

static const char letters[] = "bhwdp"; /* by enum mark */

static void add(struct marks *marks, enum mark kind, const char *path)
{
    if (path)
        vec_push(marks->pool, &marks->sets[kind], path);
}

static void add_patterns(struct marks *marks, enum mark kind, const struct plan *plan, enum key key)
{
    setting_each (setting, &plan->facts->policy, key)
        add(marks, kind, setting->pattern);
}

/* A watched path above the workspace makes all of it watched. */
static void add_watched(struct marks *marks, const struct plan *plan)
{
    vec_each (path, &watching_of(plan)->paths)
        add(marks, MARK_WATCHED,
            path_below(marks->workspace, *path) ? "" : path_below(*path, marks->workspace));
    add_patterns(marks, MARK_WATCHED_PATTERN, plan, KEY_WATCH);
}

/* Reads the draft's marks file, and returns how many marks it has. */
static int read_marks(struct pool *pool, const struct draft *draft, struct marks *out,
                      struct error *err)
{
    const char *path = draft_part(pool, draft, MARKS);
    strings known = {0};
    *out = (struct marks){pool, NULL, draft->workspace};
    if (file_read_strings(pool, path, &known) < 0 && errno != ENOENT)
        return fail(err, "cannot read %s: %m", path);
    vec_each (mark, &known)
        if (**mark)
            add(out, (size_t)(strchrnul(letters, **mark) - letters) % MARK_KINDS, *mark + 1);
    return (int)known.count;
}

/* Whether a row keeps the checkout's file from the command, or shows a copy in its place. */
static bool conceals(const struct mount *mount)
{
    return mount->kind == MOUNT_HIDE ||
           (mount->kind != MOUNT_WRITE && mount->kind != MOUNT_PROTECT &&
            mount->kind != MOUNT_READ && !(mount->rule->flags & RULE_GIT));
}

/* A deny or protect of a path in the draft is enforced by its mount. A missing path has nothing to
 * be mounted on, so the command can make it, and apply must enforce the rule. */
int marks_record(struct pool *pool, const struct plan *plan, struct error *err)
{
    const struct draft *draft = draft_of(plan);
    struct marks marks;
    buffer bytes = {0};
    int known = read_marks(pool, draft, &marks, err), distinct = 0;
    if (known < 0)
        return -1;
    vec_each (mount, &plan->layout.mounts) {
        const char *below = path_below(mount->path, draft->workspace);
        struct stat st;
        if (below && kind_covers(mount->kind) &&
            lstat(draft_source(pool, draft, mount->path), &st) < 0)
            add(&marks, MARK_BARRED, below);
        if (conceals(mount) && draft_source(pool, draft, mount->path))
            add(&marks, MARK_HIDDEN, below ? below : mount->path);
    }
    add_patterns(&marks, MARK_HIDDEN_PATTERN, plan, KEY_DENY);
    add_watched(&marks, plan);
    array_each (set, marks.sets) {
        vec_sort(set, compare_paths);
        vec_each (path, set)
            if (path == set->items || !same(*path, path[-1])) {
                buffer_printf(pool, &bytes, "%c%s%c", letters[set - marks.sets], *path, 0);
                distinct++;
            }
    }
    if (distinct > known && file_replace(pool, draft_part(pool, draft, MARKS), &bytes) < 0)
        return fail(err, "cannot write in %s: %m", draft->path);
    return 0;
}

/* The layout answers for what exists and is covered. These are the other rules that apply keeps. */
static bool bars(const struct rule *rule)
{
    if (rule->kind == MOUNT_PIN)
        return S_ISLNK(rule->at.mode);
    return (rule->flags & RULE_GIT) || (kind_covers(rule->kind) && rule->at.presence != PATH_FOUND);
}

static void add_plan(struct marks *marks, const struct plan *plan)
{
    const struct repository *git = &plan->facts->git;
    marks->plan = plan;
    vec_each (rule, &plan->layout.rules)
        if (bars(rule))
            add(marks, MARK_BARRED, path_below(rule->at.path, marks->workspace));
    /* A git folder need not be named .git. */
    if (git->dir)
        add(marks, MARK_BARRED, path_below(git->common, marks->workspace));
    add_watched(marks, plan);
    vec_each (path, &watching_of(plan)->paths)
        add(marks, MARK_WATCHED, path_below(path_real(marks->pool, *path), marks->workspace));
}

int marks_gather(struct pool *pool, const struct draft *draft, const struct plan *plan,
                 struct marks *out, struct error *err)
{
    if (read_marks(pool, draft, out, err) < 0)
        return -1;
    vec_each (path, &out->sets[MARK_BARRED])
        add(out, MARK_HIDDEN, *path);
    if (plan)
        add_plan(out, plan);
    array_each (set, out->sets)
        vec_sort(set, compare_paths);
    return 0;
}

static bool is_marked(const strings *set, const char *path, bool is_link)
{
    return paths_cover(set, path) || (is_link && paths_reach_below(set, path));
}

/* The planner finds only the matches that exist, and apply may be about to make one. */
static bool matches_pattern(const struct policy *policy, enum key key, const char *path)
{
    setting_each (setting, policy, key)
        if (setting->pattern && setting_covers(policy, setting, path))
            return true;
    return false;
}

bool marks_bar(const struct marks *marks, const char *path, bool is_link)
{
    AUTO_POOL struct pool pool = {0};
    const struct plan *plan = marks->plan;
    if (is_marked(&marks->sets[MARK_BARRED], path, is_link))
        return true;
    const char *full = plan ? path_join(&pool, plan->facts->workspace.path, path) : NULL;
    return plan && (layout_mount_at(&plan->layout, full)->kind != MOUNT_WRITE ||
                    matches_pattern(&plan->facts->policy, KEY_DENY, full) ||
                    matches_pattern(&plan->facts->policy, KEY_PROTECT, full));
}

bool marks_deny(const struct marks *marks, const char *full)
{
    const struct plan *plan = marks->plan;
    const char *below = path_below(full, marks->workspace);
    vec_each (pattern, &marks->sets[MARK_HIDDEN_PATTERN])
        if (pattern_covers(*pattern, full))
            return true;
    return paths_cover(&marks->sets[MARK_HIDDEN], below ? below : full) ||
           (plan && (conceals(layout_mount_at(&plan->layout, full)) ||
                     matches_pattern(&plan->facts->policy, KEY_DENY, full)));
}

bool marks_hide(const struct marks *marks, const char *path)
{
    AUTO_POOL struct pool pool = {0};
    const struct repository *git = marks->plan ? &marks->plan->facts->git : NULL;
    const char *full = path_join(&pool, marks->workspace, path);
    return marks_deny(marks, full) || (git && git->dir && path_below(full, git->common) &&
                                       path_below(git->common, marks->workspace));
}

bool marks_watch(const struct marks *marks, const char *path, bool is_link)
{
    AUTO_POOL struct pool pool = {0};
    vec_each (pattern, &marks->sets[MARK_WATCHED_PATTERN])
        if (pattern_covers(*pattern, path_join(&pool, marks->workspace, path)))
            return true;
    return is_marked(&marks->sets[MARK_WATCHED], path, is_link);
}
