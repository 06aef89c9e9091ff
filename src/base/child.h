/* The launcher's own children, outside the sandbox. */
#pragma once

#include <sys/types.h>

#include "base/pool.h"

/* As fork. The child has a process group of its own, so the terminal leaves it alone, and dies
 * with the launcher. */
pid_t child_fork(void);
/* Kills and reaps it, and leaves 0. Keeps errno. Does nothing if it is 0 or -1. */
void child_end(pid_t *pid);
/* Reaps it, and returns its status as a shell gives it, or -1. */
int child_wait(pid_t pid);
/* Calls a function that returns -1 with errno set, or 0, in a child, and returns the same. */
int child_call(int (*work)(const void *context), const void *context);

/* Another program. It gets no other descriptors, and no blocked signals. */
struct program {
    const char *path;                    /* NULL to search the caller's PATH */
    const char *const *words;            /* these two end with NULL */
    const char *const *environment;      /* NULL for none */
    const char *folder;                  /* NULL for / */
    int in, out, errors;                 /* 0 for /dev/null */
    int (*confine)(const void *context); /* NULL, or the last call before the exec */
    const void *context;
};

#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Where the system has a program, whatever the caller's PATH says. It may be missing there. */
const char *system_program(struct pool *pool, const char *name);
/* If it cannot be started, the child says why on `errors`, and ends with 126 or 127. */
pid_t child_start(const struct program *program);
/* Runs it to its end, and returns as child_wait does. `said` gets up to `limit` bytes of its
 * output, and of its errors if `errors` is -1. More is a failure, with EFBIG. */
int child_collect(struct pool *pool, struct program program, size_t limit, buffer *said);
