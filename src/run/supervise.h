/* Carries out a plan. Four processes take part:
 *
 *   the launcher  stays outside, with the caller's rights. It passes on signals, shares the
 *                 terminal, starts the network helper, and mounts for the watcher.
 *   the watcher   disarms what is new in git's folders; see watcher.h.
 *   init          is pid 1 of the new namespaces. It builds the mounts, drops every capability,
 *                 reaps orphans, keeps the time-out, and ends everything when the command ends.
 *   the command   makes the network, and takes on Landlock and the seccomp filter before its exec.
 *
 * They work side by side: the network is made while the launcher plans, and the filter while init
 * mounts. */
#pragma once

#include "copies/copies.h"
#include "keys/lender.h"
#include "plan/plan.h"
#include "run/init_process.h"
#include "run/listing.h"

struct run_context {
    const struct folder *state;
    const struct mount_source *sources; /* one for each of the plan's mounts */
    /* Housekeeping, or NULL. It runs in a process of its own once the command has lasted a
     * moment, and is killed when the command ends. */
    void (*housekeeping)(const struct plan *plan);
    /* Recent commands were too short for the housekeeping, so it starts with this one. */
    bool housekeeping_is_overdue;
    struct init_process *early; /* spawned ahead of the plan, to be taken over; or NULL */
    struct listing *listing;    /* or NULL */
    struct lender *lender;
    const struct copies *copies; /* to be tidied, or NULL */
};

struct outcome {
    int status; /* for crewrt to exit with */
    int signal; /* that ended the command, or 0 */
    bool timed_out;
    bool interrupted; /* someone asked for its end */
    double seconds, cpu_seconds;
    uint64_t max_rss; /* bytes, of the largest process */
    size_t refusals;  /* by the network */
};

/* Fills in the outcome either way; -1 means that the command did not run. Signals stay blocked. */
int supervise_run(struct pool *pool, const struct plan *plan, const struct run_context *context,
                  struct outcome *outcome, struct error *err);
