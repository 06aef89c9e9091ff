/* Remembers the mount points that were made in a persistent home, since a leftover mount point
 * would pass for an empty version of the file that was once mounted on it. */
#pragma once

#include "plan/plan.h"

/* Records this plan's mount points before they are made. If the run is `alone` in the home, older
 * points are removed if still empty. Removing a point would drop another run's mount on it. */
void home_points_renew(const struct plan *plan, bool alone);
