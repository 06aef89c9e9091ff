/* Making one side's changes in the other: the draft's by apply, and the checkout's by update. */
#pragma once

#include "draft/conflicts.h"

#define DRAFT_REPLACED "replaced"

struct transfer {
    struct changes *changes; /* its source says which way they go */
    bool reviewed;
    /* The worker calls this at the end, to print the result. Barred changes were left out. */
    int (*tell)(const struct transfer *t, struct error *err);
    const void *context;

    const char *kept; /* the folder that holds what was replaced, or NULL */
    strings moved;    /* the branches that an update moved up */
    int staging, saved;
    struct pack pack;
    int64_t started; /* before the changes were found, in nanoseconds */
};

/* Takes all the steps below. It needs LOCK_TO_CHANGE, and waits its turn at the checkout. */
int draft_transfer(struct transfer *t, struct error *err);

/* Lays out the new files and saves the old ones. The target stays as it is. */
int transfer_prepare(struct transfer *t, struct error *err);
int transfer_commit(struct transfer *t, struct error *err);
/* Writes the base as it is after the changes; or with `pending`, as it is during them. */
int transfer_record(struct transfer *t, bool pending, struct error *err);

/* Removes what an apply that was cut short left in the checkout. */
void staging_remove(const struct draft *draft);
