/* Freezing by signals, since a plain user has no cgroup to freeze. */
#include "sandbox/freeze.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/text.h"

/* The state follows the name, which may hold anything. */
static bool is_stopped(int stat)
{
    char line[128] = "";
    const char *end = pread(stat, line, sizeof(line) - 1, 0) > 0 ? strrchr(line, ')') : NULL;
    return end && after_prefix(end, ") T");
}

static void note_stopped(struct freeze *freeze)
{
    strings names = {0};
    (void)dir_list(&freeze->pool, AT_FDCWD, "/proc", &names);
    vec_each (name, &names) {
        uint64_t pid;
        AUTO_FD int stat =
            parse_count(*name, &pid)
                ? open(pool_printf(&freeze->pool, "/proc/%s/stat", *name), O_RDONLY | O_CLOEXEC)
                : -1;
        if (stat >= 0 && is_stopped(stat))
            vec_push(&freeze->pool, &freeze->stopped_before, (pid_t)pid);
    }
}

static void thaw(struct freeze *freeze)
{
    strings names = {0};
    if (!freeze->stopped_before.count || dir_list(&freeze->pool, AT_FDCWD, "/proc", &names) < 0)
        (void)kill(-1, SIGCONT);
    vec_each (name, &names) {
        uint64_t pid;
        bool goes_on = parse_count(*name, &pid);
        vec_each (before, &freeze->stopped_before)
            goes_on = goes_on && *before != (pid_t)pid;
        /* Not by number, since the host's /proc has other numbers. The kernel refuses to signal a
         * process outside the sandbox this way too. */
        AUTO_FD int process =
            goes_on ? open(pool_printf(&freeze->pool, "/proc/%s", *name), O_RDONLY | O_CLOEXEC)
                    : -1;
        if (process >= 0)
            (void)syscall(SYS_pidfd_send_signal, process, SIGCONT, NULL, 0);
    }
    pool_release(&freeze->pool);
    freeze->stopped_before = (__typeof__(freeze->stopped_before)){0};
}

void freeze_check(struct freeze *freeze)
{
    bool must_wait =
        is_stopped(freeze->keepers[KEEPER_LAUNCHER]) || is_stopped(freeze->keepers[KEEPER_WATCHER]);
    if (must_wait && !freeze->is_frozen)
        note_stopped(freeze);
    if (must_wait)
        (void)kill(-1, SIGSTOP);
    else if (freeze->is_frozen)
        thaw(freeze);
    freeze->is_frozen = must_wait;
}
