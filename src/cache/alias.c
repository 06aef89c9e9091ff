/* cache.alias: a tool that records its cache's path finds its folder of the private cache at the
 * path that it has outside. That is a mount, since tools such as Yarn see through a link. */
#include "cache/cache.h"

#include <sys/stat.h>

#include "base/path.h"
#include "base/text.h"
#include "plan/layout.h"
#include "tools/tools.h"

/* The copies of settings that an alias would cover move to this folder of the private home. */
#define ASIDE ".crewrt"

/* A tool's settings reach its folder by a link, which would now lead to itself. */
static void move_settings_aside(struct planner *p, const char *place, const char *own)
{
    vec_each (link, &p->plan->layout.rules) {
        if (link->kind != MOUNT_LINK || !path_below(link->at.path, own))
            continue;
        const char *end = link->text = inside_path(p, link->text);
        vec_each (copy, &p->plan->layout.rules) {
            if (copy->kind != MOUNT_PRIVATE || !same(copy->at.path, end) || !path_below(end, place))
                continue;
            link->text = copy->at.path =
                pool_printf(p->pool, "%s/" ASIDE "%s", p->facts->home.path, end);
            if (path_below(end, "/usr")) /* The alias would cover the original. */
                copy->flags &= ~(unsigned)RULE_WITHHELD;
        }
    }
}

bool follow_unplanted(const struct planner *p, const char *path, struct resolved *at)
{
    if (path_resolve(p->pool, path, at, p->err) < 0)
        return false;
    if (!at->links.count)
        return true;
    struct writable writable = writable_begin(p->pool, p->facts, &p->plan->layout);
    return !writable_link(&writable, at);
}

/* An alias never takes the place of what a rule shows, hides or makes writable. */
static bool may_place_alias(struct exposure *e, const char *place)
{
    const struct mount *in = layout_mount_at(&e->p->plan->layout, place);
    struct resolved at;
    vec_each (guarded, &e->guarded)
        if (path_below(*guarded, place))
            return false;
    if (in->rule->flags & RULE_HOST_CACHE)
        return true;
    if (same(in->path, place) || in->kind == MOUNT_CACHE)
        return false;
    return takes_links(in) ||
           (in->kind == MOUNT_READ && follow_trusted(e, place, &at) && S_ISDIR(at.mode));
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

void want_aliases(struct exposure *e)
{
    struct planner *p = e->p;
    const struct layout *layout = &p->plan->layout;
    strings *aliases = plan_part(p->plan, &cache_feature);
    if (layout_mount_at(layout, p->facts->home.path)->kind != MOUNT_HOME)
        return;
    setting_each (env, p->policy, KEY_CACHE_ENV) {
        const struct setting *alias = alias_of(p, env);
        struct resolved at;
        if (!alias || !follow_unplanted(p, strchr(alias->text, '=') + 1, &at))
            continue;
        const char *own = path_join(p->pool, p->plan->cache, strchr(env->text, '=') + 1);
        const char *place = inside_path(p, strchr(alias->text, '=') + 1);
        if (strstr(place, "/..") || path_below(place, p->plan->cache) ||
            !may_place_alias(e, place) ||
            mount_access(layout_mount_at(layout, own)) < ACCESS_PRIVATE)
            continue;
        move_settings_aside(p, place, own);
        at = (struct resolved){place, .mode = S_IFDIR};
        rule_add(p, MOUNT_TEMP, RULE_BUILT_IN, &at, alias->origin)->text = own;
        vec_push(p->pool, aliases, alias->text);
    }
}

/* cache.settings: a tool that reads no variable is told in a file, which must then exist. */
void want_settings_files(struct planner *p)
{
    setting_each (file, p->policy, KEY_CACHE_SETTINGS) {
        const char *place = inside_path(p, file->text);
        bool is_free = layout_mount_at(&p->plan->layout, place)->kind == MOUNT_HOME;
        vec_each (rule, &p->plan->layout.rules)
            is_free &= rule->at.presence != PATH_FOUND || !same(rule->at.path, place);
        if (!is_free)
            continue;
        struct resolved at = {place, .mode = S_IFREG};
        struct rule *empty = rule_add(p, MOUNT_PRIVATE, RULE_PLUMBING, &at, file->origin);
        empty->text = path_real(p->pool, file->text);
        empty->contents = "";
    }
}
