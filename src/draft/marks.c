/* In the file, each path follows a letter that says how it is marked. */
#include "draft/marks.h"

#include <errno.h>
#include <sys/stat.h>

#include "base/path.h"
#include "draft/mounts.h"
#include "draft/path_set.h"
#include "plan/layout.h"
#include "plan/matches.h"
#include "policy/pattern.h"
#include "watch/watched.h"

#define MARKS "marks"

enum {
    BARRED = 'b',
    HIDDEN = 'h',
    HIDDEN_PATTERN = 'd',
    WATCHED = 'w',
    WATCHED_PATTERN = 'p', /* patterns are absolute */
};

/* Gives "" for a path above the workspace, and NULL for one beside it. */
static const char *relative(const char *path, const char *workspace)
{
    return path_below(workspace, path) ? "" : path_below(path, workspace);
}

static int read_marks(struct pool *pool, const struct draft *draft, strings *out, struct error *err)
{
    const char *path = draft_part(pool, draft, MARKS);
    if (file_read_strings(pool, path, out) < 0 && errno != ENOENT)
        return fail(err, "cannot read %s: %m", path);
    return 0;
}

/* Whether a row keeps the checkout's file from the command, or shows a copy in its place. */
static bool conceals(const struct mount *mount)
{
    return mount->kind == MOUNT_HIDE ||
           (mount->kind != MOUNT_WRITE && mount->kind != MOUNT_PROTECT &&
            mount->kind != MOUNT_READ && !(mount->rule->flags & RULE_GIT));
}

/* A cover whose path is in the draft is kept by its mount. One that is missing there has nothing to
 * be mounted on, so the command can make the path, and it is apply that keeps the rule. */
static strings marks_of_run(struct pool *pool, const struct plan *plan)
{
    const struct draft *draft = draft_of(plan);
    strings marks = {0};
    vec_each (mount, &plan->layout.mounts) {
        const char *below = path_below(mount->path, draft->workspace);
        struct stat st;
        if (below && kind_covers(mount->kind) &&
            lstat(draft_source(pool, draft, mount->path), &st) < 0)
            vec_push(pool, &marks, pool_printf(pool, "%c%s", BARRED, below));
        if (below && conceals(mount))
            vec_push(pool, &marks, pool_printf(pool, "%c%s", HIDDEN, below));
    }
    setting_each (setting, &plan->facts->policy, KEY_DENY)
        if (setting->pattern)
            vec_push(pool, &marks, pool_printf(pool, "%c%s", HIDDEN_PATTERN, setting->pattern));
    vec_each (path, &watching_of(plan)->paths)
        if (relative(*path, draft->workspace))
            vec_push(pool, &marks,
                     pool_printf(pool, "%c%s", WATCHED, relative(*path, draft->workspace)));
    setting_each (setting, &plan->facts->policy, KEY_WATCH)
        if (setting->pattern)
            vec_push(pool, &marks, pool_printf(pool, "%c%s", WATCHED_PATTERN, setting->pattern));
    return marks;
}

int marks_record(struct pool *pool, const struct plan *plan, struct error *err)
{
    strings known = {0}, all = marks_of_run(pool, plan);
    buffer bytes = {0};
    size_t distinct = 0;
    if (read_marks(pool, draft_of(plan), &known, err) < 0)
        return -1;
    vec_each (mark, &known)
        vec_push(pool, &all, *mark);
    vec_sort(&all, compare_strings);
    vec_each (mark, &all)
        if (mark == all.items || !same(*mark, mark[-1])) {
            buffer_add(pool, &bytes, *mark, strlen(*mark) + 1);
            distinct++;
        }
    if (distinct > known.count &&
        file_replace(pool, draft_part(pool, draft_of(plan), MARKS), &bytes) < 0)
        return fail(err, "cannot write in %s: %m", draft_of(plan)->path);
    return 0;
}

/* The layout answers for what exists and is covered. These are the other rules that apply keeps. */
static bool bars(const struct rule *rule)
{
    if (rule->kind == MOUNT_PIN)
        return S_ISLNK(rule->at.mode);
    return (rule->flags & RULE_GIT) || (kind_covers(rule->kind) && rule->at.presence != PATH_FOUND);
}

static void add_below(struct pool *pool, strings *set, const char *below)
{
    if (below)
        vec_push(pool, set, below);
}

static void add_plan(struct pool *pool, const struct plan *plan, struct marks *marks)
{
    const struct host_facts *facts = plan->facts;
    const char *workspace = facts->workspace.path;
    vec_each (rule, &plan->layout.rules)
        if (bars(rule))
            add_below(pool, &marks->barred, path_below(rule->at.path, workspace));
    /* A git folder need not be named .git. */
    if (facts->git.dir) {
        add_below(pool, &marks->barred, path_below(facts->git.common, workspace));
        add_below(pool, &marks->hidden, path_below(facts->git.common, workspace));
    }
    vec_each (path, &watching_of(plan)->paths) {
        add_below(pool, &marks->watched, relative(*path, workspace));
        add_below(pool, &marks->watched, path_below(path_real(pool, *path), workspace));
    }
    setting_each (setting, &facts->policy, KEY_WATCH)
        if (setting->pattern)
            vec_push(pool, &marks->watched_patterns, setting->pattern);
}

int marks_gather(struct pool *pool, const struct draft *draft, const struct plan *plan,
                 struct marks *out, struct error *err)
{
    strings known = {0};
    *out = (struct marks){plan, draft->workspace};
    if (read_marks(pool, draft, &known, err) < 0)
        return -1;
    vec_each (mark, &known)
        if (**mark == WATCHED_PATTERN)
            vec_push(pool, &out->watched_patterns, *mark + 1);
        else if (**mark == HIDDEN_PATTERN)
            vec_push(pool, &out->hidden_patterns, *mark + 1);
        else if (**mark == HIDDEN)
            vec_push(pool, &out->hidden, *mark + 1);
        else if (**mark)
            vec_push(pool, **mark == WATCHED ? &out->watched : &out->barred, *mark + 1);
    vec_each (path, &out->barred)
        vec_push(pool, &out->hidden, *path);
    if (plan)
        add_plan(pool, plan, out);
    vec_sort(&out->hidden, compare_paths);
    vec_sort(&out->barred, compare_paths);
    vec_sort(&out->watched, compare_paths);
    return 0;
}

static bool is_marked(const strings *set, const char *path, bool is_link)
{
    return paths_cover(set, path) >= 0 || (is_link && paths_reach_below(set, path));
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
    if (is_marked(&marks->barred, path, is_link))
        return true;
    const char *full = plan ? path_join(&pool, plan->facts->workspace.path, path) : NULL;
    return plan && (layout_mount_at(&plan->layout, full)->kind != MOUNT_WRITE ||
                    matches_pattern(&plan->facts->policy, KEY_DENY, full) ||
                    matches_pattern(&plan->facts->policy, KEY_PROTECT, full));
}

bool marks_hide(const struct marks *marks, const char *path)
{
    AUTO_POOL struct pool pool = {0};
    const struct plan *plan = marks->plan;
    const char *full = path_join(&pool, marks->workspace, path);
    vec_each (pattern, &marks->hidden_patterns)
        if (pattern_covers(*pattern, full))
            return true;
    return paths_cover(&marks->hidden, path) >= 0 ||
           (plan && (conceals(layout_mount_at(&plan->layout, full)) ||
                     matches_pattern(&plan->facts->policy, KEY_DENY, full)));
}

bool marks_watch(const struct marks *marks, const char *path, bool is_link)
{
    AUTO_POOL struct pool pool = {0};
    vec_each (pattern, &marks->watched_patterns)
        if (pattern_covers(*pattern, path_join(&pool, marks->workspace, path)))
            return true;
    return is_marked(&marks->watched, path, is_link);
}
