/* The folders that any run has been able to write. A link in one of them may have been planted,
 * even if this run cannot write there. Each is a link in writable/, named by a hash of its path. */
#pragma once

#include "base/folders.h"

int writable_record(struct pool *pool, const struct folder *state, const char *folder,
                    struct error *err);
/* The record's path if there is one, or if that cannot be told; else NULL. */
const char *writable_find(struct pool *pool, const char *state, const char *folder);
/* Forgets the folders that are gone. */
void writable_tidy(struct pool *pool, const struct folder *state);
