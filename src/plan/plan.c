/* Makes a plan in two passes.
 *
 * The first asks the host. The core and the features say which paths and variables they want, and
 * each wish is kept with the host's answer: a rule with its resolved path, a file with its
 * contents. Some wishes depend on others, as a program's libraries do on the program, so the pass
 * has stages, and keeps a layout of the rules so far for them to look at.
 *
 * The second makes the mounts, the environment and the limits from those answers. It makes no
 * system call, so it can be given made-up ones. */
#include "plan/planner.h"

void planner_warn(struct planner *p, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    vec_push(p->pool, &p->plan->warnings, pool_vprintf(p->pool, format, args));
    va_end(args);
}

/* A step calls one function of the core, or if `core` is NULL, one stage of every feature. */
struct plan_step {
    int (*core)(struct planner *p);
    enum plan_stage stage;
};

static int ask_features(struct planner *p, enum plan_stage stage)
{
    feature_each (feature) {
        if (!(*feature)->plan[stage])
            continue;
        if (stage != PLAN_WANT)
            layout_update(p->pool, &p->plan->layout);
        if ((*feature)->plan[stage](p) < 0)
            return -1;
    }
    return 0;
}

static int take_steps(struct planner *p, const struct plan_step *steps, size_t count)
{
    for (const struct plan_step *step = steps; step < steps + count; step++)
        if ((step->core ? step->core(p) : ask_features(p, step->stage)) < 0)
            return -1;
    return 0;
}

static int update_layout(struct planner *p)
{
    layout_update(p->pool, &p->plan->layout);
    return 0;
}

int plan_gather_core(struct planner *p)
{
    static const struct plan_step steps[] = {
        {gather_home}, {gather_defaults}, {gather_system}, {gather_rules}, {update_layout}};
    return take_steps(p, steps, LENGTH(steps));
}

int plan_gather_rest(struct planner *p)
{
    static const struct plan_step steps[] = {
        {.stage = PLAN_WANT},     {check_grants},         {.stage = PLAN_FOLLOW},
        {update_layout},          {gather_variables},     {.stage = PLAN_VARIABLES},
        {.stage = PLAN_CONTENTS}, {.stage = PLAN_REVIEW},
    };
    return take_steps(p, steps, LENGTH(steps));
}

int plan_decide(struct planner *p)
{
    static const struct plan_step steps[] = {
        {update_layout}, {decide_environment}, {.stage = PLAN_GENERATE}, {decide_leading_folders},
        {update_layout}, {decide_process},     {.stage = PLAN_DECIDE},
    };
    return take_steps(p, steps, LENGTH(steps));
}

struct planner planner_begin(struct pool *pool, const struct host_facts *facts, struct plan *plan,
                             struct error *err)
{
    const struct setting *nesting = policy_get(&facts->policy, KEY_NESTING);
    *plan = (struct plan){facts,
                          facts->run,
                          facts->command,
                          .parts = parts_new(pool, plan_part),
                          .cache = facts->cache_choice.path,
                          .home = facts->caller->home,
                          .nesting = (enum nesting)nesting->number,
                          .nesting_from = nesting->origin,
                          .tmp_size = policy_number(&facts->policy, KEY_TMP_SIZE)};
    vec_each (warning, &facts->policy.warnings)
        vec_push(pool, &plan->warnings, *warning);
    return (struct planner){pool, facts, &facts->policy, plan, err};
}

int plan_make(struct pool *pool, const struct host_facts *facts, struct plan *out,
              struct error *err)
{
    struct planner p = planner_begin(pool, facts, out, err);
    return plan_gather_core(&p) < 0 || plan_gather_rest(&p) < 0 ? -1 : plan_decide(&p);
}
