/* [options]: a path that the user gives to an agent's option is granted, as if by a flag. */
#include "tools/tools.h"

#include <stdlib.h>
#include <sys/stat.h>

#include "agents/command_line.h"
#include "base/path.h"
#include "base/text.h"
#include "policy/lock.h"

#define TYPED "the agent's " /* starts the origin of a grant */

struct typed_path {
    struct setting flag;
    struct resolved at;
    bool is_granted; /* if not, the path must be visible without a grant */
};

typedef VEC(struct typed_path) typed_paths;

/* These values are left to the agent to judge: JSON for a file, a pipe, or a file for a folder. */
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
        struct typed_path typed = {
            {grants[value->line->key], .raw = typed_path(pool, facts, value->value),
             .literal = true,
             .origin = {pool_printf(pool, TYPED "%s", value->option), LAYER_FLAG}}};
        if (!follow_named_path(pool, typed.flag.raw, &typed.at) ||
            needs_nothing(facts, value, &typed.at))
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

/* Whether a rule that is not built in grants as much, with no deny between. */
static bool has_own_rule(const struct exposure *e, const struct typed_path *typed)
{
    const struct rule *nearest = NULL;
    vec_each (rule, &e->p->plan->layout.rules)
        if (!(rule->flags & (RULE_BUILT_IN | RULE_WITHHELD)) &&
            path_below(typed->at.path, rule->at.path) && !after_prefix(rule->origin.file, TYPED) &&
            (rule->kind == MOUNT_HIDE || rule->kind == MOUNT_WRITE ||
             (rule->kind == MOUNT_READ && typed->flag.key != KEY_WRITE)) &&
            (!nearest || strlen(rule->at.path) > strlen(nearest->at.path)))
            nearest = rule;
    return nearest && nearest->kind != MOUNT_HIDE;
}

/* A path that shows without a grant is accepted, unless a lock keeps it from being written. */
static bool is_there_anyway(const struct planner *p, const struct typed_path *typed)
{
    const struct layout *layout = &p->plan->layout;
    return !typed->is_granted && is_shown(layout, &typed->at) &&
           (typed->flag.key != KEY_WRITE ||
            layout_access(layout, &typed->at, NULL) != ACCESS_READ ||
            !policy_forbids(p->policy, KEY_WRITE, typed->flag.raw));
}

/* The command inherits only the three standard descriptors, and no pipe is mounted. */
static bool is_lost_pipe(const struct planner *p, const char *path)
{
    const char *fd = path_below(path, path_below(path, "/dev") ? "/dev/fd" : "/proc/self/fd");
    struct resolved at;
    return fd ? strtol(fd, NULL, 10) > 2
              : follow_named_path(p->pool, path, &at) && S_ISFIFO(at.mode) &&
                    !is_shown(&p->plan->layout, &at);
}

int check_typed(struct exposure *e)
{
    struct planner *p = e->p;
    option_values values = agent_options(p->pool, p->policy);
    vec_each (one, &values)
        if (one->line->key != KEY_OPTIONS_VALUE &&
            is_lost_pipe(p, typed_path(p->pool, p->facts, one->value)))
            return fail(p->err,
                        TYPED
                        "%s %s is refused, because that pipe or descriptor does not reach the "
                        "sandbox; name a file, or /dev/stdin",
                        one->option, one->value);
    typed_paths paths = find_paths(p->pool, p->facts);
    vec_each (typed, &paths) {
        const struct setting *flag = &typed->flag;
        const char *path = typed->at.path, *option = flag->origin.file, *reason;
        if (has_own_rule(e, typed) || is_there_anyway(p, typed))
            continue;
        if (typed->at.presence != PATH_FOUND)
            planner_warn(
                p, "%s %s does not exist, so what is written there stays inside; make it first",
                option, path);
        else if ((reason = why_never_named(e, &typed->at)))
            return fail(p->err, "%s %s is refused, because %s; name another path", option, path,
                        reason);
        else if (!typed->is_granted)
            return fail(p->err, "%s %s is refused; %s", option, path,
                        policy_advice(p->pool, p->policy, flag->key, flag->raw, "it is hidden"));
        else
            keep_scrubbed_in(e, path, 0, flag->origin);
    }
    return 0;
}
