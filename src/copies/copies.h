/* Makes the private copies that a plan asks for, and keeps what the command changed in them. */
#pragma once

#include "plan/planner.h"

extern const struct feature copies_feature;

/* A path that is to get a private copy. */
struct copy_request {
    const char *path;
    unsigned flags;
    struct origin origin;
    const char *place; /* where it goes inside, if not at `path` */
};

typedef VEC(struct copy_request) copy_requests;

/* imports.c. The plan's part gets the sorted real paths of the files that `by-member` chose. */
copy_requests imports_find(struct planner *p);
int imports_set_variables(struct planner *p);

/* rules.c. Asks for a private copy of a path, with RULE_SCRUBBED, RULE_FOR_RUN or neither. */
int rule_add_private(struct planner *p, const char *path, unsigned flags, struct origin origin);
/* The feature's steps of planning. plan_copies() scrubs the files that the layout shows. */
int plan_private(struct planner *p);
int plan_copies(struct planner *p);
