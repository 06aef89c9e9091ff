/* With `nesting = yes` a command can rename what a deny covers, from a mount namespace of its own.
 * So such a run records which file each deny meant, and later runs hide that file wherever it lies:
 *
 *   denied/HASH/IDENTITY   a link to the denied path, for the write path with that hash */
#pragma once

#include "plan/planner.h"
#include "run/launch.h"

/* The record of a denied file that was not found in its write path. */
struct lost_denial {
    const char *top, *record;
};

/* Adds a deny for each recorded file that has another name now. */
int plan_renamed(struct planner *p);

/* Records the plan's denies if its command could rename them, and forgets the files that are gone.
 * The feature's part of the run gets a lock or -1, which stays open while the command runs. */
int renamed_prepare(struct launch *l);
/* Records the file that a deny covers now, as it may differ from the one at the start. */
int renamed_record(struct pool *pool, const struct plan *plan, const char *path);
