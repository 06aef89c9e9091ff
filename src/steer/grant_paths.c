/* The rows that show more of the host in a running sandbox. The layout is decided again with the
 * new rules, and says what may be seen. The old rows stay where they are, because the command uses
 * them, so a folder that holds one is shown entry by entry. */
#include "steer/grant_plan.h"

#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "locks/locks.h"
#include "plan/layout.h"

enum {
    ROW_LIMIT = 1000 /* in one grant */
};

struct shower {
    struct planner *p;
    struct layout *live;         /* later rows lie on top of earlier ones */
    const struct layout *wanted; /* as a run with these flags would have it */
    size_t first;                /* the first new row */
};

static const struct mount *live_at(const struct shower *s, const char *path)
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

/* What hides or freezes a part of the private home can be covered; a hiding row is made anew. */
static const struct mount *obstacle_under(const struct shower *s, const char *folder)
{
    vec_each (row, &s->live->mounts)
        if (lies_under(row, folder) && (row->source || !kind_covers(row->kind)))
            return row;
    return NULL;
}

static void add_row(struct shower *s, struct mount row)
{
    row.parent = (size_t)(live_at(s, row.path) - s->live->mounts.items);
    vec_push(s->p->pool, &s->live->mounts, row);
}

/* Whether the sandbox has something of its own at exactly this path. */
static bool is_taken(const struct shower *s, const char *path)
{
    vec_each (row, &s->live->mounts)
        if (row->kind != MOUNT_FOLDER && same(row->path, path))
            return true;
    return false;
}

static void add_link(struct shower *s, const char *path, const char *target)
{
    const struct mount *in = live_at(s, path);
    if (!is_shown(in) && !is_taken(s, path) && !obstacle_under(s, path))
        add_row(s, (struct mount){MOUNT_LINK, path, .text = target, .rule = in->rule});
}

static void add_tree(struct shower *s, const char *path, bool is_folder)
{
    add_row(s, (struct mount){MOUNT_READ, path, path, .is_folder = is_folder,
                              .rule = layout_mount_at(s->wanted, path)->rule});
    vec_each (row, &s->wanted->mounts)
        if (lies_under(row, path) && !is_shown(row) && is_shown(live_at(s, row->path)))
            add_row(s, (struct mount){MOUNT_HIDE, row->path, .is_folder = row->is_folder,
                                      .guarded = !row->is_folder, .rule = row->rule});
}

static int show(struct shower *s, const char *path);

static int show_entries(struct shower *s, const char *folder)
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

static int show(struct shower *s, const char *path)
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
        add_tree(s, path, S_ISDIR(st.st_mode));
    return 0;
}

static int check_path(const struct shower *s, const struct resolved *at)
{
    struct planner *p = s->p;
    const struct mount *wanted = layout_mount_at(s->wanted, at->path), *in = live_at(s, at->path);
    if (at->presence != PATH_FOUND)
        return fail(p->err, "%s",
                    at->presence == PATH_MISSING ? "it does not exist; make it first"
                                                 : "it lies in a folder that you cannot enter");
    if (wanted->kind == MOUNT_HIDE)
        return fail(p->err, "%s hides it, and wins over a read",
                    origin_text(p->pool, &wanted->rule->origin));
    if (!is_shown(wanted) || (same(in->path, at->path) && !is_shown(in) && in->kind != MOUNT_HIDE))
        return fail(p->err, "the sandbox has its own %s, which a grant cannot replace%s", in->path,
                    is_shown(wanted) ? "; name what is needed in it" : "");
    return 0;
}

static int show_flag(struct shower *s, const struct setting *flag)
{
    struct planner *p = s->p;
    struct resolved at;
    if (path_resolve(p->pool, flag->text, &at, p->err) < 0 || check_path(s, &at) < 0)
        return -1;
    vec_each (link, &at.links)
        add_link(s, link->path, link->target);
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

/* The denies are looked for again, since more files may match by now. */
static int decide_again(struct planner *p, const settings *reads, struct plan *again)
{
    struct policy policy = *p->policy;
    struct planner replanner = {p->pool, p->facts, &policy, again, p->err};
    *again = *p->plan;
    again->warnings = (strings){0};
    vec_detach(p->pool, &again->layout.rules);
    policy.values[KEY_READ] = *reads;
    policy.values[KEY_WRITE] = policy.values[KEY_DEVICE] = policy.values[KEY_PROTECT] =
        (settings){0};
    if (gather_rules(&replanner) < 0 || locks_check_paths(&replanner) < 0)
        return -1;
    return check_grants(&replanner);
}

int plan_grant_paths(struct planner *p, const settings *flags)
{
    struct plan again;
    struct shower s = {p, &p->plan->layout, &again.layout, p->plan->layout.mounts.count};
    settings reads = {0};
    vec_each (flag, flags)
        if (flag->key == KEY_READ)
            vec_push(p->pool, &reads, *flag);
    if (!reads.count)
        return 0;
    if (decide_again(p, &reads, &again) < 0)
        return -1;
    vec_detach(p->pool, &s.live->mounts);
    vec_each (flag, &reads)
        if (show_flag(&s, flag) < 0)
            return fail_within(p->err, "%s %s: ", flag->origin.file, flag->text);
    return 0;
}
