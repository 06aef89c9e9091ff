/* The commands that `crewrt exec` adds to a sandbox. Init forks each, so it is in every namespace
 * and the cgroup without ever holding a privilege, and it confines itself by the first command's
 * steps, from the plan and the Landlock rules that init has kept since before anything ran. */
#pragma once

#include "sandbox/reaper.h"

/* These are hooks in init; see base/feature.h. */
void guest_admit(struct reaper *reaper, const struct channel_message *message, int *channel);
void guest_reaped(struct reaper *reaper, pid_t pid, int status);
