/* Shows more of the host's tree in a sandbox that is running already. */
#pragma once

#include "sandbox/mounts.h"

/* Applies the plan's rows from `first` on: links, and reads, each followed by the rows that hide
 * parts of it. Returns 0 or an errno. It changes the caller's namespaces for good, so it is for a
 * child process. */
int show_rows(const struct plan *plan, size_t first, const int parts[VIEW_PARTS]);
