/* The socket between the launcher and the sandbox. Init ends when it closes. */
#pragma once

#include "base/error.h"

enum message_kind {
    /* These also pass between init and `crewrt exec`, which may be of another release, so their
     * numbers never change. */
    MESSAGE_SIGNAL = 1,     /* to init: send `value` to the command */
    MESSAGE_SIGNAL_JOB = 2, /* and to its process group, as a terminal would */
    MESSAGE_STREAM = 6,     /* to init: exec's standard stream number `value` */
    MESSAGE_EXEC = 7,       /* to init: exec's order; see steer/guests.h */
    MESSAGE_TERMINAL = 8,   /* to exec: the other end of its command's terminal */
    MESSAGE_FAILED = 10,    /* from init: `value` is errno */
    MESSAGE_EXITED = 17,    /* `value` is the wait status, and `detail` whether time ran out */

    /* From the launcher to init. */
    MESSAGE_MOVED,   /* init has the caller's CPUs again, so its children may inherit them */
    MESSAGE_AHEAD,   /* a file with a plan whose rows can be built ahead; see run/init_plan.c */
    MESSAGE_PLAN,    /* the plan is written */
    MESSAGE_START,   /* the launcher is ready for the command */
    MESSAGE_STOP,    /* end everything, with `value` seconds of grace, or -1 for the plan's */
    MESSAGE_ALARM,   /* a pipe, which wakes a stopped launcher by closing when init ends */
    MESSAGE_KEEPER,  /* a descriptor for watch/freeze.c; without one, init rechecks its own */
    MESSAGE_SOCKETS, /* the channel on which the network helper asks for sockets */
    MESSAGE_GUEST,   /* the channel of a `crewrt exec` */

    /* To the launcher. */
    MESSAGE_WARNING,
    MESSAGE_PORT,      /* the socket of the plan's port number `value` */
    MESSAGE_VIEW,      /* the descriptor of enum view_part `value` */
    MESSAGE_SIGHTINGS, /* the socket on which init tells of the observed calls */
    MESSAGE_STARTED,
    MESSAGE_KEYBOARD, /* the terminal sent signal `value` to the sandbox */
    MESSAGE_STOPPED,  /* by signal `value` */
    MESSAGE_SWEPT,    /* `value` processes outlived the command, and were killed */
    MESSAGE_VANISHED, /* the path `text` was gone when it was to be covered or pinned */
};

/* Where setting up failed, as far as the diagnosis needs to know. */
enum step {
    STEP_NAMESPACES,
    STEP_FIRST_PRIVILEGE, /* the first uses of the new user namespace */
    STEP_PROC,
    STEP_OTHER,
    STEP_EXEC,
};

struct failure {
    enum step step;
    size_t row; /* of the plan's mounts, or 0 */
};

enum view_part {
    VIEW_NAMESPACE,
    VIEW_ROOT,
    VIEW_SCRATCH,
    VIEW_PARTS,
};

struct channel_message {
    enum message_kind kind;
    int value, detail;
    struct failure failure;
    char text[sizeof(((struct error *)0)->text)];
};

int failure_status(struct failure failure, int code); /* for crewrt to exit with */

/* `text` may be NULL and `fd` -1. */
int channel_send(int channel, enum message_kind kind, int value, int detail, const char *text,
                 int fd);
/* Sends a descriptor, which may be -1 with errno set. */
int channel_hand_over(int channel, enum message_kind kind, int value, int fd, struct error *err);
/* Reports the error to the launcher, and exits. */
_Noreturn void channel_fail(int channel, struct failure failure, const struct error *err);
/* Returns 1, or 0 once the other side has gone. `fd` may be NULL. */
int channel_receive(int channel, struct channel_message *message, int *fd);
