/* The cgroup that holds a run to max-memory and max-cpu. In a cgroup that is crewrt's to manage:
 *
 *   crewrt-callers/          the launcher, and whatever else was in that cgroup. The kernel gives
 *                            controllers only to the children of a cgroup that has no processes.
 *   crewrt-PID-RUN/          the limits
 *   crewrt-PID-RUN/inside/   the sandbox. Its cgroup namespace starts here, so a command that
 *                            mounts cgroup2 for itself still cannot see the limits' files. */
#pragma once

#include "run/init_process.h"

struct cgroup {
    const char *path; /* of the run's own; NULL if it has no limits */
};

/* If the plan has limits, replaces `init` with one that is under them. */
int cgroup_begin(struct pool *pool, const struct plan *plan, struct init_process *init,
                 struct cgroup *cgroup, struct error *err);
/* Says so, and returns true, if the kernel killed anything for the memory limit. */
bool cgroup_report_kills(const struct cgroup *cgroup, const struct plan *plan);
/* For when the sandbox is gone. */
void cgroup_end(struct cgroup *cgroup);
