/* The launcher's own children, outside the sandbox. */
#pragma once

#include <sys/types.h>

#include "base/pool.h"

/* As fork. The child has a process group of its own, so the terminal leaves it alone, and dies
 * with the launcher. */
pid_t child_fork(void);
/* Kills and reaps the child, and sets *pid to 0. Keeps errno. Does nothing for a pid of 0 or -1. */
void child_end(pid_t *pid);
/* Reaps the child, and returns its status as a shell gives it, or -1. */
int child_wait(pid_t pid);
/* Calls `work` in a child, and passes on its result: 0, or -1 with errno set. */
int child_call(int (*work)(const void *context), const void *context);

/* A program to start. It inherits no descriptors but its streams, and no blocked signals. */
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

/* The path of a system program, whatever the caller's PATH says. The file may not exist. */
const char *system_program(struct pool *pool, const char *name);
/* If the program cannot be started, the child says why on `errors`, and ends with 126 or 127. */
pid_t child_start(const struct program *program);
/* Runs the program to its end, and returns as child_wait does. `said` gets up to `limit` bytes of
 * its output, and of its errors if `errors` is -1. More output is a failure, with EFBIG. */
int child_collect(struct pool *pool, struct program program, size_t limit, buffer *said);
