/* Getting a credential's value on the host where that may take seconds: from a pipe, a command or
 * the renewal of a login. A child does it, so that the launcher need not wait. */
#pragma once

#include "keys/credential.h"

struct fetch {
    pid_t pid;  /* 0 if none is under way */
    int answer; /* a file in memory, for the value or the error */
};

/* `current` is the value that is in use, or NULL. */
int fetch_start(struct pool *pool, const struct plan *plan, const struct credential *c,
                const char *current, struct fetch *out, struct error *err);
bool fetch_is_done(const struct fetch *fetch);
/* Waits for the value. No message repeats what was read. */
const char *fetch_finish(struct pool *pool, struct fetch *fetch, struct error *err);
