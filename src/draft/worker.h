/* Whatever walks a draft or a checkout does so in a worker: a process that Landlock holds to the
 * folders that it needs. A worker may pass over the modes of the caller's own files, so a folder
 * that a command closed hides nothing. */
#pragma once

#include "base/error.h"
#include "base/landlock.h"

enum {
    REACH_READ = LANDLOCK_READ_FILE | LANDLOCK_READ_DIR,
    REACH_RUN = REACH_READ | LANDLOCK_EXECUTE,
    REACH_LINK_FROM = REACH_READ | LANDLOCK_REFER,
    REACH_LINK_INTO = REACH_LINK_FROM | LANDLOCK_MAKE_AND_REMOVE, /* the files stay read-only */
    REACH_WRITE = REACH_LINK_INTO | LANDLOCK_WRITE_FILE | LANDLOCK_TRUNCATE,
};

struct reach {
    const char *path; /* it may be NULL, or missing */
    uint64_t access;
};

typedef VEC(struct reach) reaches;

struct draft_git;

/* Adds what git needs to run, and what it needs to read the checkout. */
void reach_git(struct pool *pool, reaches *list, const struct draft_git *git, bool checkout);
/* Holds this process to the list. Returns -1 with errno set. */
int reach_enforce(const reaches *list);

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
