/* Points each tool's variable at the cache, unless the caller chose a place that the command can
 * write, and puts the cache's folders of programs on PATH. */
#include "cache/cache.h"

#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "plan/layout.h"
#include "policy/lock.h"
#include "scrub/scrubber.h"

#define DEFAULT_PATH "/usr/local/bin:/usr/bin:/bin"

enum {
    BIN_LIMIT = 32
};

/* A tool's variable may name a private folder, except in `cache warm`, which must fill the
 * cache. */
static bool is_copied_folder(const struct planner *p, const struct resolved *at)
{
    vec_each (row, &p->plan->layout.mounts)
        if (mount_is_overlay(row) && same(at->path, row->text))
            return p->facts->purpose != PURPOSE_WARM;
    return false;
}

static const char *alias_for(const struct planner *p, const char *name)
{
    return environment_get(plan_part(p->plan, &cache_feature), name);
}

/* The value that the caller gave a cache variable, if the command can write there. */
static const char *writable_choice(struct planner *p, const char *name)
{
    const struct variable *given = variable_last(p, name);
    const char *value =
        given ? given->value : environment_get(&p->facts->caller->environment, name);
    struct resolved at;
    struct error ignored;
    const char *alias = alias_for(p, name);
    if (!value || !*value)
        return NULL;
    if (alias && same(alias, value))
        return alias;
    if (*value == '/' && path_resolve(p->pool, path_clean(p->pool, value), &at, &ignored) == 0 &&
        at.presence != PATH_BLOCKED && (at.presence == PATH_MISSING || S_ISDIR(at.mode))) {
        if (layout_access(&p->plan->layout, &at, NULL) == ACCESS_WRITE)
            return value;
        /* The real path is used, since a link on the way may be hidden. */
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
        if (strcasecmp(override->text, name) == 0 && variable_last(p, override->text)->value)
            chosen = variable_last(p, override->text)->value;
    return chosen;
}

static void point_at_cache(struct planner *p)
{
    setting_each (override, p->policy, KEY_CACHE_OVERRIDE)
        variable_put(p, override->text, writable_choice(p, override->text), override->origin);
    /* The caller's choices are read before any of ours is in the list. */
    VEC(struct variable) ours = {0};
    setting_each (setting, p->policy, KEY_CACHE_ENV) {
        const char *name = assignment_name(p->pool, setting->text), *chosen = chosen_for(p, name);
        const char *own = path_join(p->pool, p->plan->cache, strchr(setting->text, '=') + 1);
        if (!chosen)
            chosen = alias_for(p, name);
        vec_push(p->pool, &ours, (struct variable){name, chosen ? chosen : own, setting->origin});
    }
    vec_each (variable, &ours)
        variable_put(p, variable->name, variable->value, variable->origin);
}

/* A colon would split the folder, and leave a piece that is relative to the workspace. */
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
        const char *name = below ? assignment_name(p->pool, setting->text) : NULL;
        if (!below || variable_value(p, name) == alias_for(p, name))
            continue;
        add_to_path(p, folders, path_join(p->pool, variable_value(p, name), below));
        held = true;
    }
    if (!held)
        add_to_path(p, folders, path_join(p->pool, p->plan->cache, subfolder));
}

/* Expands the * in a subfolder. The cache is hostile, so no link is followed in listing it. */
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

/* The cache comes last, so that what a run installs never stands in for a system tool. */
static void extend_path(struct planner *p)
{
    const struct variable *path = variable_last(p, "PATH");
    strings folders = {0};
    vec_push(p->pool, &folders, path && path->value && *path->value ? path->value : DEFAULT_PATH);
    setting_each (setting, p->policy, KEY_CACHE_PATH)
        if (strchr(setting->text, '*'))
            add_bin_folders(p, &folders, setting->text);
        else
            add_bin_folder(p, &folders, setting->text);
    /* A tool installs its programs straight into a folder such as GOBIN. */
    setting_each (override, p->policy, KEY_CACHE_OVERRIDE)
        if (has_suffix(override->text, "BIN") && variable_value(p, override->text))
            add_to_path(p, &folders, variable_value(p, override->text));
    variable_put(p, "PATH", text_join(p->pool, &folders, ":"), path ? path->origin : BY_DEFAULT);
}

/* A registry's URL that a built-in line keeps is scrubbed as it would be in a file. */
static void scrub_urls(struct planner *p)
{
    vec_each (variable, &p->plan->variables) {
        if (variable->origin.layer != LAYER_BUILT_IN || !variable->origin.line ||
            !variable->value || !strstr(variable->value, "://") ||
            variable != variable_last(p, variable->name) ||
            !(name_traits(p->policy, variable->name, NAME_REGISTRY) ||
              name_ends_with(variable->name, "index")))
            continue;
        struct scrubber s = {p->pool, p->policy};
        variable->value =
            scrub_value(&s, place_within(&s, p->pool, &WHOLE_FILE, "registry"), variable->value);
        if (s.warnings.count || !variable->value)
            planner_warn(p,
                         "%s seems to hold a token, so that registry fails inside; lend the token "
                         "as crewrt-keys(7) shows, or add --env %s",
                         variable->name, variable->name);
    }
}

int plan_cache_variables(struct planner *p)
{
    scrub_urls(p);
    point_at_cache(p);
    extend_path(p);
    return 0;
}
