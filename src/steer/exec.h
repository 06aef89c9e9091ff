/* The caller's side of `crewrt exec`. The launcher passes the connection on to init (see
 * steer/guests.h), and this process then relays signals and the terminal, as a launcher does. */
#pragma once

#include "records/runs.h"

/* Returns the exit status, or -1. `cwd` is "" for the run's own. Signals stay blocked. */
int exec_in_run(const struct run *run, const char *cwd, const strings *command, struct error *err);
