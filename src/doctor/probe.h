/* What doctor runs inside its sandbox: crewrt itself, so that it needs no other program. */
#pragma once

#include "base/caller.h"

/* The exit status has a bit for each thing that works. All stay below crewrt's own statuses. */
enum {
    PROBE_CACHE = 1 << 0,
    PROBE_OVERLAY = 1 << 1,
    PROBE_UNPRIVILEGED = 1 << 2,
    PROBE_SECCOMP = 1 << 3,
    PROBE_NETWORK = 1 << 4,
    PROBE_RAN = 1 << 5,
    PROBE_LIMIT = 1 << 6,
};

#define PROBE_MARK "from-the-base"

int probe_sandbox(struct pool *pool, const struct caller *caller);
