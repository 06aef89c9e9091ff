/* Making a draft's changes in the checkout, and the checkout's in a draft. */
#pragma once

#include "draft/changes.h"

struct apply {
    struct changes changes; /* its source says which way they go */
    bool reviewed;
    /* The worker calls it at the end. The changes that are barred were left out. */
    int (*tell)(const struct apply *apply, struct error *err);
    const void *context;

    /* These are for `tell`. */
    const char *kept; /* the folder that holds what was replaced, or NULL */
    strings moved;    /* the branches that an update moved up */
};

/* It needs the lock of draft_lock_to_change, and waits its turn at the checkout. */
int draft_apply(struct apply *apply, struct error *err);
