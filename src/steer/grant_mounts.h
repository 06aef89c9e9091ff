/* Shows more of the host's tree in a sandbox that is running already. */
#pragma once

#include "sandbox/mounts.h"

/* Links, reads and writes, each followed by the rows that cover parts of it. */
struct new_rows {
    const struct plan *plan;
    size_t first;
    const int *view; /* see struct launch */
};

/* For child_call, since it changes the caller's namespaces for good. */
int show_rows(const void *new_rows);
