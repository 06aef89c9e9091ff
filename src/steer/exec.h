/* The caller's side of exec. The launcher passes the connection on to init (steer/guests.h), and
 * this process then does for its command what the launcher does for the first. */
#pragma once

#include "records/runs.h"

/* Returns the exit status, or -1. `cwd` is "" for the run's own. Signals stay blocked. */
int exec_in_run(const struct run *run, const char *cwd, const strings *command, struct error *err);
