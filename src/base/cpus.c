/* Placing is only a hint, and may fail. Restoring may not; see sandbox/confine.h. */
#include "base/cpus.h"

cpu_set_t cpus_allowed(void)
{
    cpu_set_t set;
    if (sched_getaffinity(0, sizeof(set), &set) < 0 || CPU_COUNT(&set) < 2)
        CPU_ZERO(&set);
    return set;
}

void cpus_place_beside(const cpu_set_t *allowed, pid_t pid)
{
    cpu_set_t others = *allowed;
    CPU_CLR((size_t)sched_getcpu(), &others);
    if (CPU_COUNT(allowed))
        (void)sched_setaffinity(pid, sizeof(others), &others);
}
