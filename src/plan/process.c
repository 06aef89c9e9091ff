/* What the plan says of the command as a process: its folder, its sockets and its limits. */
#include "plan/planner.h"

#include "base/path.h"
#include "base/text.h"

enum {
    PROBE_SECONDS = 10
};

const char *planned_cwd(const struct planner *p)
{
    const char *cwd = p->facts->caller->cwd, *workspace = p->facts->workspace.path;
    if (p->plan->cwd)
        return p->plan->cwd;
    return cwd && path_below(cwd, workspace) &&
                   mount_access(layout_mount_at(&p->plan->layout, cwd)) != ACCESS_NONE
               ? cwd
               : workspace;
}

/* Whether a Unix socket of the host can be reached there. A rule that the layout dropped, because
 * its path is visible anyway, still counts. The private temporary folders count too, for the sake
 * of a second command in the same sandbox. */
static bool admits_sockets(const struct planner *p, const struct rule *rule)
{
    if (rule->kind == MOUNT_TEMP)
        return true;
    if ((rule->kind != MOUNT_READ && rule->kind != MOUNT_WRITE) || (rule->flags & RULE_WITHHELD) ||
        (rule->at.presence != PATH_FOUND && !(rule->flags & RULE_MADE)))
        return false;
    return rule->origin.layer != LAYER_BUILT_IN || same(rule->at.path, p->facts->workspace.path);
}

int decide_process(struct planner *p)
{
    struct plan *plan = p->plan;
    plan->cwd = planned_cwd(p);
    plan->own_network = policy_network_mode(p->policy, LAYER_FLAG, NULL) != NETWORK_HOST;
    vec_each (rule, &plan->layout.rules)
        if (admits_sockets(p, rule))
            vec_push(p->pool, &plan->socket_paths, rule->at.path);
    plan->timeout =
        p->facts->purpose == PURPOSE_PROBE ? PROBE_SECONDS : policy_number(p->policy, KEY_TIMEOUT);
    plan->host_proc = policy_number(p->policy, KEY_PROC) == PROC_HOST;
    plan->kill_after = policy_number(p->policy, KEY_KILL_AFTER);
    plan->max_processes = policy_number(p->policy, KEY_MAX_PROCESSES);
    plan->max_open_files = policy_number(p->policy, KEY_MAX_OPEN_FILES);
    setting_each (setting, p->policy, KEY_ALLOW_SYSCALL)
        vec_push(p->pool, &plan->allowed_syscalls, setting->text);
    setting_each (setting, p->policy, KEY_DENY_SYSCALL)
        vec_push(p->pool, &plan->denied_syscalls, setting->text);
    if (plan->max_processes != NO_LIMIT && p->facts->caller->uid == 0)
        return fail(p->err,
                    "%s: the kernel does not hold root to max-processes; run as a plain "
                    "user, or use systemd's TasksMax instead",
                    origin_text(p->pool, &policy_get(p->policy, KEY_MAX_PROCESSES)->origin));
    return 0;
}
