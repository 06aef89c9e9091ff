/* Plans the mounts that show more of the host in a running sandbox. The layout is decided again
 * with the new rules, and says what may be seen. The old mounts stay where they are, because the
 * command uses them, so a folder that holds one is shown entry by entry. */
#include "steer/grant.h"

#include <unistd.h>

#include "base/fd.h"
#include "base/landlock.h"
#include "base/path.h"
#include "base/text.h"
#include "git/rules.h"
#include "locks/locks.h"
#include "plan/layout.h"

#define GRANTED "/dev/shm/.granted" /* see show_writable */

enum {
    ROW_LIMIT = 1000 /* in one grant */
};

struct widening {
    struct planner *p;
    struct layout *live;         /* later rows lie on top of earlier ones */
    const struct layout *wanted; /* as a run with these flags would have it */
    size_t first;                /* the index of the first new row */
};

static const struct mount *live_at(const struct widening *s, const char *path)
{
    const struct mount *row = vec_last(&s->live->mounts);
    while (!kind_is_mounted(row->kind) || !path_below(path, row->path))
        row--;
    return row;
}

static bool is_shown(const struct mount *mount)
{
    return mount_shows_host(mount) || mount_is_overlay(mount);
}

static bool lies_under(const struct mount *row, const char *folder)
{
    const char *below = path_below(row->path, folder);
    return below && *below && (kind_is_mounted(row->kind) || row->kind == MOUNT_COPY);
}

/* A mount under the folder that a new tree must not cover, or NULL. A deny or protect in the
 * private home may be covered, since add_tree() makes the hiding rows anew. */
static const struct mount *obstacle_under(const struct widening *s, const char *folder)
{
    vec_each (row, &s->live->mounts)
        if ((lies_under(row, folder) && (row->source || !kind_covers(row->kind))) ||
            (row->kind == MOUNT_LINK && path_below(row->text, GRANTED) &&
             path_below(row->path, folder)))
            return row;
    return NULL;
}

static void add_row(struct widening *s, struct mount row)
{
    row.parent = (size_t)(live_at(s, row.path) - s->live->mounts.items);
    vec_push(s->p->pool, &s->live->mounts, row);
}

/* Whether the sandbox has something of its own at exactly this path. */
static bool is_taken(const struct widening *s, const char *path)
{
    vec_each (row, &s->live->mounts)
        if (row->kind != MOUNT_FOLDER && same(row->path, path))
            return true;
    return false;
}

static void add_link(struct widening *s, const char *path, const char *target)
{
    const struct mount *in = live_at(s, path);
    if (!is_shown(in) && !is_taken(s, path) && !obstacle_under(s, path))
        add_row(s, (struct mount){MOUNT_LINK, path, .text = target, .rule = in->rule});
}

static void add_tree(struct widening *s, enum mount_kind kind, const char *path, bool is_folder)
{
    const struct mount *wanted = layout_mount_at(s->wanted, path);
    struct mount tree = {kind, path, path, .is_folder = is_folder, .rule = wanted->rule};
    if (kind == MOUNT_WRITE)
        tree.pins = wanted->pins;
    add_row(s, tree);
    vec_each (row, &s->wanted->mounts) {
        const struct mount *in = live_at(s, row->path);
        bool hides = !is_shown(row), protects = in->kind == MOUNT_WRITE && row->kind != MOUNT_WRITE;
        if (lies_under(row, path) && is_shown(in) && (hides || protects))
            add_row(s, (struct mount){hides ? MOUNT_HIDE : MOUNT_PROTECT, row->path,
                                      .is_folder = row->is_folder,
                                      .guarded = !row->is_folder || in->kind == MOUNT_WRITE,
                                      .rule = row->rule});
    }
}

static int show(struct widening *s, const char *path);

static int show_entries(struct widening *s, const char *folder)
{
    struct planner *p = s->p;
    strings names = {0};
    if (dir_list(p->pool, AT_FDCWD, folder, &names) < 0)
        return fail(p->err, "cannot list %s: %m", folder);
    vec_each (name, &names) {
        const char *path = path_join(p->pool, folder, *name);
        if (is_shown(layout_mount_at(s->wanted, path)) && !is_taken(s, path) && show(s, path) < 0)
            return -1;
    }
    return 0;
}

static int show(struct widening *s, const char *path)
{
    struct planner *p = s->p;
    struct stat st;
    if (s->live->mounts.count - s->first >= ROW_LIMIT)
        return fail(p->err,
                    "it takes more than 1,000 mounts; name only the folders that are needed");
    if (lstat(path, &st) < 0)
        return fail(p->err, "cannot look at %s: %m", path);
    if (S_ISDIR(st.st_mode) && obstacle_under(s, path))
        return show_entries(s, path);
    const char *target = S_ISLNK(st.st_mode) ? read_link(p->pool, AT_FDCWD, path) : NULL;
    if (target)
        add_link(s, path, target);
    else
        add_tree(s, MOUNT_READ, path, S_ISDIR(st.st_mode));
    return 0;
}

static int check_path(const struct widening *s, const struct resolved *at)
{
    struct planner *p = s->p;
    const struct mount *wanted = layout_mount_at(s->wanted, at->path), *in = live_at(s, at->path);
    if (at->presence != PATH_FOUND)
        return fail(p->err, "%s",
                    at->presence == PATH_MISSING ? "it does not exist; make it first"
                                                 : "it lies in a folder that you cannot enter");
    if (wanted->kind == MOUNT_HIDE)
        return fail(p->err, "%s hides it, and wins over a grant",
                    origin_text(p->pool, &wanted->rule->origin));
    if (!is_shown(wanted) || (same(in->path, at->path) && !is_shown(in) && in->kind != MOUNT_HIDE))
        return fail(p->err, "the sandbox has its own %s, which a grant cannot replace%s", in->path,
                    is_shown(wanted) ? "; name what is needed in it" : "");
    return 0;
}

/* The command's Landlock rules cannot be widened, and let it write only below what it could write
 * at the start. */
static bool landlock_lets_write(const struct widening *s, const char *path)
{
    vec_each (row, &s->live->mounts)
        if (kind_is_mounted(row->kind) && mount_access(row) >= ACCESS_PRIVATE &&
            path_below(path, row->path) && !same(path, row->path))
            return true;
    return s->p->plan->nesting == NESTING_YES || landlock_abi() < LANDLOCK_ABI_REFER;
}

/* A path below a writable one that only a new run could keep as its rule demands, or NULL. */
static const char *needs_new_run(const struct widening *s, const char *path, bool is_linked)
{
    vec_each (rule, &s->wanted->rules) {
        bool is_missing = kind_covers(rule->kind) && rule->at.presence == PATH_MISSING &&
                          !(rule->flags & (RULE_BUILT_IN | RULE_GIT | RULE_ROOT));
        if (is_missing && path_below(rule->at.path, path) &&
            layout_mount_at(s->wanted, rule->at.path)->kind == MOUNT_WRITE)
            return rule->at.path;
    }
    vec_each (row, &s->wanted->mounts)
        if (lies_under(row, path) &&
            (!kind_covers(row->kind) ||
             (is_linked && !(row->is_folder && (row->rule->flags & RULE_GIT)))))
            return row->path;
    /* A new tree would cover what an earlier grant has protected. */
    vec_each (row, &s->live->mounts)
        if (path_below(row->path, path) && !same(row->path, path) &&
            (is_linked || (row->kind == MOUNT_PROTECT && (row->rule->flags & RULE_GIT) &&
                           layout_mount_at(s->wanted, row->path)->kind == MOUNT_WRITE)))
            return row->path;
    const char *workspace = s->p->facts->workspace.path;
    return path_below(workspace, path) || plan_drafted(s->p->plan, path) ? workspace : NULL;
}

/* Where Landlock would refuse the writes, the tree is mounted in a place where it does not, and a
 * link leads there. */
static int show_writable(struct widening *s, const struct resolved *at)
{
    struct planner *p = s->p;
    const struct mount *wanted = layout_mount_at(s->wanted, at->path), *in = live_at(s, at->path);
    bool is_linked = !landlock_lets_write(s, at->path);
    if (wanted->kind == MOUNT_PROTECT)
        return fail(p->err, "%s protects it, and wins over a grant",
                    origin_text(p->pool, &wanted->rule->origin));
    if (is_linked && (is_shown(in) || same(in->path, at->path)))
        return fail(p->err, "outside the home and /tmp, Landlock keeps what a run has mounted "
                            "read-only; start the run with this flag");
    const char *obstacle = needs_new_run(s, at->path, is_linked);
    if (obstacle)
        return fail(p->err,
                    "a grant cannot keep %s as it must be; name another folder, or start "
                    "the run with this flag",
                    obstacle);
    size_t first = s->live->mounts.count;
    add_tree(s, MOUNT_WRITE, at->path, S_ISDIR(at->mode));
    if (!is_linked)
        return 0;
    for (struct mount *row = s->live->mounts.items + first; row <= vec_last(&s->live->mounts);
         row++) {
        row->path = pool_printf(p->pool, GRANTED "%s", row->path);
        row->guarded = false; /* The watcher knows only the host's paths. */
    }
    const struct mount *place = live_at(s, GRANTED);
    s->live->mounts.items[first].parent = (size_t)(place - s->live->mounts.items);
    if (place->kind != MOUNT_TEMP)
        return fail(p->err, "the sandbox has no /dev/shm of its own; start the run with this flag");
    add_link(s, at->path, s->live->mounts.items[first].path);
    return 0;
}

static int show_flag(struct widening *s, const struct setting *flag)
{
    struct planner *p = s->p;
    struct resolved at;
    if (path_resolve(p->pool, flag->text, &at, p->err) < 0 || check_path(s, &at) < 0)
        return -1;
    vec_each (link, &at.links)
        add_link(s, link->path, link->target);
    if (live_at(s, at.path)->kind == MOUNT_WRITE ||
        live_at(s, pool_printf(p->pool, GRANTED "%s", at.path))->kind == MOUNT_WRITE)
        return 0;
    if (flag->key == KEY_WRITE)
        return show_writable(s, &at);
    if (is_shown(live_at(s, at.path)))
        return 0;
    const struct mount *obstacle = obstacle_under(s, at.path);
    if (obstacle)
        planner_warn(p,
                     "%s holds %s, which stays as it is, so its entries are shown one by one; "
                     "what the host adds or replaces beside it later will not show",
                     at.path, obstacle->path);
    return show(s, at.path);
}

/* No watcher guards the git folder of a granted path, so all of it stays read-only. */
static int protect_git(struct planner *p, struct planner *warned)
{
    if (!p->policy->values[KEY_WRITE].count || !policy_number(p->policy, KEY_GIT_PROTECT))
        return 0;
    setting_each (write, p->policy, KEY_WRITE) {
        const char *folder = path_join(p->pool, write->text, ".git");
        if (access(folder, F_OK) < 0 ||
            same(path_real(p->pool, write->text), p->facts->workspace.path))
            continue;
        planner_warn(warned, "%s stays read-only; to commit there, start the run with --write",
                     folder);
        if (rule_add_path(p, MOUNT_PROTECT, RULE_GIT, folder, BUILT_IN("git.protect")) < 0)
            return -1;
    }
    return git_plan_protection(p); /* for hooks and settings outside .git */
}

int plan_grant_paths(struct planner *p, const settings *flags)
{
    struct policy policy = *p->policy;
    struct plan again = plan_copy(p->pool, p->plan);
    struct planner replanner = {p->pool, p->facts, &policy, &again, p->err};
    struct widening s = {p, &p->plan->layout, &again.layout, p->plan->layout.mounts.count};
    /* The denies and protects are looked for again, since more files may match by now. */
    policy.values[KEY_READ] = policy.values[KEY_WRITE] = policy.values[KEY_DEVICE] = (settings){0};
    vec_each (flag, flags)
        vec_push(p->pool, &policy.values[flag->key], *flag);
    vec_detach(p->pool, &again.layout.rules);
    vec_detach(p->pool, &s.live->mounts);
    if (gather_rules(&replanner) < 0 || protect_git(&replanner, p) < 0 ||
        locks_check_paths(&replanner) < 0 || check_grants(&replanner) < 0)
        return -1;
    vec_each (flag, flags)
        if (show_flag(&s, flag) < 0)
            return fail_within(p->err, "%s %s: ", flag->origin.file, flag->text);
    return 0;
}
