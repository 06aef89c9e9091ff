/* Init's life once the sandbox stands: it reaps orphans, passes on signals and keeps the time. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "sandbox/freeze.h"
#include "sandbox/guests.h"
#include "sandbox/notifier.h"

struct reaper {
    int channel;
    int sockets;   /* see net/protocol.h; or -1 */
    pid_t command; /* -1 once it has ended, with `status` */
    int status;
    int starting; /* closes when the command's process has done its exec, or has ended */
    struct notifier notifier;
    int signals, timer, grace_timer;
    uint64_t grace; /* seconds from TERM to KILL */
    struct guests guests;
    struct freeze freeze;
    bool stopping, timed_out;
};

/* Opens `signals` and the timers. Every signal must be blocked. */
int reaper_prepare(struct reaper *reaper, uint64_t timeout, struct error *err);
/* Until the command ends or the channel closes. Init's exit then kills whatever is inside. */
_Noreturn void reaper_serve(struct reaper *reaper);
