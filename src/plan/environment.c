/* The command's environment. Each step adds to a list, and for a name the last entry wins. */
#include "plan/planner.h"

#include <fnmatch.h>

#include "base/text.h"

#define BLANKS " \t\n"

struct variable *variable_put(struct planner *p, const char *name, const char *value,
                              struct origin origin)
{
    vec_push(p->pool, &p->plan->variables, (struct variable){name, value, origin});
    return vec_last(&p->plan->variables);
}

const char *assignment_name(struct pool *pool, const char *assignment)
{
    return pool_strndup(pool, assignment, strcspn(assignment, "="));
}

const struct variable *variable_last(const struct planner *p, const char *name)
{
    for (size_t i = p->plan->variables.count; i-- > 0;)
        if (same(p->plan->variables.items[i].name, name))
            return &p->plan->variables.items[i];
    return NULL;
}

const char *variable_value(const struct planner *p, const char *name)
{
    const struct variable *variable = variable_last(p, name);
    return variable ? variable->value : NULL;
}

/* A registry's variable may hold a list of URLs, each with a user:password@ or a token@. */
static const char *without_logins(struct pool *pool, const char *value)
{
    buffer kept = {0};
    for (const char *host; (host = strstr(value, "://"));) {
        host += strlen("://");
        buffer_add(pool, &kept, value, (size_t)(host - value));
        const char *next = strstr(host, "://");
        const char *at = memrchr(host, '@', next ? (size_t)(next - host) : strlen(host));
        value = at && at[-1] != '/' ? at + 1 : host;
    }
    return kept.count ? pool_printf(pool, "%s%s", kept.items, value) : value;
}

static void keep_matching(struct planner *p, const struct setting *keep)
{
    size_t fixed = strcspn(keep->text, "*?["), before = p->plan->variables.count;
    bool built_in = keep->origin.layer == LAYER_BUILT_IN;
    /* npm and similar tools read their variables in any letter case. */
    int flags =
        built_in && !fixed && !strpbrk(keep->text, "ABCDEFGHIJKLMNOPQRSTUVWXYZ") ? FNM_CASEFOLD : 0;
    vec_each (entry, &p->facts->caller->environment) {
        const char *value = strncmp(*entry, keep->text, fixed) == 0 ? strchr(*entry, '=') : NULL;
        const char *name = value ? assignment_name(p->pool, *entry) : NULL;
        if (name && fnmatch(keep->text, name, flags) == 0)
            variable_put(p, name, built_in ? without_logins(p->pool, value + 1) : value + 1,
                         keep->origin)
                ->confidential = !built_in;
    }
    if (keep->origin.layer == LAYER_FLAG && !keep->text[fixed] &&
        p->plan->variables.count == before)
        planner_warn(p, "%s is not set, so it is not passed; export it, or give --env %s=VALUE",
                     keep->text, keep->text);
}

/* Asking for a variable by its name, as --env NAME does, beats a built-in value for it. */
static bool is_asked_for(struct planner *p, const char *name)
{
    setting_each (keep, p->policy, KEY_ENV_KEEP)
        if (keep->origin.layer != LAYER_BUILT_IN && same(keep->text, name))
            return environment_get(&p->facts->caller->environment, name) != NULL;
    return false;
}

/* Tools split a NAME_OPTS at every space and know no quotes, so a path with one would stop them. */
static bool would_split(const struct setting *set, const char *name)
{
    return has_suffix(name, "_OPTS") && strpbrk(set->text, BLANKS) && !strpbrk(set->raw, BLANKS);
}

static void apply_sets(struct planner *p)
{
    setting_each (set, p->policy, KEY_ENV_SET) {
        const char *name = assignment_name(p->pool, set->text);
        if (set->origin.layer == LAYER_BUILT_IN &&
            (is_asked_for(p, name) || would_split(set, name)))
            continue;
        variable_put(p, name, strchr(set->text, '=') + 1, set->origin)->confidential =
            set->origin.layer == LAYER_FLAG || strcasestr(set->raw, "${env:");
    }
}

int gather_variables(struct planner *p)
{
    setting_each (keep, p->policy, KEY_ENV_KEEP)
        keep_matching(p, keep);
    variable_put(p, "HOME", p->plan->home, BY_DEFAULT);
    variable_put(p, "USER", p->facts->caller->user, BY_DEFAULT);
    variable_put(p, "LOGNAME", p->facts->caller->user, BY_DEFAULT);
    variable_put(p, "PWD", planned_cwd(p), BY_DEFAULT);
    apply_sets(p);
    return 0;
}

static bool is_unset(const struct planner *p, const struct variable *variable)
{
    setting_each (unset, p->policy, KEY_ENV_UNSET)
        if (unset->origin.layer >= variable->origin.layer &&
            fnmatch(unset->text, variable->name, 0) == 0)
            return true;
    return !variable->value;
}

const char *variable_inside(const struct planner *p, const char *name)
{
    const struct variable *variable = variable_last(p, name);
    return variable && !is_unset(p, variable) ? variable->value : NULL;
}

static int by_name_then_place(const void *a, const void *b)
{
    const struct variable *x = *(const struct variable *const *)a,
                          *y = *(const struct variable *const *)b;
    int order = strcmp(x->name, y->name);
    return order ? order : x < y ? -1 : 1;
}

int decide_environment(struct planner *p)
{
    struct plan *plan = p->plan;
    VEC(const struct variable *) sorted = {0};
    variable_put(p, "CREWRT_REPO", p->facts->repo, BY_DEFAULT);
    variable_put(p, "CREWRT_AGENT", p->facts->agent, BY_DEFAULT);
    variable_put(p, "CREWRT_CACHE", plan->cache, BY_DEFAULT);
    variable_put(p, "CREWRT_RUN", plan->run, BY_DEFAULT);
    vec_each (variable, &plan->variables)
        vec_push(p->pool, &sorted, variable);
    vec_sort(&sorted, by_name_then_place);
    plan->variables = (__typeof__(plan->variables)){0};
    vec_each (entry, &sorted) {
        if ((entry < vec_last(&sorted) && same(entry[1]->name, (*entry)->name)) ||
            is_unset(p, *entry))
            continue;
        vec_push(p->pool, &plan->variables, **entry);
        vec_push(p->pool, &plan->environment,
                 pool_printf(p->pool, "%s=%s", (*entry)->name, (*entry)->value));
    }
    return 0;
}
