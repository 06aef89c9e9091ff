/* Where the command may reach a Unix socket that was made outside it. */
#include "plan/planner.h"

#include "base/text.h"

/* A rule that the layout dropped, because its path is visible anyway, still counts. The private
 * temporary folders count too, for the sake of a second command in the same sandbox. */
static bool admits_sockets(const struct planner *p, const struct rule *rule)
{
    if (rule->kind == MOUNT_TEMP)
        return true;
    if ((rule->kind != MOUNT_READ && rule->kind != MOUNT_WRITE) || (rule->flags & RULE_WITHHELD) ||
        (rule->at.presence != PATH_FOUND && !(rule->flags & RULE_MADE)))
        return false;
    return rule->origin.layer != LAYER_BUILT_IN || same(rule->at.path, p->facts->workspace.path);
}

int plan_sockets(struct planner *p)
{
    vec_each (rule, &p->plan->layout.rules)
        if (admits_sockets(p, rule))
            vec_push(p->pool, &p->plan->socket_paths, rule->at.path);
    return 0;
}
