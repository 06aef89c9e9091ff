/* Pid 2 of the sandbox. It makes the network and confines itself while init makes the mounts, and
 * then becomes the command. */
#pragma once

#include <signal.h>

#include "base/landlock.h"
#include "plan/plan.h"
#include "sandbox/channel.h"

struct command_start {
    int channel, plan_file;
    /* A socket. The command sends a byte once it has made `namespaces`. Init sends one when the
     * plan is written, and then, when all else is ready, the new root and the Landlock rules. */
    int init;
    int namespaces;
    int notifier;          /* init's outbox for the filter's listener */
    int sysctl;            /* /proc/sys, which init is about to cover; or -1 */
    sigset_t mask;         /* the caller's; until the exec, every signal is blocked */
    mode_t umask;          /* the caller's */
    struct landlock rules; /* init fills these in once the mounts stand */
};

_Noreturn void command_become(const struct command_start *start);
/* Becomes a `crewrt exec` command, in a child of init. Failures are reported to `client`. */
_Noreturn void command_join(const struct command_start *start, int client, strings words,
                            const char *cwd);
/* Where execvp would find `name` on this PATH, or NULL. Executable files are preferred. */
const char *command_find(struct pool *pool, const char *name, const char *path);
