/* Which CPU each process runs on during the start. A scheduler may queue two processes that could
 * work side by side on one CPU, or wake an idle CPU for a process whose waker is about to sleep,
 * and either costs more than most steps do. So the processes are placed until the command starts.
 */
#pragma once

#include <sched.h>
#include <sys/types.h>

/* The CPUs that this process may use. It is empty if there is no choice, and then nothing is
 * placed. */
cpu_set_t cpus_allowed(void);
/* For a process that is to work beside this one. A pid of 0 moves this one to another CPU. */
void cpus_place_beside(const cpu_set_t *allowed, pid_t pid);
