/* git.protect: what the audit finds becomes rules. Whatever the host's git obeys is made read-only,
 * and once the layout stands, config files and hooks folders become private copies instead. What is
 * missing, or must stay removable, is left to the watcher. */
#include "git/rules.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/folders.h"
#include "base/path.h"
#include "base/text.h"
#include "copies/git_copies.h"
#include "git/audit.h"

#define ORIGIN BUILT_IN("git.protect")

static void find_writable(struct planner *p, struct git_audit *audit)
{
    strings protected = {0};
    vec_each (rule, &p->plan->layout.rules)
        if (rule->kind == MOUNT_PROTECT)
            vec_push(p->pool, &protected, rule->at.path);
    vec_sort(&protected, compare_strings);
    vec_each (rule, &p->plan->layout.rules)
        if (rule->kind == MOUNT_WRITE && !sorted_contain(&protected, rule->at.path) &&
            !git_lies_in(&audit->own, rule->at.path) && !plan_drafted(p->plan, rule->at.path))
            vec_push(p->pool, &audit->writable, rule->at.path);
    vec_sort(&audit->writable, compare_strings);
}

/* The folders of crewrt's policies have rules of their own already, and are only watched. */
static void add_policies(struct planner *p, struct git_audit *audit)
{
    const char *cwd = p->facts->caller->cwd;
    vec_each (folder, &p->policy->files.folders) {
        struct watched_path *found =
            git_path_add(audit, GIT_HOOKS, path_join(p->pool, cwd ? cwd : "/", *folder), NULL);
        if (!found)
            return;
        found->stamp = stamp_at(AT_FDCWD, found->at.path, AT_SYMLINK_NOFOLLOW);
        found->missing_since = found->stamp.mode ? 0 : LONG_AGO;
        found->is_unsettled = false;
    }
}

/* What must stay removable is covered only once something has been taken out of it. */
static bool needs_cover(struct planner *p, const struct watched_path *found)
{
    enum git_kind kind = found->kind;
    if (git_path_is_exposed(found))
        return (kind == GIT_CONFIG || kind == GIT_HOOKS) && found->stamp.mode &&
               access(git_copy_path(p->pool, p->plan, found->at.path, kind == GIT_HOOKS), F_OK) ==
                   0;
    return kind == GIT_ENTRY || kind == GIT_COMMONDIR || kind == GIT_FOLDER || kind == GIT_LINK ||
           kind == GIT_SIBLING || git_kind_is_obeyed(kind);
}

/* A git folder stays writable, but cannot be swapped for another. A pointer to one is read-only. */
static void add_rules(struct planner *p, const struct watched_path *found)
{
    struct resolved at = found->at;
    if (found->kind >= GIT_ENTRY) { /* the audit did not resolve it */
        at.mode = found->stamp.mode;
        at.presence = at.mode ? PATH_FOUND : PATH_MISSING;
    }
    /* A commondir that git did not make gets no mount, so that the watcher can move it away. */
    if (at.mode && found->kind == GIT_COMMONDIR && same(found->repo->dir, found->repo->common))
        return;
    if (found->kind == GIT_FOLDER || found->kind == GIT_LINK ||
        (found->kind == GIT_ENTRY && at.mode && !S_ISREG(at.mode))) {
        rule_add(p, MOUNT_PIN, RULE_PLUMBING | RULE_GIT, &at, ORIGIN);
        return;
    }
    rule_add(p, MOUNT_PROTECT, RULE_ABSENT | RULE_HOST_ONLY | RULE_GIT, &at, ORIGIN);
    if (found->kind == GIT_CONFIG && S_ISREG(at.mode) && git_path_is_internal(found)) {
        const char *folder = path_parent(p->pool, git_copy_path(p->pool, p->plan, at.path, false));
        rule_add(p, MOUNT_PRIVATE, RULE_GIT | RULE_PLUMBING,
                 &(struct resolved){folder, .mode = S_IFDIR}, ORIGIN);
    }
}

int git_plan_protection(struct planner *p)
{
    const char *workspace = p->facts->workspace.path;
    struct git_audit *audit = plan_audit(p->plan);
    *audit =
        (struct git_audit){p->pool,
                           p->facts->caller->home,
                           p->facts->state,
                           p->plan->run,
                           plan_drafted(p->plan, workspace) ? NULL : workspace,
                           .user = audit->user,
                           .memos = {p->pool, path_join(p->pool, p->plan->private, "git-index")}};
    vec_push(p->pool, &audit->own, p->facts->state);
    vec_push(p->pool, &audit->own, store_path(p->pool, p->facts->cache_root.path));
    vec_sort(&audit->own, compare_strings);
    find_writable(p, audit);
    if (policy_number(p->policy, KEY_GIT_PROTECT))
        git_scan_roots(audit);
    (void)git_audit_run(audit, 0);
    vec_each (found, &audit->paths)
        if (needs_cover(p, *found) && git_can_write(audit, (*found)->at.path))
            add_rules(p, *found);
    add_policies(p, audit);
    return git_audit_has_failed(audit) ? fail(p->err, "%s", audit->failure.text) : 0;
}

/* The rules are sorted, so those at and below a path lie together. */
static bool has_other_rules(const struct layout *layout, const struct mount *row)
{
    const struct rule *rule = row->rule, *end = layout->rules.items + layout->rules.count;
    while (rule > layout->rules.items && same(rule[-1].at.path, row->path))
        rule--;
    for (; rule < end && path_below(rule->at.path, row->path); rule++)
        if (!(rule->flags & (RULE_GIT | RULE_BUILT_IN)) && rule->kind != MOUNT_PIN)
            return true;
    return row + 1 < layout->mounts.items + layout->mounts.count &&
           path_below(row[1].path, row->path);
}

/* The link is relative, so that it holds where an inner sandbox builds under another root. */
const char *git_link_between(struct pool *pool, const char *from, const char *to)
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
    const struct watched_path *found = git_path_find(
        plan_audit(p->plan), row->is_folder ? GIT_HOOKS : GIT_CONFIG, row->path, NULL);
    if (!found || !git_path_can_be_private(found) || !(row->is_folder || S_ISREG(found->at.mode)) ||
        has_other_rules(layout, row))
        return;
    row->kind = MOUNT_PRIVATE;
    row->source = git_copy_path(p->pool, p->plan, row->path, row->is_folder);
    if (row->is_folder || !git_path_is_internal(found))
        return;
    struct mount *folder =
        &layout->mounts.items[layout_mount_at(layout, row->source) - layout->mounts.items];
    row->kind = MOUNT_REDIRECT;
    row->text = git_link_between(p->pool, row->path, row->source);
    folder->source = folder->path;
}

int git_decide_copies(struct planner *p)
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
