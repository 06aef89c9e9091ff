/* [import NAME]: what an agent keeps about this workspace comes in as private files. */
#pragma once

#include "plan/planner.h"

/* A path that is to get a private copy. */
struct wish {
    const char *path;
    unsigned flags;
    struct origin origin;
    const char *place; /* if it is not the path's own */
};

typedef VEC(struct wish) wish_list;

/* The feature's part of the plan gets the sorted real paths of the files that `by-member` chose. */
wish_list imports_find(struct planner *p);
int imports_set_variables(struct planner *p);
