/* Making a new generation of the shared base. */
#pragma once

#include "cache/store.h"

/* Waits for any other warm, then leases a copy of the current base that no run can see. */
int base_begin(struct pool *pool, const char *store, struct cache_lease *lease, struct error *err);
/* Makes the leased generation the base. `seen_at` is its path inside; `temp` is cache.temp. */
int base_publish(struct pool *pool, const struct cache_lease *lease, const char *seen_at,
                 const strings *temp, struct error *err);
/* Removes a generation that was not published. If that fails or is never reached, gc does it. */
void base_discard(const struct cache_lease *lease);
