/* Job control across the sandbox's edge. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct terminal {
    int fd;      /* the controlling terminal, or -1 */
    pid_t job;   /* the process group inside that gets it */
    bool wanted; /* the sandbox should have it whenever the launcher's job does */
    bool lent;
};

struct terminal terminal_open(pid_t job);
/* Passes the foreground to the sandbox, if it is wanted there and ours to pass. */
bool terminal_lend(struct terminal *terminal);
void terminal_reclaim(struct terminal *terminal);
/* Stops the launcher, or its whole process group, with a blocked job-control signal. False if the
 * kernel dropped the signal, as it does where no shell could continue us. */
bool job_stop(int signal, bool whole_group);
