/* Makes a plan, step by step. */
#include "plan/planner.h"

#include <sys/stat.h>

#include "base/path.h"
#include "base/text.h"
#include "draft/mounts.h"
#include "plan/homes.h"
#include "plan/renamed.h"

enum {
    PROBE_SECONDS = 10
};

void planner_warn(struct planner *p, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    vec_push(p->pool, &p->plan->warnings, pool_vprintf(p->pool, format, args));
    va_end(args);
}

/* A repo's home is hostile, and what a warm installs reaches every repo. */
static int choose_home(struct planner *p)
{
    const struct host_facts *facts = p->facts;
    const struct setting *skeleton = policy_get(p->policy, KEY_HOME_SKELETON);
    uint64_t scope =
        facts->purpose == PURPOSE_RUN ? policy_number(p->policy, KEY_HOME_SCOPE) : SCOPE_RUN;
    struct resolved at;
    p->plan->home = facts->caller->home;
    if (scope != SCOPE_RUN)
        p->plan->home_source = home_path(p->pool, facts->state,
                                         scope == SCOPE_REPO ? facts->repo : NULL, facts->agent);
    p->plan->private_for_run = private_path_for_run(p->pool, facts->state, facts->run);
    p->plan->private = scope == SCOPE_RUN
                           ? p->plan->private_for_run
                           : private_path(p->pool, facts->state,
                                          scope == SCOPE_REPO ? facts->repo : NULL, facts->agent);
    if (!skeleton)
        return 0;
    if (path_resolve(p->pool, skeleton->text, &at, p->err) < 0)
        return -1;
    if (!S_ISDIR(at.mode))
        return fail(p->err, "%s: the skeleton %s is not a folder; make it, or remove this line",
                    origin_text(p->pool, &skeleton->origin), skeleton->text);
    p->plan->skeleton = at.path;
    return 0;
}

static int plan_process(struct planner *p)
{
    struct plan *plan = p->plan;
    const char *cwd = p->facts->caller->cwd, *workspace = p->facts->workspace.path;
    plan->cwd = cwd && path_below(cwd, workspace) &&
                        mount_access(layout_mount_at(&plan->layout, cwd)) != ACCESS_NONE
                    ? cwd
                    : workspace;
    plan->timeout =
        p->facts->purpose == PURPOSE_PROBE ? PROBE_SECONDS : policy_number(p->policy, KEY_TIMEOUT);
    plan->kill_after = policy_number(p->policy, KEY_KILL_AFTER);
    plan->learn = p->facts->learn;
    plan->max_processes = policy_number(p->policy, KEY_MAX_PROCESSES);
    plan->max_open_files = policy_number(p->policy, KEY_MAX_OPEN_FILES);
    plan->max_memory = policy_number(p->policy, KEY_MAX_MEMORY);
    plan->max_cpu = policy_number(p->policy, KEY_MAX_CPU);
    plan->tmp_size = policy_number(p->policy, KEY_TMP_SIZE);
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

/* It must not land in the host's /tmp. */
static int check_throwaway(struct planner *p)
{
    const struct mount *tmp =
        layout_mount_at(&p->plan->layout, path_parent(p->pool, p->plan->cache));
    if (p->plan->cache_is_kept || tmp->kind == MOUNT_TEMP)
        return 0;
    return fail(p->err,
                "a throwaway cache needs the private /tmp, which %s replaces; remove that "
                "rule, or use a lasting cache",
                origin_text(p->pool, &tmp->rule->origin));
}

int plan_make(struct pool *pool, const struct host_facts *facts, struct plan *out,
              struct error *err)
{
    static int (*const steps[])(struct planner *) = {

        choose_home,       plan_network,      plan_helper,      plan_resolver,
        plan_defaults,     plan_system,       plan_host_caches, plan_rules,
        plan_credentials,  plan_renamed,      plan_draft,       plan_git,
        plan_private,      plan_lock,         plan_layout,      plan_tools,
        check_throwaway,   plan_process,      plan_environment, plan_nesting,
        plan_copies,       plan_mentions,     plan_files,       plan_leading_folders,
        plan_git_copies,   plan_draft_mounts, plan_watched,     plan_sockets,
        plan_git_warnings,

    };
    const struct cache_choice *cache = &facts->cache_choice;
    struct plan plan = {facts, facts->run, facts->command, .cache = cache->path,
                        .cache_is_kept = cache->is_kept};
    struct planner p = {pool, facts, &facts->policy, &plan, err};

    vec_each (warning, &facts->policy.warnings)
        vec_push(pool, &plan.warnings, *warning);
    if (cache->warning)
        vec_push(pool, &plan.warnings, cache->warning);
    if (facts->purpose == PURPOSE_PROBE &&
        rule_add_path(&p, MOUNT_READ, 0, plan.command.items[0], BY_DEFAULT) < 0)
        return -1;
    array_each (step, steps)
        if ((*step)(&p) < 0)
            return -1;
    *out = plan;
    return 0;
}
