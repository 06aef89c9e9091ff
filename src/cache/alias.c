/* cache.alias: a tool that records its cache's path sees the host's path, which leads to its folder
 * in the private cache. */
#include "cache/cache.h"

#include <sys/stat.h>

#include "base/path.h"
#include "base/text.h"
#include "tools/tools.h"

/* Gives each entry of the host's folder a link into the cache, and leaves room for the mounts. */
static void lead_into_cache(struct planner *p, const char *place, const char *own,
                            struct origin origin)
{
    strings names = entries_of(p, place, "*");
    rule_add(p, MOUNT_FOLDER, RULE_PLUMBING, &(struct resolved){own, .mode = S_IFDIR}, origin);
    vec_each (name, &names) {
        const char *entry = path_join(p->pool, place, *name), *end = path_join(p->pool, own, *name);
        const struct mount *below = NULL;
        struct stat st;
        vec_each (row, &p->plan->layout.mounts)
            if (!below && path_below(row->path, entry))
                below = row;
        if (below && !same(below->path, entry))
            lead_into_cache(p, entry, end, origin);
        if (below || lstat(entry, &st) < 0)
            continue;
        if (S_ISDIR(st.st_mode))
            rule_add(p, MOUNT_FOLDER, RULE_PLUMBING, &(struct resolved){end, .mode = S_IFDIR},
                     origin);
        add_link(p, entry, end, origin);
    }
}

static bool add_alias(struct exposure *e, const char *path, const char *own, struct origin origin)
{
    struct planner *p = e->p;
    const char *place = inside_path(p, path);
    const struct mount *in = layout_mount_at(&p->plan->layout, place);
    struct resolved at;
    if (path_below(place, p->plan->cache))
        return false;
    bool is_hosts = in->kind == MOUNT_READ || (in->rule->flags & RULE_HOST_CACHE);
    if (takes_links(in) && !same(in->path, place)) {
        add_link(p, place, own, origin);
        return true;
    }
    if (!is_hosts || !follow_trusted(e, path, &at) || !S_ISDIR(at.mode))
        return false;
    rule_add(p, MOUNT_TEMP, RULE_YIELDS, &at, origin);
    lead_into_cache(p, at.path, own, origin);
    return true;
}

/* The last line for the variable of a cache.env, or NULL. */
static const struct setting *alias_of(const struct planner *p, const struct setting *env)
{
    const struct setting *last = NULL;
    setting_each (alias, p->policy, KEY_CACHE_ALIAS)
        if (strncmp(alias->text, env->text, strcspn(env->text, "=") + 1) == 0)
            last = alias;
    return last;
}

int plan_aliases(struct planner *p)
{
    struct exposure e = exposure_begin(p);
    strings *aliases = plan_part(p->plan, &cache_feature);
    setting_each (env, p->policy, KEY_CACHE_ENV) {
        const struct setting *alias = alias_of(p, env);
        const char *own = path_join(p->pool, p->plan->cache, strchr(env->text, '=') + 1);
        if (alias && add_alias(&e, strchr(alias->text, '=') + 1, own, alias->origin))
            vec_push(p->pool, aliases, alias->text);
    }
    return 0;
}
