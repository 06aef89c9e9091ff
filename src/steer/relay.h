/* Copies between the caller's terminal and the one that an exec'd command has in the sandbox. If
 * input and output are both the caller's terminal, it is made raw, and the inner terminal echoes
 * and sends signals. In a pipeline it stays as it is, since other programs share it. */
#pragma once

#include <poll.h>

#include "steer/guests.h"

struct relay {
    int master;                             /* or -1 */
    int input, output;                      /* the caller's; each -1 if there is none */
    bool interactive, is_raw, inner_closed; /* inner_closed: nothing inside has it open */
    struct termios modes;                   /* the caller's */
    char typed[4096];
    size_t waiting; /* bytes in `typed` */
};

enum {
    RELAY_POLLS = 2
};

/* Looks at the standard streams, and fills in the order's terminal. */
struct relay relay_open(struct guest_order *order);
/* Fills in what to poll for, and returns the time-out in milliseconds. */
int relay_prepare(struct relay *relay, struct pollfd *polls);
void relay_copy(struct relay *relay, const struct pollfd *polls);
void relay_resize(const struct relay *relay);
/* Gives the caller's terminal its modes back, until the next relay_prepare. */
void relay_pause(struct relay *relay);
/* Shows what the command wrote last, and hangs up. */
void relay_close(struct relay *relay);
