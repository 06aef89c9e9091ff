/* What the two passes of planning share with each other and with the features; see plan.c. */
#pragma once

#include "plan/matches.h"
#include "plan/plan.h"

struct planner {
    struct pool *pool;
    const struct host_facts *facts;
    const struct policy *policy;
    struct plan *plan;
    struct error *err;
    struct matches matches;
};

/* The planner of an empty plan. */
struct planner planner_begin(struct pool *pool, const struct host_facts *facts, struct plan *plan,
                             struct error *err);
/* The first pass, which asks the host. Its first half lays out the rules that need no feature. */
int plan_gather_core(struct planner *p);
int plan_gather_rest(struct planner *p);
/* The second pass, which is a pure function of the host's answers. */
int plan_decide(struct planner *p);
PRINTF(2, 3) void planner_warn(struct planner *p, const char *format, ...);

/* rules.c. Adds a rule for a resolved path, and the rules that keep its links in place. */
struct rule *rule_add(struct planner *p, enum mount_kind kind, unsigned flags,
                      const struct resolved *at, struct origin origin);
int rule_add_path(struct planner *p, enum mount_kind kind, unsigned flags, const char *path,
                  struct origin origin);
/* The literal path and the glob's matches. `covers`: also the folders that could hide a match. */
int setting_paths(struct planner *p, const struct setting *setting, bool covers, strings *out);

/* layout.c. Turns the rules into mounts, and needs nothing but the rules. It can be done again. */
void layout_decide(struct pool *pool, struct layout *layout);
/* The same, unless no rule has been added since. */
void layout_update(struct pool *pool, struct layout *layout);

/* environment.c. For a name the last entry wins, and a NULL value leaves the variable out. */
struct variable *variable_put(struct planner *p, const char *name, const char *value,
                              struct origin origin);
const struct variable *variable_last(const struct planner *p, const char *name);
/* The value of the last entry for the name, or NULL. */
const char *variable_value(const struct planner *p, const char *name);
/* The same, but NULL too if an `unset` is going to remove it. */
const char *variable_inside(const struct planner *p, const char *name);
const char *assignment_name(struct pool *pool, const char *assignment);

/* The core's own steps of the first pass. */
int gather_home(struct planner *p);
int gather_defaults(struct planner *p);
int gather_system(struct planner *p);
int gather_rules(struct planner *p);
int check_grants(struct planner *p);
int gather_variables(struct planner *p);
/* The core's own steps of the second pass. */
int decide_environment(struct planner *p);
int decide_leading_folders(struct planner *p);
int decide_process(struct planner *p);

/* The command's working folder: plan->cwd if a feature has set that, else the caller's if that is
 * visible in the workspace, else the workspace. */
const char *planned_cwd(const struct planner *p);
