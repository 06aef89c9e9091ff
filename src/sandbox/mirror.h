/* A mirror shows a folder of the host read-only, with room for entries that the host lacks. */
#pragma once

#include "plan/plan.h"

/* Whether a mirror above this path shows something there, so that nothing need be made. */
bool mirror_shows(const char *path);
/* Attaches the mirror at `target`, and returns it. The new entries are those in the folder `name`
 * of `scratch`, which is made if it is missing. */
int mirror_mount(const struct mount *mirror, int scratch, const char *name, int target);
