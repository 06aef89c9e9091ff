/* Pid 1 of the sandbox. Start reading here. */
#pragma once

#include "plan/plan.h"

struct init_start {
    const struct caller *caller;
    int channel;   /* to the launcher; see channel.h */
    int plan_file; /* empty until MESSAGE_PLAN comes */
    bool own_network;
};

/* Clones init into new user and pid namespaces. Returns its pid, or -1 with errno set. */
pid_t init_clone(const struct init_start *start);
