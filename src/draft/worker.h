/* Whatever walks a draft or a checkout does so in a worker: a process that Landlock holds to the
 * folders that it needs. A worker may override the modes of the caller's own files, so a folder
 * that a command closed hides nothing. */
#pragma once

#include "draft/confined_git.h"

struct job {
    int (*work)(void *context, struct error *err);
    /* NULL, or called in the caller after a failure, and before Ctrl-C takes effect. */
    void (*undo)(void *context);
    void *context;
    const struct draft_git *git; /* the worker can run it, and read both of its sides */
    const char *writes[3];       /* the folders that it may change */
    bool fills_draft; /* it may also change the draft's files and base, and link git's objects */
};

/* Returns what the work returned. Nothing else that it changes in memory comes back. */
int worker_run(const struct job *job, struct error *err);
/* Zeroed memory that children share, until the process ends. */
NEVER_NULL void *shared_memory(size_t size);
