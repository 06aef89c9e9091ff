/* Where what is taken out of a workspace is kept: quarantine/RUN-WORD/NAME in the state folder. */
#pragma once

#include "git/audit.h"

/* Both return the new path, or NULL with errno set. */
const char *quarantine_take(struct pool *pool, const struct git_audit *a, const char *path);
const char *quarantine_save(struct pool *pool, const struct git_audit *a, const char *name,
                            const char *text);
/* Removes a copy that turned out not to be needed. `saved` may be NULL. */
void quarantine_discard(struct pool *pool, const char *saved);

/* Gives the caller's own folders above a path their r and x back, which the command may have taken.
 * Returns whether the last of them could be reached. */
bool quarantine_open_way(struct pool *pool, const char *path);
