/* git.protect: what a scan finds becomes rules. Whatever the host's git obeys is made read-only,
 * and once the layout stands, config files and hooks folders become private copies instead. What is
 * missing, or must stay removable, is left to the watcher. */
#include "git/rules.h"

#include <errno.h>
#include <fcntl.h>

#include "base/path.h"
#include "base/stamp.h"
#include "base/text.h"
#include "copies/git_copies.h"
#include "git/scan.h"
#include "plan/layout.h"

#define ORIGIN BUILT_IN("git.protect")

static void find_writable(struct planner *p, struct git_scan *scan)
{
    strings protected = {0};
    vec_each (rule, &p->plan->layout.rules)
        if (rule->kind == MOUNT_PROTECT)
            vec_push(p->pool, &protected, rule->at.path);
    vec_sort(&protected, compare_strings);
    vec_each (rule, &p->plan->layout.rules)
        if (rule->kind == MOUNT_WRITE && !sorted_contain(&protected, rule->at.path) &&
            !git_scan_is_own(scan, rule->at.path) && !plan_is_drafted(p->plan, rule->at.path))
            vec_push(p->pool, &scan->writable, rule->at.path);
    vec_sort(&scan->writable, compare_strings);
}

static int add_policies(struct planner *p, struct git_scan *scan)
{
    const char *cwd = p->facts->caller->cwd;
    vec_each (folder, &p->policy->files.folders)
        if (git_scan_add(scan, GIT_HOOKS, path_join(p->pool, cwd ? cwd : "/", *folder), NULL,
                         p->err) < 0)
            return -1;
    return 0;
}

static bool needs_cover(const struct git_item *item)
{
    if (item->exposed || (item->repo && item->repo->exposed))
        return false;
    return item->kind == GIT_COMMONDIR || item->kind == GIT_ENTRY || item->kind == GIT_FOLDER ||
           item->kind == GIT_LINK || item->kind == GIT_SIBLING || git_kind_is_obeyed(item->kind);
}

/* A git folder stays writable, but cannot be swapped for another. A pointer to one is read-only. */
static int add_rules(struct planner *p, const struct git_item *item)
{
    struct resolved at = item->at;
    if (!at.mode && at.presence == PATH_FOUND) /* it was not followed */
        at.mode = stamp_at(AT_FDCWD, at.path, AT_SYMLINK_NOFOLLOW).mode;
    if (!at.mode && at.presence == PATH_FOUND) {
        if (is_fault(errno))
            return fail(p->err, "cannot examine %s: %m", at.path);
        at.presence = PATH_MISSING;
    }
    /* The watcher must be able to move it. */
    if (at.mode && item->kind == GIT_COMMONDIR && same(item->repo->dir, item->repo->common))
        return 0;
    if (item->kind == GIT_FOLDER || item->kind == GIT_LINK ||
        (item->kind == GIT_ENTRY && at.mode && !S_ISREG(at.mode))) {
        rule_add(p, MOUNT_PIN, RULE_PLUMBING | RULE_GIT, &at, ORIGIN);
        return 0;
    }
    rule_add(p, MOUNT_PROTECT, RULE_ABSENT | RULE_HOST_ONLY | RULE_GIT, &at, ORIGIN);
    if (item->kind == GIT_CONFIG && S_ISREG(at.mode) && git_item_is_internal(item)) {
        const char *folder = path_parent(p->pool, git_copy_path(p->pool, p->plan, at.path, false));
        rule_add(p, MOUNT_PRIVATE, RULE_GIT | RULE_PLUMBING,
                 &(struct resolved){folder, .mode = S_IFDIR}, ORIGIN);
    }
    return 0;
}

int git_plan_protection(struct planner *p, const git_files *user)
{
    const char *workspace = p->facts->workspace.path;
    struct git_scan *scan = pool_alloc(p->pool, sizeof(*scan));
    *scan = (struct git_scan){p->pool, p->facts->caller->home, .user = *user};
    vec_push(p->pool, &scan->own, p->facts->state);
    vec_push(p->pool, &scan->own, store_path(p->pool, p->facts->cache_root.path));
    find_writable(p, scan);
    p->plan->git = scan;
    if (policy_number(p->policy, KEY_GIT_PROTECT) &&
        git_scan_all(scan, plan_is_drafted(p->plan, workspace) ? NULL : workspace, p->err) < 0)
        return -1;
    vec_each (item, &scan->items)
        if (needs_cover(*item) && git_scan_can_write(scan, (*item)->at.path) &&
            add_rules(p, *item) < 0)
            return -1;
    return add_policies(p, scan);
}

/* The rules are sorted, so those at and below a path lie together. */
static bool has_other_rules(const struct layout *layout, const struct mount *row)
{
    const struct rule *rule = row->rule, *end = layout->rules.items + layout->rules.count;
    while (rule > layout->rules.items && same(rule[-1].at.path, row->path))
        rule--;
    for (; rule < end && path_below(rule->at.path, row->path); rule++)
        if (!(rule->flags & (RULE_GIT | RULE_YIELDS)) && rule->kind != MOUNT_PIN)
            return true;
    return row + 1 < layout->mounts.items + layout->mounts.count &&
           path_below(row[1].path, row->path);
}

/* It is relative, so that it holds where an inner sandbox builds its tree under another root. */
static const char *link_between(struct pool *pool, const char *from, const char *to)
{
    buffer link = {0};
    for (const char *slash = from; (slash = strchr(slash + 1, '/'));)
        buffer_add(pool, &link, "../", 3);
    return pool_printf(pool, "%s%s", buffer_text(&link), to + 1);
}

/* Git renames a new config file over the old one, which a mount would refuse. But it follows a link
 * first. In a work tree git would see the link, so there the copy is mounted after all. */
static void make_private(struct planner *p, struct mount *row)
{
    struct layout *layout = &p->plan->layout;
    const struct git_item *item =
        git_scan_find(p->plan->git, row->is_folder ? GIT_HOOKS : GIT_CONFIG, row->path);
    if (!item || !git_item_can_be_private(item) || !(row->is_folder || S_ISREG(item->at.mode)) ||
        has_other_rules(layout, row))
        return;
    row->kind = MOUNT_PRIVATE;
    row->source = git_copy_path(p->pool, p->plan, row->path, row->is_folder);
    if (row->is_folder || !git_item_is_internal(item))
        return;
    struct mount *folder =
        &layout->mounts.items[layout_mount_at(layout, row->source) - layout->mounts.items];
    row->kind = MOUNT_REDIRECT;
    row->text = link_between(p->pool, row->path, row->source);
    folder->source = folder->path;
}

int plan_git_copies(struct planner *p)
{
    vec_each (row, &p->plan->layout.mounts)
        if (row->kind == MOUNT_PROTECT && (row->rule->flags & RULE_GIT))
            make_private(p, row);
    /* The copy of a file that is denied or protected now must not be seen. */
    vec_each (row, &p->plan->layout.mounts)
        if (row->kind == MOUNT_PRIVATE && (row->rule->flags & RULE_GIT) && !row->source)
            row->kind = MOUNT_HIDE;
    return 0;
}
