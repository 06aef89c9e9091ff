/* The steps of an apply or an update, and whatever stands in their way. Nothing here writes. */
#pragma once

#include "draft/changes.h"

/* Where update puts the checkout's version of a file that can hold no conflict markers. */
#define BESIDE "~checkout"

struct step {
    struct change *change;
    struct entry put; /* its path is the change's, or the one beside it */
    struct stat here; /* in the target; its mode is 0 if there is nothing */
    bool is_done;
};

typedef VEC(struct step) steps;

/* Gives a step for each change that is not barred, or fails and names the paths in the way. */
int steps_plan(struct changes *changes, steps *out, struct error *err);
/* The first few of a list, and a count of the rest. */
const char *first_few(struct pool *pool, strings list);
