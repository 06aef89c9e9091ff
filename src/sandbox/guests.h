/* The commands that `crewrt exec` adds to a sandbox. Init forks each, so it is in every namespace
 * and the cgroup without ever holding a privilege, and it confines itself by the first command's
 * steps, from the plan and the Landlock rules that init has kept since before anything ran. */
#pragma once

#include "sandbox/command.h"

struct guest {
    int channel; /* to its `crewrt exec`, which the launcher has vouched for; -1 if this is free */
    pid_t pid;   /* 0 until it starts */
    int streams[3];
};

struct guests {
    int ready; /* readable when guests_serve has something to do; -1 before the first guest */
    const struct command_start *start;
    bool closed; /* the run is stopping, and a new command would miss the TERM and the KILL */
    struct pool pool;
    VEC(struct guest) list;
};

/* Takes over the channel. */
void guests_admit(struct guests *guests, int channel);
void guests_serve(struct guests *guests);
/* For each process that init reaps. */
void guests_reaped(struct guests *guests, pid_t pid, int status);
