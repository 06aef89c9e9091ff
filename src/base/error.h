/* Errors as values. A failing function fills one in and returns -1; only the top caller prints. */
#pragma once

#include "base/pool.h"

enum {
    EXIT_TIMED_OUT = 124,
    EXIT_REFUSED = 125,
    EXIT_NOT_RUNNABLE = 126,
    EXIT_NOT_FOUND = 127,
    EXIT_SIGNALLED = 128,
};

struct error {
    int code; /* errno at the time, which means something if the text used %m */
    char text[9000];
};

/* Both keep errno, and both formats take %m. error_prefix puts its text before what is there. */
void error_set(struct error *err, const char *format, ...) PRINTF(2, 3);
void error_prefix(struct error *err, const char *format, ...) PRINTF(2, 3);

#define fail(err, ...) (error_set((err), __VA_ARGS__), -1)
#define fail_within(err, ...) (error_prefix((err), __VA_ARGS__), -1)
