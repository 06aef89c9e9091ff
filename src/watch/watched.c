/* The paths whose changes are listed at the end of a run: filesystem.watch, and each protect or
 * deny that names something missing. */
#include "plan/planner.h"

#include "base/path.h"
#include "base/text.h"

static bool is_writable(const struct plan *plan, const char *path)
{
    return layout_mount_at(&plan->layout, path)->kind == MOUNT_WRITE;
}

bool plan_is_drafted(const struct plan *plan, const char *path)
{
    if (plan->draft)
        vec_each (rule, &plan->layout.rules)
            if ((rule->flags & RULE_DRAFT) && path_below(path, rule->at.path))
                return true;
    return false;
}

bool rule_awaits_cover(const struct plan *plan, const struct rule *rule)
{
    return (rule->kind == MOUNT_HIDE || rule->kind == MOUNT_PROTECT) &&
           rule->origin.layer != LAYER_BUILT_IN && !(rule->flags & RULE_ROOT) &&
           rule->at.presence == PATH_MISSING && is_writable(plan, rule->at.path);
}

int plan_watched(struct planner *p)
{
    struct plan *plan = p->plan;
    setting_each (setting, p->policy, KEY_WATCH) {
        /* The built-in ones start with the workspace's real path, and are many. */
        bool is_real = setting->origin.layer == LAYER_BUILT_IN;
        vec_push(p->pool, &plan->watched,
                 is_real ? setting->text : path_real(p->pool, setting->text));
    }
    vec_each (rule, &plan->layout.rules)
        if (rule_awaits_cover(plan, rule))
            vec_push(p->pool, &plan->watched, rule->at.path);
    return 0;
}
