/* The command's environment. Each step adds to a list, and for a name the last entry wins. */
#include "plan/planner.h"

#include <fnmatch.h>
#include <sys/stat.h>

#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "plan/layout.h"
#include "policy/lock.h"
#include "tools/tools.h"

#define BLANKS " \t\n"
#define DEFAULT_PATH "/usr/local/bin:/usr/bin:/bin"

enum {
    BIN_LIMIT = 32
};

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

static const char *current_value(const struct planner *p, const char *name)
{
    const struct variable *variable = current(p, name);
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
    vec_each (entry, &p->facts->caller->environment) {
        const char *value = strncmp(*entry, keep->text, fixed) == 0 ? strchr(*entry, '=') : NULL;
        const char *name = value ? name_of(p->pool, *entry) : NULL;
        if (name && fnmatch(keep->text, name, 0) == 0)
            put(p, name, built_in ? without_logins(p->pool, value + 1) : value + 1, keep->origin)
                ->confidential = !built_in;
    }
    if (keep->origin.layer == LAYER_FLAG && !keep->text[fixed] &&
        p->plan->variables.count == before)
        planner_warn(p, "%s is not set, so it is not passed; export it, or give --env %s=VALUE",
                     keep->text, keep->text);
}

/* A variable that names a hidden file would break its tool, which does better without it. */
static void keep_path(struct planner *p, const struct setting *keep)
{
    const char *value = environment_get(&p->facts->caller->environment, keep->text);
    strings paths = text_split(p->pool, value ? value : "", ':');
    struct stat st;
    vec_each (path, &paths)
        if (**path == '/' && stat(*path, &st) == 0 && !S_ISCHR(st.st_mode) &&
            !is_readable_inside(p, *path)) {
            planner_warn(p, "%s is not passed, because %s stays hidden; see crewrt explain %s",
                         keep->text, *path, *path);
            return;
        }
    if (value)
        put(p, keep->text, value, keep->origin);
}

static void keep_callers(struct planner *p)
{
    setting_each (keep, p->policy, KEY_ENV_KEEP_PATH)
        keep_path(p, keep);
    setting_each (keep, p->policy, KEY_ENV_KEEP)
        keep_matching(p, keep);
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

/* A warm takes none, since what it installs must land in the cache. */
static bool is_copied_folder(const struct planner *p, const struct resolved *at)
{
    vec_each (row, &p->plan->layout.mounts)
        if (mount_is_overlay(row) && same(at->path, row->text))
            return p->facts->purpose != PURPOSE_WARM;
    return false;
}

/* The value that the caller gave a cache variable, if the command can write there. */
static const char *writable_choice(struct planner *p, const char *name)
{
    const struct variable *given = current(p, name);
    const char *value =
        given ? given->value : environment_get(&p->facts->caller->environment, name);
    struct resolved at;
    struct error ignored;
    const char *alias = environment_get(&p->aliases, name);
    if (!value || !*value)
        return NULL;
    if (alias && same(alias, value))
        return alias;
    if (*value == '/' && path_resolve(p->pool, path_clean(p->pool, value), &at, &ignored) == 0 &&
        at.presence != PATH_BLOCKED && (at.presence == PATH_MISSING || S_ISDIR(at.mode))) {
        if (layout_access(&p->plan->layout, &at, NULL) == ACCESS_WRITE)
            return value;
        /* Its links may be hidden although its end is not. */
        if (mount_access(layout_mount_at(&p->plan->layout, at.path)) == ACCESS_WRITE ||
            path_below(at.path, p->plan->cache))
            return at.path;
        if (is_copied_folder(p, &at))
            return value;
    }
    if (given && given->origin.layer != LAYER_BUILT_IN)
        planner_warn(
            p, "%s: %s=%s is not used, because %s, or leave it to the cache",
            origin_text(p->pool, &given->origin), name, value,
            *value == '/'
                ? pool_printf(p->pool, "it is no folder that a write rule covers; %s",
                              policy_advice(p->pool, p->policy, KEY_WRITE, value, "add one"))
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
        if (!chosen)
            chosen = environment_get(&p->aliases, name);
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

/* For a subfolder with a * in it. The cache is hostile, so no link is followed in listing it. */
static void add_bin_folders(struct planner *p, strings *folders, const char *subfolder)
{
    const char *star = strchr(subfolder, '*');
    const char *above = path_join(p->pool, p->plan->cache,
                                  pool_strndup(p->pool, subfolder, (size_t)(star - subfolder)));
    AUTO_FD int dir = open_direct(AT_FDCWD, above, O_PATH | O_DIRECTORY);
    strings names = {0};
    size_t limit = folders->count + BIN_LIMIT;
    if (dir >= 0)
        (void)dir_list(p->pool, dir, ".", &names);
    vec_each (name, &names)
        if (**name != '.' && folders->count < limit)
            add_to_path(p, folders, pool_printf(p->pool, "%s/%s%s", above, *name, star + 1));
}

/* Last, so that what a run installs never stands in for a system tool. */
static void extend_path(struct planner *p)
{
    const struct variable *path = current(p, "PATH");
    strings folders = {0};
    vec_push(p->pool, &folders, path && path->value && *path->value ? path->value : DEFAULT_PATH);
    setting_each (setting, p->policy, KEY_CACHE_PATH)
        if (strchr(setting->text, '*'))
            add_bin_folders(p, &folders, setting->text);
        else
            add_bin_folder(p, &folders, setting->text);
    /* A tool installs its programs straight into a folder such as GOBIN. */
    setting_each (override, p->policy, KEY_CACHE_OVERRIDE)
        if (has_suffix(override->text, "BIN") && current_value(p, override->text))
            add_to_path(p, &folders, current_value(p, override->text));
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

static void stop_signing(struct planner *p)
{
    const char *off =
        git_signing_off(p, current_value(p, "GNUPGHOME"), current_value(p, "SSH_AUTH_SOCK"));
    const struct variable *others = current(p, "GIT_CONFIG_PARAMETERS");
    if (!off)
        return;
    struct variable both = {"GIT_CONFIG_PARAMETERS", off, BUILT_IN("git's configuration")};
    /* The others come last, so that a value of the caller's own can switch it on again. */
    if (others && others->value && *others->value) {
        both = *others;
        both.value = pool_printf(p->pool, "%s %s", off, others->value);
    }
    vec_push(p->pool, &p->plan->variables, both);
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
    stop_signing(p);
    credentials_set_variables(p);
    put(p, "CREWRT_REPO", facts->repo, BY_DEFAULT);
    put(p, "CREWRT_AGENT", facts->agent, BY_DEFAULT);
    put(p, "CREWRT_CACHE", p->plan->cache, BY_DEFAULT);
    put(p, "CREWRT_RUN", p->plan->run, BY_DEFAULT);
    settle(p);
    return 0;
}
