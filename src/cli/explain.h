/* explain first describes the plan as JSON; the text form is printed from that, so they agree. */
#pragma once

#include "cli/verbs.h"
#include "plan/plan.h"

/* `everything` adds the built-in rules that name nothing, the plumbing, and the policies that do
 * not apply. */
json_t *describe_plan(struct pool *pool, const struct plan *plan, bool everything);
int describe_path(struct pool *pool, const struct plan *plan, const char *path, json_t *answers,
                  struct error *err);
int describe_host(struct pool *pool, const struct plan *plan, const char *text, json_t *answers,
                  struct error *err);

const char *access_name(enum access access);
json_t *origin_json(struct pool *pool, const struct origin *origin);
