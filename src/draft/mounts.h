/* A draft's part in a plan. The rules are decided from the checkout as in any run, so that nothing
 * in a draft can widen them, and the rows then take their files from the draft. */
#pragma once

#include "draft/store.h"
#include "plan/planner.h"

extern const struct feature draft_feature;

/* What stands in for the workspace, or NULL. */
static inline const struct draft *draft_of(const struct plan *plan)
{
    return *(const struct draft **)plan_part(plan, &draft_feature);
}

/* Where the draft keeps what the command sees at `path`. NULL if the draft, which may itself be
 * NULL, does not stand in for that path. */
const char *draft_source(struct pool *pool, const struct draft *draft, const char *path);
/* Where the command sees the draft's objects/. The data root is hidden in every run, so there is
 * always room for it. */
const char *draft_objects_inside(struct pool *pool, const struct host_facts *facts);
/* A draft that has been made can be shown only at the workspace that it was made from. */
int draft_check_workspace(const struct draft *draft, const char *workspace, struct error *err);
