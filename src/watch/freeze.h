/* Nothing inside runs while the launcher or its watcher is stopped by a signal, since nobody would
 * then keep denied paths covered. Neither could say so itself, so init looks at their state: when
 * the launcher's tripwire hangs up, when the launcher gets SIGCHLD, and at intervals for as long as
 * there is no tripwire or the sandbox is frozen. */
#pragma once

#include "run/launch.h"

extern const struct feature freeze_feature;

/* Has init freeze the sandbox for as long as this child of the launcher's is stopped. */
int freeze_with(const struct launch *launch, pid_t child);
