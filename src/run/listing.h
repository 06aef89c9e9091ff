/* What other crewrt commands can know of a run: its claims, its record and its control socket. */
#pragma once

#include "plan/plan.h"
#include "run/control.h"

struct listing {
    int claims;
    struct record record;
    struct control control;
    bool is_due; /* it is yet to be announced */
    bool concluded;
    bool home_is_new; /* this run makes it, and no other can start in it until listing_started */
};

#define NO_LISTING ((struct listing){-1, {-1}, NO_CONTROL})

/* Comes before anything is made for the repo, so that forget cannot remove it halfway. */
int listing_begin(struct pool *pool, const struct plan *plan, const struct folder *state,
                  struct listing *listing, struct error *err);
/* Makes the record and the socket, unless that is done. It must come before the command starts. */
int listing_announce(struct pool *pool, const struct plan *plan, struct listing *listing,
                     struct error *err);
/* Adds `home` and `log` to the members of the "started" event, unless that is NULL. */
void listing_started(struct listing *listing, const struct plan *plan, json_t *event);
/* For a command that could not be started: removes the home that was made for it. */
void listing_withdraw(const struct listing *listing, const struct plan *plan);
/* Notes how the run ended. From now on it is not listed as running. */
void listing_conclude(struct listing *listing, int status, size_t refusals);
void listing_end(struct listing *listing);
