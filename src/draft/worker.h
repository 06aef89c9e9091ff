/* Whatever walks a draft or a checkout does so in a worker: a process that Landlock holds to the
 * folders that it needs. A worker may pass over the modes of the caller's own files, so a folder
 * that a command closed hides nothing. */
#pragma once

#include "base/error.h"
#include "base/jail.h"

struct draft_git;

/* Adds what git needs to run, and what it needs to read the checkout. */
void reach_git(struct pool *pool, reaches *list, const struct draft_git *git, bool checkout);

struct job {
    int (*work)(void *context, struct error *err);
    /* It may be NULL. It runs in the caller after a failure, and before Ctrl-C takes effect. */
    void (*undo)(void *context);
    void *context;
    const struct draft_git *git; /* with it, the worker can run git and read both sides */
    struct reach reach[8];
};

/* Returns what the work returned. Nothing else that it changes in memory comes back. */
int worker_run(const struct job *job, struct error *err);
/* Zeroed memory that children share, until the process ends. */
NEVER_NULL void *shared_memory(size_t size);
