/* Waiting for descriptors and for times. */
#pragma once

#include "base/pool.h"

/* Its owner may change the descriptor or the time whenever it likes, and -1 and 0 mean none. */
struct awaited {
    const int *fd;
    long long *at;                 /* by now_ms(); it is set to 0 before the call */
    void (*handle)(void *context); /* or NULL, only to end the wait */
    void *context;
    bool only_hangup; /* and not something to read */
};

typedef VEC(struct awaited) awaited_list;

/* Waits until something is ready, and calls the handler of each that is, in order. They may add to
 * the list. Returns -1 with errno set. */
int await_once(const awaited_list *list);
