/* The seccomp filter. The launcher builds it while init sets up the namespaces. */
#pragma once

#include <linux/filter.h>

#include "plan/plan.h"

/* Writes the program to `fd`, in one write. */
int filter_write(const struct plan *plan, int fd, struct error *err);
/* Reads it from the channel. */
int filter_receive(struct pool *pool, int channel, struct sock_fprog *out, struct error *err);
/* Needs no-new-privs. Returns -1 with errno set. */
int filter_load(const struct sock_fprog *program);
