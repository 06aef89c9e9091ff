/* `run --learn`, in three parts:
 *
 *   learn/observe.c  runs in init, which has no capability and sees only what the command sees.
 *                    It reads each call's path, and passes on those that are refused.
 *   learn/learner.c  is a process that can open no file. It logs those that the host would give.
 *   learn/suggest.c  turns that log into policy.
 *
 * Each call then goes on into the kernel as it is, so nothing here can loosen the sandbox. */
#pragma once

#include <limits.h>

#include "plan/planner.h"
#include "sandbox/notifier.h"

enum file_wish {
    WISH_READ,
    WISH_WRITE,  /* to change what is there */
    WISH_CREATE, /* to write it, in a folder that may lack it */
    WISH_ENTRY,  /* to add it to its folder, or remove it */
};

struct sighting {
    enum file_wish wish;
    char path[PATH_MAX]; /* absolute; sent up to its NUL */
};

extern const struct feature learn_feature;

/* Adds the calls that are to be observed to the plan. */
int observe_calls(struct planner *p);
/* Examines a call, and returns whether it is one of the observed ones. */
bool observe_call(struct notifier *notifier, const struct seccomp_notif *call);
