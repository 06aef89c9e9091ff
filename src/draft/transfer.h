/* Making one side's changes in the other: the part that apply and update share. */
#pragma once

#include "draft/conflicts.h"

#define DRAFT_REPLACED "replaced"

struct transfer {
    struct changes *changes;
    int staging, saved;
    struct pack pack;
    int64_t started;  /* before the changes were found, in nanoseconds */
    const char *kept; /* the folder that holds what was replaced, or NULL */
};

/* Lays out the new files and saves the old ones. The target stays as it is. */
int transfer_prepare(struct transfer *t, struct error *err);
int transfer_commit(struct transfer *t, struct error *err);
/* Writes the base as it is after the changes; or with `pending`, as it is during them. */
int transfer_record(struct transfer *t, bool pending, struct error *err);

/* Removes what an apply that was cut short left in the checkout. */
void staging_remove(const struct draft *draft);
