/* The launcher's own children, outside the sandbox. */
#pragma once

#include <sys/types.h>

/* As fork. The child has a process group of its own, so the terminal leaves it alone, and dies
 * with the launcher. */
pid_t child_fork(void);
/* Kills and reaps it, and leaves 0. Keeps errno. Does nothing if it is 0 or -1. */
void child_end(pid_t *pid);
