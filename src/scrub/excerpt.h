/* [excerpt PATH]: only some members of a JSON file come in. */
#pragma once

#include "plan/planner.h"

/* Cuts down the contents of the file at a real path, if an [excerpt] names it. Returns NULL, or why
 * the file must stay hidden. */
const char *excerpt_apply(struct planner *p, const char *path, buffer *file);
