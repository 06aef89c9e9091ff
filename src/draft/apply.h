/* Making a draft's changes in the checkout. */
#pragma once

#include "draft/changes.h"

struct apply {
    struct changes changes;
    bool reviewed;
    /* The worker calls it at the end. The changes that are barred were left out. `kept` is the
     * folder that holds what was replaced, or NULL. */
    int (*tell)(const struct apply *apply, const char *kept, struct error *err);
    const void *context;
};

/* It needs the lock of draft_lock_to_change. */
int draft_apply(struct apply *apply, struct error *err);
/* Removes what an apply that was cut short left in the checkout. */
void staging_remove(const struct draft *draft);
