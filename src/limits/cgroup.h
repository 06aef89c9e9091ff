/* The cgroup that holds a run to max-memory and max-cpu. In a cgroup that is crewrt's to manage:
 *
 *   crewrt-callers/          the launcher, and whatever else was in that cgroup. The kernel gives
 *                            controllers only to the children of a cgroup that has no processes.
 *   crewrt-PID-RUN/          the limits
 *   crewrt-PID-RUN/inside/   the sandbox. Its cgroup namespace starts here, so a command that
 *                            mounts cgroup2 for itself still cannot see the limits' files. */
#pragma once

#include "base/feature.h"

extern const struct feature limits_feature;
