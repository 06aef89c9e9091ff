/* What `crewrt exec` asks for. It says what to run and where its input and output go, and nothing
 * of how it is confined. */
#pragma once

#include <sys/ioctl.h>
#include <termios.h>

#include "base/error.h"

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

/* The file holds the terminal's bytes, and then the folder and each word, ended by a NUL. Returns
 * -1 with errno set. */
int guest_order_read(struct pool *pool, int fd, struct guest_order *out);
/* Gives this process a session and its standard streams. `master` gets the other end of its
 * terminal, or -1. */
int guest_take_streams(const struct guest_order *order, const int *streams, int *master);
