/* A draft's part in a plan. The rules are decided from the checkout as in any run, so that nothing
 * in a draft can widen them, and the rows then take their files from the draft. */
#pragma once

#include "draft/store.h"
#include "plan/planner.h"

/* Before plan_git: sets plan->draft, and adds the rules for its git folder and its objects. */
int plan_draft(struct planner *p);
/* After the last step that lays the rules out. */
int plan_draft_mounts(struct planner *p);

/* Where the draft keeps what the command sees at `path`. NULL if the draft, which may itself be
 * NULL, does not stand in for that path. */
const char *draft_source(struct pool *pool, const struct draft *draft, const char *path);
/* Where the command sees the draft's objects/. The data root is hidden in every run, so there is
 * always room for it. */
const char *draft_objects_inside(struct pool *pool, const struct host_facts *facts);
/* A draft that has been made can be shown only at the workspace that it was made from. */
int draft_check_workspace(const struct draft *draft, const char *workspace, struct error *err);
