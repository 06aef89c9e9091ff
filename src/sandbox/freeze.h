/* Nothing inside runs while the launcher or its watcher is stopped by a signal. Neither could say
 * so itself, so init looks at their state: when the launcher's tripwire hangs up, when the launcher
 * tells of a child, and at intervals for as long as there is no tripwire or the sandbox is frozen.
 */
#pragma once

#include <sys/types.h>

#include "sandbox/channel.h"

enum {
    FREEZE_INTERVAL_MS = 100
};

struct freeze {
    int keepers[KEEPERS]; /* or -1 */
    bool is_frozen;
    VEC(pid_t) stopped_before; /* which the thaw leaves stopped */
    struct pool pool;
};

void freeze_check(struct freeze *freeze);
