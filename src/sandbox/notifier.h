/* Init's answers to the system calls that a command's filter passes to it. */
#pragma once

#include <linux/seccomp.h>
#include <sys/types.h>

#include "base/error.h"

struct notifier {
    int ready;         /* readable when there is something to serve */
    int inbox, outbox; /* each command sends its filter's listener to `outbox` before its exec */
    /* For whoever observes calls: the channel to the launcher, and a socket of its own or -1. */
    int channel, sightings;
};

/* Before the first command is forked. */
int notifier_open(struct notifier *notifier, int channel, struct error *err);
void notifier_serve(void *notifier);
/* Copies the caller's memory that an argument points to, as far as there is any. */
ssize_t call_read(const struct seccomp_notif *call, int argument, void *into, size_t size);
/* The name of the caller's folder in /proc, or 0, which names none. */
unsigned call_number_in_proc(const struct seccomp_notif *call);
