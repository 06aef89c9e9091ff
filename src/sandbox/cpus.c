/* Placing is only a hint, and may fail. Restoring may not. */
#include "sandbox/cpus.h"

#include <string.h>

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

void cpus_place_here(const cpu_set_t *allowed, pid_t pid)
{
    cpu_set_t here;
    CPU_ZERO(&here);
    CPU_SET((size_t)sched_getcpu(), &here);
    if (CPU_COUNT(allowed))
        (void)sched_setaffinity(pid, sizeof(here), &here);
}

/* The kernel remembers a mask, which would keep the command off CPUs that its cgroup gains later.
 * So the caller's is set only if it is narrower than having none. */
int cpus_restore(const cpu_set_t *allowed, struct error *err)
{
    cpu_set_t set;
    memset(&set, 0xff, sizeof(set));
    if (!CPU_COUNT(allowed) ||
        (sched_setaffinity(0, sizeof(set), &set) == 0 &&
         sched_getaffinity(0, sizeof(set), &set) == 0 && CPU_EQUAL(&set, allowed)) ||
        sched_setaffinity(0, sizeof(*allowed), allowed) == 0)
        return 0;
    return fail(err, "cannot give the command the caller's CPUs: %m");
}
