/* Builds the plan's mounts, in a new mount namespace. */
#pragma once

#include "sandbox/trees.h"

/* Builds the rows that an earlier call has not. */
int mounts_add(struct view *view, struct error *err);
/* On success the new tree is the root, and the host's is gone. */
int mounts_enter(const struct view *view, struct error *err);

/* Two steps of building, for a row that is added later. They return -1 with errno set. */
int mounts_make_point(struct view *view, const struct mount *mount);
/* Mounts the row's pins. `tree` must already be attached somewhere. */
int mounts_add_pins(struct view *view, const struct mount *mount, int tree);
