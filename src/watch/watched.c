/* Finds the paths that a plan watches, and joins the feature to a run. */
#include "watch/watched.h"

#include <string.h>

#include "base/fd.h"

bool rule_awaits_cover(const struct plan *plan, const struct rule *rule)
{
    return (rule->kind == MOUNT_HIDE || rule->kind == MOUNT_PROTECT) &&
           rule->origin.layer != LAYER_BUILT_IN && !(rule->flags & RULE_ROOT) &&
           rule->at.presence == PATH_MISSING &&
           layout_mount_at(&plan->layout, rule->at.path)->kind == MOUNT_WRITE;
}

const char *watch_searched_name(const struct setting *setting)
{
    const char *slash = setting->pattern ? strrchr(setting->pattern, '/') : NULL;
    return slash && setting->origin.layer == LAYER_BUILT_IN && slash[-1] == '*' ? slash + 1 : NULL;
}

static int plan_watched(struct planner *p)
{
    struct plan *plan = p->plan;
    setting_each (setting, p->policy, KEY_WATCH) {
        /* The many built-in lines start with the workspace's real path, so are not resolved. */
        bool is_real = setting->origin.layer == LAYER_BUILT_IN;
        if (!watch_searched_name(setting))
            vec_push(p->pool, &watching_of(plan)->paths,
                     is_real ? setting->text : path_real(p->pool, setting->text));
    }
    vec_each (rule, &plan->layout.rules)
        if (rule_awaits_cover(plan, rule))
            vec_push(p->pool, &watching_of(plan)->paths, rule->at.path);
    return 0;
}

static int unlock_denials(struct launch *l)
{
    fd_close(launch_part(l, &watch_feature));
    return 0;
}

const struct feature watch_feature = {
    .plan_part = PART(struct watching, .paths = {0}),
    .plan = {[PLAN_WANT] = plan_renamed, [PLAN_REVIEW] = plan_watched},
    .run_part = PART(int, -1),
    .run = {[RUN_CLAIM] = renamed_prepare, [RUN_CLOSE] = unlock_denials},
};
