/* Whatever stands in the way of an apply or an update. Nothing here writes. */
#pragma once

#include "draft/changes.h"

/* Where update puts the checkout's version of what can hold no conflict markers. */
#define BESIDE "~checkout"

/* Finds the clashes that the merge of one path cannot see, and gives each change its place. */
int conflicts_find(struct changes *changes, struct error *err);
/* Fails if a change cannot be made, and names the paths. */
int conflicts_refuse(const struct changes *changes, struct error *err);
/* The first few of a list, and a count of the rest. */
const char *first_few(struct pool *pool, strings list);
