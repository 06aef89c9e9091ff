/* Grants that must not count: those into crewrt's own folders, those through a link that a run
 * could have planted, and under a lock, a workspace that the admin denied. */
#include "plan/planner.h"

#include <stdlib.h>

#include "base/path.h"
#include "base/text.h"
#include "state/writable.h"

struct vetting {
    struct planner *p;
    strings roots, written; /* the second is sorted */
};

struct planted {
    const struct link *link;
    const char *place; /* the writable folder that holds it */
};

static bool is_grant(const struct rule *rule)
{
    return rule->kind == MOUNT_READ || rule->kind == MOUNT_WRITE || rule->kind == MOUNT_DEVICE;
}

static bool in_bookkeeping(const struct vetting *v, const char *path)
{
    vec_each (root, &v->roots) {
        const char *below = path_below(path, *root);
        if (below && is_bookkeeping(below))
            return true;
    }
    return false;
}

static struct planted find_planted(const struct vetting *v, const struct resolved *at)
{
    struct planner *p = v->p;
    vec_each (link, &at->links) {
        if (in_bookkeeping(v, link->path))
            return (struct planted){link, path_below(link->path, p->plan->cache)
                                              ? p->plan->cache
                                              : path_parent(p->pool, link->path)};
        for (const char *place = link->path; !same(place, "/");) {
            place = path_parent(p->pool, place);
            if (bsearch(&place, v->written.items, v->written.count, sizeof(place),
                        compare_strings) ||
                writable_find(p->pool, p->site->state, place))
                return (struct planted){link, place};
        }
    }
    return (struct planted){0};
}

static const char *describe(struct pool *pool, const struct planted *planted, const char *end)
{
    return pool_printf(pool,
                       "the link %s leads to %s, and lies in %s, where a run can write and "
                       "could have planted it; name the real path instead",
                       planted->link->path, end, planted->place);
}

static int refuse_if_planted(const struct vetting *v, const struct resolved *at, const char *what)
{
    struct planted planted = find_planted(v, at);
    return planted.link ? fail(v->p->err, "%s: %s", what, describe(v->p->pool, &planted, at->path))
                        : 0;
}

static void withhold(struct vetting *v, struct rule *rule)
{
    struct planner *p = v->p;
    if (find_planted(v, &rule->at).link) {
        rule->skipped = "its link stays in a place that has this access anyway";
    } else if (in_bookkeeping(v, rule->at.path) && !path_below(rule->at.path, p->plan->cache)) {
        rule->skipped = "it lies in crewrt's own folders";
        planner_warn(p, "%s: %s stays hidden: it lies in crewrt's own folders",
                     origin_text(p->pool, &rule->origin), rule->at.path);
    } else {
        return;
    }
    rule->flags |= RULE_WITHHELD;
}

/* The layout was made without the rule. It may pass if it asks for nothing more than that gave. */
static int judge_withheld(const struct vetting *v, struct rule *rule)
{
    struct planner *p = v->p;
    struct planted planted = find_planted(v, &rule->at);
    if (!planted.link)
        return 0;
    enum access has = mount_access(layout_mount_at(&p->plan->layout, rule->at.path));
    if (path_below(rule->at.path, planted.place) &&
        (has == ACCESS_WRITE || (rule->kind == MOUNT_READ && has == ACCESS_READ)))
        return 0;
    const char *origin = origin_text(p->pool, &rule->origin);
    rule->skipped = describe(p->pool, &planted, rule->at.path);
    if (!(rule->flags & RULE_YIELDS))
        return fail(p->err, "%s: %s", origin, rule->skipped);
    if (rule->at.presence == PATH_FOUND && has != ACCESS_READ && has != ACCESS_WRITE)
        planner_warn(p, "%s: skipped: %s", origin, rule->skipped);
    return 0;
}

/* Only the admin's own grant can lift the admin's deny. */
static int check_lock(struct planner *p, const char *path, const char *what)
{
    const struct rule *deny = NULL;
    vec_each (rule, &p->plan->layout.rules) {
        if (rule->origin.layer != LAYER_ADMIN || !path_below(path, rule->at.path))
            continue;
        if (rule->kind == MOUNT_HIDE && !(rule->flags & RULE_ROOT))
            deny = rule;
        else if (rule->kind == MOUNT_WRITE && deny && !same(deny->at.path, rule->at.path))
            deny = NULL;
    }
    if (!deny)
        return 0;
    return fail(p->err, "%s %s is denied by %s, and %s locks the policy; choose another workspace",
                what, path, origin_text(p->pool, &deny->origin),
                origin_text(p->pool, &p->policy->lock->origin));
}

static int check_workspace(struct vetting *v)
{
    struct planner *p = v->p;
    const struct site *site = p->site;
    const struct mount *mount = layout_mount_at(&p->plan->layout, site->workspace.path);
    if (p->policy->lock && (check_lock(p, site->workspace.path, "the workspace") < 0 ||
                            (site->git.vouched && site->workspace_from.layer != LAYER_ADMIN &&
                             check_lock(p, site->git.common, "the git folder") < 0)))
        return -1;
    if (mount_access(mount) != ACCESS_WRITE && mount->kind != MOUNT_PROTECT)
        return fail(p->err, "the workspace %s is hidden by %s; choose another, or change that rule",
                    site->workspace.path, origin_text(p->pool, &mount->rule->origin));
    return 0;
}

int plan_layout(struct planner *p)
{
    struct layout *layout = &p->plan->layout;
    struct vetting v = {p};
    struct resolved skeleton;
    vec_each (rule, &layout->rules) {
        if (rule->flags & RULE_ROOT)
            vec_push(p->pool, &v.roots, rule->at.path);
        if (rule->kind == MOUNT_WRITE)
            vec_push(p->pool, &v.written, rule->at.path);
    }
    vec_sort(&v.written, compare_strings);
    if (refuse_if_planted(&v, &p->site->data_root, "the data root") < 0 ||
        refuse_if_planted(&v, &p->site->cache_root, "the cache root") < 0)
        return -1;
    const struct setting *setting = policy_get(p->policy, KEY_HOME_SKELETON);
    if (setting && (path_resolve(p->pool, setting->text, &skeleton, p->err) < 0 ||
                    refuse_if_planted(&v, &skeleton, "home.skeleton") < 0))
        return -1;

    vec_each (rule, &layout->rules)
        if (is_grant(rule))
            withhold(&v, rule);
    layout_decide(p->pool, layout);
    vec_each (rule, &layout->rules)
        if ((rule->flags & RULE_WITHHELD) && judge_withheld(&v, rule) < 0)
            return -1;
    return check_workspace(&v);
}
