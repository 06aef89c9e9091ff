/* Starts the command, confined. For init, once the mounts are in place. */
#pragma once

#include <linux/filter.h>
#include <signal.h>

#include "plan/plan.h"
#include "sandbox/channel.h"

/* Drops init's own privileges first. Returns the pid, or -1 and the step that failed. */
pid_t command_start(struct pool *pool, const struct plan *plan, const struct sock_fprog *filter,
                    const sigset_t *mask, enum step *step, struct error *err);
/* Where execvp would find `name` with this PATH, or NULL. One that cannot be run counts last. */
const char *command_find(struct pool *pool, const char *name, const char *path);
