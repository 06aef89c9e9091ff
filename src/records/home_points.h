/* Remembers the mount points that a lasting home has been given, since one that stayed behind
 * would pass for an empty version of the file that it once showed. */
#pragma once

#include "plan/plan.h"

/* Notes this plan's points before they are made. `alone`: no other run is in the home or can enter
 * it, so the others go if they are still empty. Removing one drops any mount on it. */
void home_points_renew(const struct plan *plan, bool alone);
