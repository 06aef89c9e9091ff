/* What other crewrt commands can know of a run: its claims, its record and its control socket. */
#pragma once

#include "records/control.h"
#include "run/launch.h"

extern const struct feature records_feature;

/* The feature's part of a run. */
struct run_registration {
    int claims;
    struct record record;
    struct control control;
    bool concluded;
    bool home_is_new; /* this run makes the home, and other runs wait until it has started */
};

static inline struct run_registration *registration_of(const struct launch *launch)
{
    return launch_part(launch, &records_feature);
}
