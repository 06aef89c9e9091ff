/* Pid 1 of the sandbox. */
#pragma once

#include <signal.h>

#include "plan/plan.h"

struct init_start {
    const struct plan *plan;
    int channel;
    int sockets;   /* see net/protocol.h; or -1 */
    sigset_t mask; /* the caller's, for the command. Init starts with every signal blocked. */
};

/* Creates the namespaces and init in them. Returns its pid, or -1 with errno set. */
pid_t init_spawn(const struct init_start *start);
