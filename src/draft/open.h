/* Finding a draft that has been made, for a verb or for git. */
#pragma once

#include "draft/changes.h"

int draft_in_repo(struct pool *pool, const struct host_facts *facts, const char *name,
                  struct draft *out, struct error *err);
/* The same, and the facts of a run in its workspace, wherever the caller stands. */
int draft_open(struct pool *pool, const struct caller *caller, struct request request,
               const char *name, struct host_facts *facts, struct draft *out, struct error *err);
/* Plans a run in the draft that has no network, and can write nothing that lasts. */
int draft_plan_serving(struct pool *pool, struct host_facts *facts, const struct draft *draft,
                       struct plan *out, struct error *err);
/* Readies changes that have a pool and a draft for changes_find. The paths are as typed. Without
 * `needs_checkout`, the workspace may be gone. */
int changes_prepare(struct changes *changes, struct host_facts *facts, const strings *paths,
                    bool needs_checkout, struct error *err);
