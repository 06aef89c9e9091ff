/* Grants that must not count: those into crewrt's own folders, and those through a link that a run
 * could have planted. */
#include "plan/planner.h"

#include "base/path.h"
#include "base/text.h"
#include "plan/writable.h"

struct checker {
    struct planner *p;
    struct writable writable;
    strings roots; /* sorted */
};

struct planted {
    const struct link *link;
    const char *place; /* the writable folder that holds it */
};

static bool is_grant(const struct rule *rule)
{
    if (rule->flags & RULE_GIT) /* the folder of a private copy, which only crewrt can name */
        return false;
    return rule->kind == MOUNT_READ || rule->kind == MOUNT_WRITE || rule->kind == MOUNT_DEVICE ||
           rule->kind == MOUNT_PRIVATE;
}

/* The host's path that the rule shows. */
static const char *source_of(const struct rule *rule)
{
    return rule->kind == MOUNT_PRIVATE ? rule->text : rule->at.path;
}

static bool in_bookkeeping(const struct checker *v, const char *path)
{
    AUTO_POOL struct pool scratch = {0};
    for (const char *slash = path; (slash = strchr(slash + 1, '/'));)
        if (is_bookkeeping(slash + 1) &&
            sorted_contain(&v->roots, pool_strndup(&scratch, path, (size_t)(slash - path))))
            return true;
    return false;
}

static struct planted find_planted(struct checker *v, const struct resolved *at)
{
    const struct link *link = writable_link(&v->writable, at);
    if (!link)
        return (struct planted){0};
    const char *folder = path_parent(v->p->pool, link->path), *cache = v->p->plan->cache;
    if (in_bookkeeping(v, link->path)) /* a cache or a private home */
        return (struct planted){link, path_below(folder, cache) ? cache : folder};
    return (struct planted){link, writable_place(&v->writable, folder)};
}

static const char *describe(struct pool *pool, const struct planted *planted, const char *end)
{
    return pool_printf(pool,
                       "the link %s leads to %s, and lies in %s, where a run can write and "
                       "could have planted it; name the real path instead",
                       planted->link->path, end, planted->place);
}

static int refuse_if_planted(struct checker *v, const struct resolved *at, const char *what)
{
    struct planted planted = find_planted(v, at);
    if (!planted.link)
        return 0;
    return fail(v->p->err, "%s: %s", what, describe(v->p->pool, &planted, at->path));
}

/* The folders that crewrt itself uses. The workspace is judged with the other grants. */
static int check_own_folders(struct checker *v)
{
    struct planner *p = v->p;
    const struct setting *skeleton = policy_get(p->policy, KEY_HOME_SKELETON);
    struct resolved at;
    if (refuse_if_planted(v, &p->facts->data_root, "the data root") < 0 ||
        refuse_if_planted(v, &p->facts->cache_root, "the cache root") < 0)
        return -1;
    if (!skeleton)
        return 0;
    if (path_resolve(p->pool, skeleton->text, &at, p->err) < 0)
        return -1;
    return refuse_if_planted(v, &at, "home.skeleton");
}

/* Takes a suspect grant out of the layout. */
static void withhold(struct checker *v, struct rule *rule)
{
    struct planner *p = v->p;
    if (find_planted(v, &rule->at).link) {
        rule->skipped = "its link stays in a place that has this access anyway";
    } else if (in_bookkeeping(v, source_of(rule)) && !path_below(rule->at.path, p->plan->cache)) {
        rule->skipped = "it lies in crewrt's own folders";
        planner_warn(p, "%s: %s stays hidden: it lies in crewrt's own folders",
                     origin_text(p->pool, &rule->origin), rule->at.path);
    } else {
        return;
    }
    rule->flags |= RULE_WITHHELD;
}

/* A grant through a planted link may pass only if the layout without it gives as much access. */
static int judge_withheld(struct checker *v, struct rule *rule)
{
    struct planner *p = v->p;
    struct planted planted = find_planted(v, &rule->at);
    if (!planted.link)
        return 0;
    enum access has = mount_access(layout_mount_at(&p->plan->layout, rule->at.path));
    bool adds_nothing = has == ACCESS_WRITE || (has == ACCESS_READ && rule->kind == MOUNT_READ);
    if (adds_nothing && rule->kind != MOUNT_PRIVATE && path_below(rule->at.path, planted.place))
        return 0;
    const char *origin = origin_text(p->pool, &rule->origin);
    rule->skipped = describe(p->pool, &planted, source_of(rule));
    if (!(rule->flags & RULE_BUILT_IN))
        return fail(p->err, "%s: %s", origin, rule->skipped);
    /* A built-in rule is passed over instead: the user did not write it, and cannot mend it. */
    if (rule->at.presence == PATH_FOUND && has != ACCESS_READ && has != ACCESS_WRITE)
        planner_warn(p, "%s: skipped: %s", origin, rule->skipped);
    return 0;
}

/* The rule to blame for a hidden path. A deny within a hidden folder has no mount, but counts. */
static const struct rule *rule_that_hides(const struct layout *layout, const char *path)
{
    vec_each (rule, &layout->rules)
        if (rule->kind == MOUNT_HIDE && !(rule->flags & RULE_BUILT_IN) && same(rule->at.path, path))
            return rule;
    return layout_mount_at(layout, path)->rule;
}

static int check_workspace_is_shown(struct planner *p)
{
    const struct layout *layout = &p->plan->layout;
    const char *path = p->facts->workspace.path;
    const struct mount *mount = layout_mount_at(layout, path);
    if (mount_access(mount) == ACCESS_WRITE || mount->kind == MOUNT_PROTECT)
        return 0;
    return fail(p->err, "the workspace %s is hidden by %s; choose another, or change that rule",
                path, origin_text(p->pool, &rule_that_hides(layout, path)->origin));
}

static struct checker begin_check(struct planner *p)
{
    struct checker v = {p, writable_begin(p->pool, p->facts, &p->plan->layout)};
    vec_each (rule, &p->plan->layout.rules)
        if (rule->flags & RULE_ROOT)
            vec_push(p->pool, &v.roots, rule->at.path);
    vec_sort(&v.roots, compare_strings);
    return v;
}

int check_grants(struct planner *p)
{
    struct layout *layout = &p->plan->layout;
    struct checker v = begin_check(p);
    if (check_own_folders(&v) < 0)
        return -1;
    vec_each (rule, &layout->rules)
        if (is_grant(rule))
            withhold(&v, rule);
    layout_decide(p->pool, layout);
    vec_each (rule, &layout->rules)
        if ((rule->flags & RULE_WITHHELD) && judge_withheld(&v, rule) < 0)
            return -1;
    return check_workspace_is_shown(p);
}
