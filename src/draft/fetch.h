/* What the commits that git has just fetched from a draft need beside their own objects. */
#pragma once

#include "draft/store.h"
#include "plan/host_facts.h"

/* Names the submodule, by its path in the workspace, that git-remote-crewrt is to serve. */
#define SUBMODULE_VARIABLE "CREWRT_DRAFT_SUBMODULE"

/* Brings the LFS objects of the draft's repository at `top` into the fetching one, and for the top
 * one has each submodule fetch too. It runs in git's environment and folder, and only warns. */
void fetch_complete(struct pool *pool, const struct host_facts *facts, const struct draft *draft,
                    const char *top);
