/* Getting a cgroup in which crewrt may make others. */
#pragma once

#include "base/caller.h"
#include "base/error.h"

#define CGROUP_ROOT "/sys/fs/cgroup"
#define CGROUP_CALLERS "crewrt-callers"

/* The folder of a process's cgroup, or NULL. */
const char *cgroup_of(struct pool *pool, pid_t pid);
/* The folder of a cgroup that was delegated to the caller, or else of a scope that systemd makes
 * for this run. This process is in it or in its CGROUP_CALLERS. */
int delegation_obtain(struct pool *pool, const struct caller *caller, const char *run,
                      const char **out, struct error *err);
