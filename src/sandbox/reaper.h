/* Init's life once the sandbox stands: it reaps orphans, passes on signals and keeps the time. */
#pragma once

#include "base/await.h"
#include "sandbox/command.h"
#include "sandbox/notifier.h"

struct reaper {
    const struct command_start *start;
    pid_t command; /* -1 once it has ended, with `status` */
    int status;
    int starting; /* closes when the command's process has done its exec, or has ended */
    struct notifier notifier;
    int signals;
    int alarm;                     /* see MESSAGE_ALARM */
    long long timeout_at, kill_at; /* or 0 */
    uint64_t grace;                /* seconds from TERM to KILL */
    bool is_frozen;                /* all inside are stopped on purpose, so stops go unreported */
    bool may_start, stopping, timed_out;
    struct pool pool;
    awaited_list awaited;
    void **parts; /* see init_part */
};

/* Every signal must be blocked. */
int reaper_prepare(struct reaper *reaper, const struct plan *plan, struct error *err);
/* Reads the launcher's next message, and acts on it. */
void reaper_take_message(void *reaper);
void reaper_await(struct reaper *reaper, struct awaited awaited);
/* Serves until the command ends or the channel closes. Init's exit then kills all inside. */
_Noreturn void reaper_serve(struct reaper *reaper);
