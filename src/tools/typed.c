/* [options]: a path that the user gives to an agent's option is granted, as if by a flag. */
#include "tools/tools.h"

#include <sys/stat.h>

#include "base/path.h"
#include "base/text.h"
#include "policy/agents.h"
#include "policy/lock.h"

struct typed_path {
    struct setting flag;
    struct resolved at;
    bool is_granted; /* if not, it must be there without a grant */
};

typedef VEC(struct typed_path) typed_paths;

/* The agent has the last word on these: JSON for a file, a pipe, or a file for a folder. */
static bool needs_nothing(const struct host_facts *facts, const struct option_value *typed,
                          const struct resolved *at)
{
    if (at->presence != PATH_FOUND)
        return typed->line->key != KEY_OPTIONS_WRITE || path_below(at->path, facts->workspace.path);
    return (!S_ISDIR(at->mode) && (!S_ISREG(at->mode) || strstr(typed->form, "DIR"))) ||
           same(at->path, "/tmp") || same(at->path, "/var/tmp") ||
           (facts->git.common && path_below(at->path, facts->git.common));
}

static bool may_grant(const struct host_facts *facts, const struct typed_path *typed)
{
    const char *path = typed->at.path;
    return typed->at.presence == PATH_FOUND && !path_below(path, facts->workspace.path) &&
           !path_below(path, facts->data_root.path) && !path_below(path, facts->cache_root.path) &&
           !path_below(facts->home.path, path) &&
           !policy_forbids(&facts->policy, typed->flag.key, typed->flag.raw);
}

const char *typed_path(struct pool *pool, const struct host_facts *facts, const char *value)
{
    const char *cwd = facts->caller->cwd, *workspace = facts->workspace.path;
    const char *folder = cwd && path_below(cwd, workspace) ? cwd : workspace;
    option_values values = agent_options(pool, &facts->policy);
    vec_each (moved, &values)
        if (moved->line->key == KEY_OPTIONS_FOLDER && !same(moved->value, value))
            folder = path_join(pool, folder, moved->value);
    return path_named(pool, facts, folder, value);
}

static typed_paths find_paths(struct pool *pool, const struct host_facts *facts)
{
    static const enum key grants[KEY_COUNT] = {[KEY_OPTIONS_WRITE] = KEY_WRITE,
                                               [KEY_OPTIONS_FOLDER] = KEY_WRITE,
                                               [KEY_OPTIONS_READ] = KEY_READ,
                                               [KEY_OPTIONS_SCRUBBED] = KEY_SCRUBBED};
    option_values values = agent_options(pool, &facts->policy);
    typed_paths paths = {0};
    vec_each (value, &values) {
        if (value->line->key == KEY_OPTIONS_VALUE)
            continue;
        struct typed_path typed = {{grants[value->line->key],
                                    .raw = typed_path(pool, facts, value->value), .literal = true,
                                    .origin = {LAYER_FLAG, value->option}}};
        if (!follow_any(pool, typed.flag.raw, &typed.at) || needs_nothing(facts, value, &typed.at))
            continue;
        typed.is_granted = may_grant(facts, &typed);
        vec_push(pool, &paths, typed);
    }
    return paths;
}

int grant_typed(struct pool *pool, struct host_facts *facts, struct error *err)
{
    typed_paths paths = find_paths(pool, facts);
    vec_each (typed, &paths)
        if (typed->is_granted)
            vec_push(pool, &facts->policy.values[typed->flag.key], typed->flag);
    return 0;
}

static bool is_there_anyway(const struct layout *layout, const struct typed_path *typed)
{
    return !typed->is_granted && is_shown(layout, &typed->at);
}

int check_typed(struct exposure *e)
{
    struct planner *p = e->p;
    typed_paths paths = find_paths(p->pool, p->facts);
    vec_each (typed, &paths) {
        const struct setting *flag = &typed->flag;
        const char *path = typed->at.path, *reason;
        if (typed->at.presence != PATH_FOUND) {
            planner_warn(p,
                         "%s %s: it does not exist, so it is not granted, and what is written "
                         "there stays inside; make it first",
                         flag->origin.file, path);
            continue;
        }
        if (is_there_anyway(&p->plan->layout, typed) &&
            (flag->key != KEY_WRITE || !policy_forbids(p->policy, KEY_WRITE, flag->raw) ||
             path_below(path, p->facts->workspace.path) ||
             layout_access(&p->plan->layout, &typed->at, NULL) != ACCESS_READ) &&
            !path_below(p->facts->home.path, path))
            continue;
        if ((reason = why_never_named(e, &typed->at)))
            return fail(p->err, "%s %s: it is not granted, because %s; name another path",
                        flag->origin.file, path, reason);
        if (!typed->is_granted)
            return fail(p->err, "%s %s: it is not granted; %s", flag->origin.file, path,
                        policy_advice(p->pool, p->policy, flag->key, flag->raw, "it is hidden"));
        keep_scrubbed_in(e, path, flag->origin);
    }
    return 0;
}
