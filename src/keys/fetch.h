/* Getting a credential's value on the host, from a file, a pipe or a command. */
#pragma once

#include "keys/credential.h"

/* It may take some seconds. No message repeats what was read. */
const char *key_fetch(struct pool *pool, const struct host_facts *facts, const struct credential *c,
                      struct error *err);
/* Starts a process that sends a struct key_renewal whenever the value is no longer `value`.
 * Returns its pid, or 0 for a credential that is never renewed, or -1. */
pid_t key_follow(const struct host_facts *facts, const struct credential *c, const char *value,
                 int renewals);
