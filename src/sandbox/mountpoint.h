/* Mount points, links and tool folders, made in a folder that a command may have filled. */
#pragma once

#include <sys/types.h>

#include "base/pool.h"

struct mountpoint {
    mode_t type;        /* S_IFDIR, S_IFLNK, or S_IFREG for anything else */
    const char *target; /* of a link */
    mode_t folder_mode;
    const char *displaced; /* a result: the new name of something that was in the way */
};

/* Makes `path` under `dir`, and the folders above it. It never follows a link: whatever is in
 * the way is renamed. Returns -1 with errno set. */
int mountpoint_make(struct pool *pool, int dir, const char *path, struct mountpoint *point);
