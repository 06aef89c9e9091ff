/* The caller chooses HOME, and the links in it. Under a lock neither may steer a rule such as the
 * built-in `read = ~/bin` into what the admin hid. */
#include "plan/planner.h"

#include "base/path.h"
#include "base/text.h"

static bool is_hidden_by_admin(const struct layout *layout, const char *path)
{
    vec_each (rule, &layout->rules)
        if (rule->kind == MOUNT_HIDE && rule->origin.layer == LAYER_ADMIN &&
            path_below(path, rule->at.path))
            return true;
    return false;
}

static bool has_link_in(const struct resolved *at, const char *folder)
{
    vec_each (link, &at->links)
        if (path_below(link->path, folder))
            return true;
    return false;
}

int plan_lock(struct planner *p)
{
    if (!p->policy->lock)
        return 0;
    struct layout *layout = &p->plan->layout;
    const char *home = p->facts->home.path, *account = p->facts->caller->passwd_home;
    bool home_is_steered =
        !(account && same(path_real(p->pool, account), home)) && is_hidden_by_admin(layout, home);
    vec_each (rule, &layout->rules) {
        if ((rule->kind != MOUNT_READ && rule->kind != MOUNT_WRITE) || !rule->origin.line ||
            (rule->at.presence != PATH_FOUND && !(rule->flags & RULE_MADE)))
            continue;
        if (has_link_in(&rule->at, home) ? !is_hidden_by_admin(layout, rule->at.path)
                                         : !(home_is_steered && path_below(rule->at.path, home)))
            continue;
        rule->flags |= RULE_WITHHELD;
        rule->skipped = "HOME or a link in it leads to what a locked policy hides";
        planner_warn(p, "%s: %s stays hidden: %s (%s); ask the admin for a rule that names it",
                     origin_text(p->pool, &rule->origin), rule->at.path, rule->skipped,
                     origin_text(p->pool, &p->policy->lock->origin));
    }
    return 0;
}
