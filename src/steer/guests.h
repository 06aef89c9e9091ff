/* The commands that `crewrt exec` adds to a sandbox. Init forks each, so it is in every namespace
 * and the cgroup without ever holding a privilege. It then confines itself as the first command
 * did, from the plan and the Landlock rules that init has kept since before anything ran. */
#pragma once

#include <sys/ioctl.h>
#include <termios.h>

#include "sandbox/reaper.h"

/* What `crewrt exec` asks for, which says nothing of how the command is confined. It travels in a
 * file: the terminal's bytes, and then the folder and each word, ended by a NUL. */
struct guest_order {
    /* The caller's terminal never enters the sandbox, where something could keep it and read what
     * is typed after the exec has ended. These streams get one of the sandbox's own instead. */
    struct {
        bool streams[3];
        struct termios modes;
        struct winsize size;
    } terminal;
    const char *cwd; /* or "" for the run's */
    strings command;
};

/* These two run in init; see base/feature.h. */
void guest_admit(struct reaper *reaper, const struct channel_message *message, int *channel);
void guest_reaped(struct reaper *reaper, pid_t pid, int status);
