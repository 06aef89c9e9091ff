/* Chooses a run's cache, gives it its place in the plan, and holds it while the run lasts. */
#include "cache/cache.h"

#include <sys/stat.h>

#include "base/path.h"
#include "base/report.h"
#include "base/text.h"
#include "cache/base.h"
#include "policy/lock.h"
#include "run/launch.h"
#include "tools/tools.h"

enum {
    KEY_LIMIT = 200
};

struct cache_id cache_of(struct pool *pool, const struct host_facts *facts)
{
    struct cache_id id = {store_path(pool, facts->cache_root.path), facts->repo};
    /* doctor's probe gets a cache of its own, which is named for its temporary workspace. */
    if (facts->purpose == PURPOSE_PROBE)
        id.repo = path_name(facts->workspace.path);
    else if (policy_number(&facts->policy, KEY_CACHE_SCOPE) == SCOPE_AGENT)
        id.agent = facts->agent;
    id.key = repo_key(pool, id.repo);
    if (id.agent)
        id.key = pool_printf(pool, "%s@%s", id.key, id.agent);
    if (strlen(id.key) > KEY_LIMIT)
        id.key = pool_printf(pool, "%.*s@%s", KEY_LIMIT, id.key, text_hash(pool, id.key));
    return id;
}

/* Turns the problem in `err` into a warning. Without cache.fallback, it fails with NULL. */
static const char *fall_back(struct pool *pool, const struct policy *policy, struct error *err)
{
    const char *problem = pool_strdup(pool, err->text);
    const char *remedy = policy_forbids(policy, KEY_CACHE_ROOT, NULL)
                             ? "mend or remove that, or tell the admin"
                             : "mend or remove that, or set paths.cache-root";
    if (policy_number(policy, KEY_CACHE_FALLBACK))
        return pool_printf(pool, "using a throwaway cache: %s; %s", problem, remedy);
    error_set(err, "the cache cannot be used, and cache.fallback is off: %s; %s", problem, remedy);
    return NULL;
}

static int choose(struct pool *pool, struct host_facts *facts, struct error *err)
{
    struct cache_choice *choice = &facts->cache_choice;
    struct cache_id id = cache_of(pool, facts);
    bool warming = facts->purpose == PURPOSE_WARM;
    if (!warming && policy_number(&facts->policy, KEY_CACHE_MODE) != CACHE_KEEP)
        return 0;
    if (!warming && cache_inspect(pool, &id, err) < 0)
        return (choice->warning = fall_back(pool, &facts->policy, err)) ? 0 : -1;
    *choice = (struct cache_choice){cache_path(pool, &id), .is_kept = true};
    return 0;
}

static void add_folder(struct planner *p, const char *subfolder)
{
    struct resolved at = {path_join(p->pool, p->plan->cache, subfolder), .mode = S_IFDIR};
    rule_add(p, MOUNT_FOLDER, RULE_PLUMBING, &at, BUILT_IN("the cache"));
}

static int hide_host_caches(struct planner *p)
{
    setting_each (setting, p->policy, KEY_CACHE_HOST) {
        strings paths;
        struct resolved at;
        if (setting_paths(p, setting, false, &paths) < 0)
            return -1;
        vec_each (path, &paths)
            if (follow_unplanted(p, *path, &at))
                rule_add(p, MOUNT_HIDE, RULE_HOST_CACHE | RULE_BUILT_IN, &at, setting->origin);
    }
    return 0;
}

static int want(struct planner *p)
{
    const struct cache_choice *choice = &p->facts->cache_choice;
    const struct resolved at = {choice->path, .mode = S_IFDIR};
    if (choice->warning)
        planner_warn(p, "%s", choice->warning);
    if (choice->is_kept)
        rule_add(p, MOUNT_CACHE, RULE_MADE, &at, BUILT_IN("the cache"));
    else
        rule_add(p, MOUNT_FOLDER, 0, &at, BUILT_IN("the throwaway cache"));
    setting_each (setting, p->policy, KEY_CACHE_ENV)
        add_folder(p, strchr(setting->text, '=') + 1);
    setting_each (setting, p->policy, KEY_CACHE_PATH)
        if (!strchr(setting->text, '*'))
            add_folder(p, setting->text);
    return hide_host_caches(p);
}

static int follow(struct planner *p)
{
    struct exposure e = exposure_begin(p);
    want_host_content(&e);
    want_aliases(&e);
    want_settings_files(p);
    return 0;
}

/* A throwaway cache must not land in the host's /tmp. */
static int check_throwaway(struct planner *p)
{
    const struct mount *tmp =
        layout_mount_at(&p->plan->layout, path_parent(p->pool, p->plan->cache));
    if (p->facts->cache_choice.is_kept || tmp->kind == MOUNT_TEMP)
        return 0;
    return fail(p->err,
                "a throwaway cache needs the private /tmp, which %s replaces; remove that "
                "rule, or use a lasting cache",
                origin_text(p->pool, &tmp->rule->origin));
}

/* A cache that fails only now is replaced by an empty folder at the same path. */
static int lease(struct launch *l)
{
    struct cache_use *use = launch_part(l, &cache_feature);
    const struct host_facts *facts = l->plan->facts;
    struct cache_id id = cache_of(l->pool, facts);
    bool is_over_host = false;
    vec_each (row, &l->plan->layout.mounts)
        is_over_host |= row->kind == MOUNT_CACHE && row->text;
    if (facts->purpose == PURPOSE_WARM)
        return base_begin(l->pool, id.store, &use->lease, l->err);
    if (!facts->cache_choice.is_kept ||
        cache_acquire(l->pool, &id, is_over_host, &use->lease, l->err) == 0)
        return 0;
    if (!(use->warning = fall_back(l->pool, &facts->policy, l->err)))
        return -1;
    report_warning("%s", use->warning);
    return 0;
}

/* The sandbox opens the folder again in its own namespace, and must find the very same one. */
static int give_source(struct launch *l)
{
    const struct cache_lease *held = &((struct cache_use *)launch_part(l, &cache_feature))->lease;
    struct stat st;
    if (held->files.fd >= 0 && fstat(held->files.fd, &st) < 0)
        return fail(l->err, "cannot examine %s: %m", held->files.path);
    vec_each (row, &l->plan->layout.mounts) {
        struct mount_source *source = &l->sources[row - l->plan->layout.mounts.items];
        if (row->kind != MOUNT_CACHE)
            continue;
        *source = (struct mount_source){0};
        if (held->files.fd >= 0 && !row->text)
            *source = (struct mount_source){held->files.path, held->base, held->work.path,
                                            st.st_dev, st.st_ino};
        else if (held->files.fd >= 0 && host_content_prepare(l, held, row) < 0)
            report_warning("cannot lay %s under the cache: %m; try crewrt cache clean", row->text);
    }
    return 0;
}

static int release(struct launch *l)
{
    cache_release(&((struct cache_use *)launch_part(l, &cache_feature))->lease);
    return 0;
}

const struct feature cache_feature = {
    .parse = cache_parse,
    .complete = choose,
    .plan_part = PART(strings, NULL), /* NAME=PATH, for each cache.alias that holds */
    .plan = {[PLAN_WANT] = want,
             [PLAN_FOLLOW] = follow,
             [PLAN_VARIABLES] = plan_cache_variables,
             [PLAN_DECIDE] = check_throwaway},
    .run_part = PART(struct cache_use, {-1, -1, {-1, ""}, {-1, ""}, {-1, ""}, {-1, ""}}),
    .run = {[RUN_CLAIM] = lease, [RUN_PREPARE] = give_source, [RUN_CLOSE] = release},
};
