/* Init's life once the sandbox stands: it reaps orphans, passes on signals and keeps the time. */
#pragma once

#include "base/await.h"
#include "sandbox/command.h"
#include "sandbox/freeze.h"
#include "sandbox/notifier.h"

struct reaper {
    const struct command_start *start;
    int sockets;   /* see net/protocol.h; or -1 */
    pid_t command; /* -1 once it has ended, with `status` */
    int status;
    int starting; /* closes when the command's process has done its exec, or has ended */
    struct notifier notifier;
    int signals;
    long long timeout_at, kill_at, check_at; /* or 0 */
    uint64_t grace;                          /* seconds from TERM to KILL */
    struct freeze freeze;
    bool stopping, timed_out;
    struct pool pool;
    awaited_list awaited; /* which features may add to */
};

/* Every signal must be blocked. */
int reaper_prepare(struct reaper *reaper, const struct plan *plan, struct error *err);
/* Until the command ends or the channel closes. Init's exit then kills whatever is inside. */
_Noreturn void reaper_serve(struct reaper *reaper);
