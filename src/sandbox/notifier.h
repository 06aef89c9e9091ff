/* Init's answers to the system calls that a command's filter passes to it. */
#pragma once

#include "learn/observe.h"

struct notifier {
    int ready;         /* readable when there is something to serve */
    int inbox, outbox; /* each command sends its filter's listener to `outbox` before its exec */
    struct observer observer;
};

/* Before the first command is forked. `channel` leads to the launcher. */
int notifier_open(struct notifier *notifier, int channel, struct error *err);
void notifier_serve(struct notifier *notifier);
