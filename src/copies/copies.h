/* Makes the private copies that a plan asks for, and keeps what the command changed in them. */
#pragma once

#include "copies/layers.h"
#include "plan/plan.h"

struct copies {
    const char *bases;
    VEC(struct run_layer) layers;
};

/* Fills in the sources of their rows. The home must have been made. */
int copies_prepare(struct pool *pool, const struct plan *plan, struct mount_source *sources,
                   struct copies *copies, struct error *err);
/* Clears away what earlier runs left. It can run beside the mounting. */
void copies_tidy(const struct copies *copies);
/* For when the sandbox is gone. */
void copies_close(struct copies *copies);
