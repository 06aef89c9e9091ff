/* The first half of apply: what each change would do to the checkout as it is now. Nothing here
 * writes. */
#pragma once

#include "draft/changes.h"

struct step {
    struct change *change;
    struct stat here; /* in the checkout; its mode is 0 if there is nothing */
    bool is_done;     /* the checkout is as the draft is, as after an apply that was cut short */
};

typedef VEC(struct step) steps;

/* Gives a step for each change that is not barred, or fails and names the paths in the way. */
int steps_plan(struct changes *changes, int checkout, steps *out, struct error *err);
/* Looks at a path of the checkout, through no link. Returns -1 with errno set. */
int checkout_look(int checkout, const char *path, struct stat *out);
/* The first few of a list, and a count of the rest. */
const char *first_few(struct pool *pool, strings list);
