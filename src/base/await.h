/* Waiting for descriptors and for times. */
#pragma once

#include "base/pool.h"

/* A descriptor or a deadline. The owner may change either at any time; -1 and 0 mean none. */
struct awaited {
    const int *fd;
    long long *at;                 /* by now_ms(); it is set to 0 before the call */
    void (*handle)(void *context); /* NULL just ends the wait */
    void *context;
    bool only_hangup; /* data to read does not count */
};

typedef VEC(struct awaited) awaited_list;

/* Waits until something is ready, and calls the handler of each that is, in order. Handlers may add
 * to the list. Returns -1 with errno set. */
int await_once(const awaited_list *list);
