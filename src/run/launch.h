/* From a plan to a finished run: what run, cache warm and doctor share. */
#pragma once

#include "copies/copies.h"
#include "plan/plan.h"
#include "run/cgroup.h"
#include "run/supervise.h"

struct launch {
    const struct plan *plan;
    struct mount_source *sources; /* one for each of its mounts */
    const char *cache_warning;    /* why the planned cache could not be leased, or NULL */
    struct folder state;
    struct cache_lease lease;
    struct copies copies;
    struct init_process init;
    struct cgroup cgroup;
    struct listing listing;
    struct lender lender;
    int draft_lock, denials_lock;
};

#define AUTO_LAUNCH __attribute__((cleanup(launch_close)))
#define NO_LAUNCH                           \
    ((struct launch){.state = NO_FOLDER,    \
                     .lease = NO_LEASE,     \
                     .init = NO_INIT,       \
                     .listing = NO_LISTING, \
                     .draft_lock = -1,      \
                     .denials_lock = -1,    \
                     .lender = NO_LENDER})

/* Refuses a standard stream that is a folder. */
int check_standard_descriptors(struct error *err);
/* Makes what the plan needs on disk. */
int launch_prepare(struct pool *pool, const struct plan *plan, struct launch *launch,
                   struct error *err);
/* Runs it, with the daily housekeeping, and reports how it ended. Returns the exit status. */
int launch_run(struct pool *pool, struct launch *launch);
void launch_close(struct launch *launch);
