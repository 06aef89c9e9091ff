/* Makes the private copies that a plan asks for, and keeps what the command changed in them. */
#pragma once

#include "plan/planner.h"

extern const struct feature copies_feature;

/* rules.c. Asks for a private copy of a path, with RULE_SCRUBBED, RULE_FOR_RUN or neither. */
int rule_add_private(struct planner *p, const char *path, unsigned flags, struct origin origin);
/* The feature's steps of planning. The second scrubs the files that the layout shows. */
int plan_private(struct planner *p);
int plan_copies(struct planner *p);
