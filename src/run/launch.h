/* Carries out a plan. Three processes take part, beside those that features start:
 *
 *   the launcher  stays outside, with the caller's rights. It passes on signals, shares the
 *                 terminal, and calls the features at each moment of the run.
 *   init          is pid 1 of the new namespaces. It builds the mounts, drops every capability,
 *                 reaps orphans, keeps the time-out, and ends everything when the command ends.
 *   the command   makes the network, and takes on Landlock and the seccomp filter before its exec.
 *
 * They work side by side: the network is made while the launcher plans, and the filter while init
 * mounts. */
#pragma once

#include "base/await.h"
#include "base/folders.h"
#include "base/json.h"
#include "run/init_process.h"

struct outcome {
    int status;  /* for crewrt to exit with */
    int signal;  /* that ended the command, or 0 */
    bool failed; /* the command did not run */
    bool timed_out, out_of_memory;
    bool interrupted; /* someone asked for its end */
    double seconds;
    size_t refusals; /* by the network */
};

struct launch {
    struct pool *pool;
    const struct plan *plan;
    struct error *err;
    void **parts; /* see launch_part */
    struct folder state;
    struct mount_source *sources; /* one for each of the plan's mounts */
    struct init_process init;
    int view[VIEW_PARTS]; /* the sandbox's mounts, once init has built them */
    awaited_list awaited;

    bool may_have_run; /* the command is free to start, though init may not have said so yet */
    bool started;
    json_t *event; /* at RUN_STARTED: the members of that event, or NULL if nobody listens */
    const struct channel_message *message; /* at RUN_MESSAGE */
    int message_fd;                        /* which came with it, to be taken; or -1 */
    int signal;                            /* at RUN_SIGNAL */
    enum step failed_step;                 /* at RUN_FAILED */
    struct outcome outcome;
};

#define AUTO_LAUNCH __attribute__((cleanup(launch_close)))
#define NO_LAUNCH ((struct launch){.state = NO_FOLDER, .init = NO_INIT, .view = {-1, -1, -1}})

/* The whole of `crewrt run`: from the request to the exit status, or -1 if it was refused. `launch`
 * starts as NO_LAUNCH, and is closed by the caller. */
int launch_request(struct pool *pool, const struct caller *caller, const struct request *request,
                   struct launch *launch, struct error *err);

/* The last two steps of launch_request. launch_prepare makes what the plan needs on disk. */
int launch_prepare(struct pool *pool, const struct plan *plan, struct launch *launch,
                   struct error *err);
/* launch_run runs the prepared plan, and reports how it ended. Returns the exit status. */
int launch_run(struct launch *launch);
void launch_close(struct launch *launch);
/* Refuses a standard stream that is a folder. */
int check_standard_descriptors(struct error *err);

/* In supervise.c. Runs the prepared plan without a final report. Returns -1 if the command did not
 * run. Signals stay blocked. */
int launch_supervise(struct launch *launch);

/* For features. */

static inline void *launch_part(const struct launch *launch, const struct feature *feature)
{
    return *parts_slot(launch->parts, feature);
}

/* Adds a descriptor or a deadline to the launcher's loop. The handler's context is the launch. */
void launch_await(struct launch *launch, struct awaited awaited);
/* Calls every feature's hook. */
int launch_announce(struct launch *launch, enum run_moment moment);
