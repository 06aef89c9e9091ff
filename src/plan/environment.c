/* The command's environment. Each step adds to a list, and for a name the last entry wins. */
#include "plan/planner.h"

#include <fnmatch.h>
#include <sys/stat.h>

#include "base/path.h"
#include "base/text.h"

#define BLANKS " \t\n"
#define DEFAULT_PATH "/usr/local/bin:/usr/bin:/bin"

static struct variable *put(struct planner *p, const char *name, const char *value,
                            struct origin origin)
{
    vec_push(p->pool, &p->plan->variables, (struct variable){name, value, origin});
    return vec_last(&p->plan->variables);
}

static const char *name_of(struct pool *pool, const char *assignment)
{
    return pool_strndup(pool, assignment, strcspn(assignment, "="));
}

static struct variable *current(const struct planner *p, const char *name)
{
    for (size_t i = p->plan->variables.count; i-- > 0;)
        if (same(p->plan->variables.items[i].name, name))
            return &p->plan->variables.items[i];
    return NULL;
}

static void keep_callers(struct planner *p)
{
    const strings *environment = &p->facts->caller->environment;
    setting_each (keep, p->policy, KEY_ENV_KEEP) {
        size_t fixed = strcspn(keep->text, "*?[");
        vec_each (entry, environment) {
            const char *name =
                strncmp(*entry, keep->text, fixed) == 0 ? name_of(p->pool, *entry) : NULL;
            if (name && strchr(*entry, '=') && fnmatch(keep->text, name, 0) == 0)
                put(p, name, strchr(*entry, '=') + 1, keep->origin)->confidential =
                    keep->origin.layer != LAYER_BUILT_IN;
        }
    }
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
        const char *name = name_of(p->pool, set->text);
        if (set->origin.layer == LAYER_BUILT_IN &&
            (is_asked_for(p, name) || would_split(set, name)))
            continue;
        put(p, name, strchr(set->text, '=') + 1, set->origin)->confidential =
            set->origin.layer == LAYER_FLAG || strcasestr(set->raw, "${env:");
    }
}

/* The value that the caller gave a cache variable, if the command can write there. */
static const char *writable_choice(struct planner *p, const char *name)
{
    const struct variable *given = current(p, name);
    const char *value =
        given ? given->value : environment_get(&p->facts->caller->environment, name);
    struct resolved at;
    struct error ignored;
    if (!value || !*value)
        return NULL;
    if (*value == '/' && path_resolve(p->pool, path_clean(p->pool, value), &at, &ignored) == 0 &&
        at.presence != PATH_BLOCKED && (at.presence == PATH_MISSING || S_ISDIR(at.mode))) {
        if (layout_access(&p->plan->layout, &at, NULL) == ACCESS_WRITE)
            return value;
        /* Its links may be hidden although its end is not. */
        if (mount_access(layout_mount_at(&p->plan->layout, at.path)) == ACCESS_WRITE ||
            path_below(at.path, p->plan->cache))
            return at.path;
    }
    if (given && given->origin.layer != LAYER_BUILT_IN)
        planner_warn(p, "%s: %s=%s is not used, because %s, or leave it to the cache",
                     origin_text(p->pool, &given->origin), name, value,
                     *value == '/' ? "it is no folder that a write rule covers; add one"
                                   : "it is no absolute path; give one");
    return NULL;
}

/* npm reads a variable in either letter case, so ours must not outrank the caller's. */
static const char *chosen_for(struct planner *p, const char *name)
{
    const char *chosen = writable_choice(p, name);
    setting_each (override, p->policy, KEY_CACHE_OVERRIDE)
        if (strcasecmp(override->text, name) == 0 && current(p, override->text)->value)
            chosen = current(p, override->text)->value;
    return chosen;
}

static void point_at_cache(struct planner *p)
{
    setting_each (override, p->policy, KEY_CACHE_OVERRIDE)
        put(p, override->text, writable_choice(p, override->text), override->origin);
    /* The caller's choices are read before any of ours is in the list. */
    VEC(struct variable) ours = {0};
    setting_each (setting, p->policy, KEY_CACHE_ENV) {
        const char *name = name_of(p->pool, setting->text), *chosen = chosen_for(p, name);
        const char *own = path_join(p->pool, p->plan->cache, strchr(setting->text, '=') + 1);
        vec_push(p->pool, &ours, (struct variable){name, chosen ? chosen : own, setting->origin});
    }
    vec_each (variable, &ours)
        put(p, variable->name, variable->value, variable->origin);
}

/* A colon would split it, and leave a piece that is relative to the workspace. */
static void add_to_path(struct planner *p, strings *folders, const char *folder)
{
    if (!strchr(folder, ':') && !strings_contain(folders, folder))
        vec_push(p->pool, folders, folder);
}

/* A bin folder moves with each variable whose folder holds it. */
static void add_bin_folder(struct planner *p, strings *folders, const char *subfolder)
{
    bool held = false;
    setting_each (setting, p->policy, KEY_CACHE_ENV) {
        const char *below = path_below(subfolder, strchr(setting->text, '=') + 1);
        if (below)
            add_to_path(
                p, folders,
                path_join(p->pool, current(p, name_of(p->pool, setting->text))->value, below));
        held |= below != NULL;
    }
    if (!held)
        add_to_path(p, folders, path_join(p->pool, p->plan->cache, subfolder));
}

/* Last, so that what a run installs never stands in for a system tool. */
static void extend_path(struct planner *p)
{
    const struct variable *path = current(p, "PATH");
    strings folders = {0};
    vec_push(p->pool, &folders, path && path->value && *path->value ? path->value : DEFAULT_PATH);
    setting_each (setting, p->policy, KEY_CACHE_PATH)
        add_bin_folder(p, &folders, setting->text);
    put(p, "PATH", text_join(p->pool, &folders, ":"), path ? path->origin : BY_DEFAULT);
}

static void point_at_proxy(struct planner *p)
{
    static const char *const proxies[] = {"http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"};
    vec_each (listener, &p->plan->network.listeners) {
        if (listener->kind != LISTEN_PROXY)
            continue;
        array_each (name, proxies)
            put(p, *name, pool_printf(p->pool, "http://127.0.0.1:%u", listener->port), BY_DEFAULT);
        put(p, "no_proxy", network_no_proxy(&p->plan->network), BY_DEFAULT);
        put(p, "NO_PROXY", network_no_proxy(&p->plan->network), BY_DEFAULT);
    }
}

static bool is_unset(const struct planner *p, const struct variable *variable)
{
    setting_each (unset, p->policy, KEY_ENV_UNSET)
        if (unset->origin.layer >= variable->origin.layer &&
            fnmatch(unset->text, variable->name, 0) == 0)
            return true;
    return !variable->value;
}

static int by_name_then_place(const void *a, const void *b)
{
    const struct variable *x = *(const struct variable *const *)a,
                          *y = *(const struct variable *const *)b;
    int order = strcmp(x->name, y->name);
    return order ? order : x < y ? -1 : 1;
}

static void settle(struct planner *p)
{
    struct plan *plan = p->plan;
    VEC(const struct variable *) sorted = {0};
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
}

int plan_environment(struct planner *p)
{
    const struct host_facts *facts = p->facts;
    keep_callers(p);
    put(p, "HOME", p->plan->home, BY_DEFAULT);
    put(p, "USER", facts->caller->user, BY_DEFAULT);
    put(p, "LOGNAME", facts->caller->user, BY_DEFAULT);
    put(p, "PWD", p->plan->cwd, BY_DEFAULT);
    point_at_proxy(p);
    apply_sets(p);
    point_at_cache(p);
    extend_path(p);
    credentials_set_variables(p);
    put(p, "CREWRT_REPO", facts->repo, BY_DEFAULT);
    put(p, "CREWRT_AGENT", facts->agent, BY_DEFAULT);
    put(p, "CREWRT_CACHE", p->plan->cache, BY_DEFAULT);
    put(p, "CREWRT_RUN", p->plan->run, BY_DEFAULT);
    settle(p);
    return 0;
}
