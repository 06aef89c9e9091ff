/* Pid 1 of the sandbox, as the launcher holds it. */
#pragma once

#include <sys/resource.h>

#include "plan/plan.h"
#include "sandbox/channel.h"

struct init_process {
    pid_t pid;
    int channel, plan_file;
    bool own_network;
    struct layout first, unprepared; /* what it has got ahead of the plan; see init_plan.c */
    struct rusage usage;             /* of all that ran inside, once init_end has returned */
};

#define NO_INIT ((struct init_process){0, -1, -1})
#define AUTO_INIT __attribute__((cleanup(init_end)))

/* Creates init, which makes the namespaces and waits for the plan. That takes about as long as
 * making the plan, and needs nothing from it. Returns -1 with errno set. */
int init_spawn(const struct caller *caller, bool own_network, struct init_process *out);
/* These make init build rows early: of an unfinished plan, and of one that lacks its sources. */
void init_send_first_rows(struct pool *pool, struct init_process *init, const struct plan *plan);
void init_send_unprepared(struct pool *pool, struct init_process *init, const struct plan *plan);
/* Whether the network and the rows that init has made early match the finished plan. */
bool init_suits(const struct init_process *init, const struct plan *plan);
int init_send_plan(struct pool *pool, struct init_process *init, const struct plan *plan,
                   const struct mount_source *sources, struct error *err);
/* `fd` may be -1. If init has ended, that is no failure here, since its own message says why. */
int init_tell(const struct init_process *init, enum message_kind kind, int value, int fd);
/* Returns once nothing is left of the sandbox. */
void init_end(struct init_process *init);
