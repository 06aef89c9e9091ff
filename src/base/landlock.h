/* Landlock's system calls and constants. Distributions' headers lag behind their kernels, so the
 * values stand here and the version is found by asking. */
#pragma once

#include <stdint.h>

enum {
    LANDLOCK_EXECUTE = 1 << 0,
    LANDLOCK_WRITE_FILE = 1 << 1,
    LANDLOCK_READ_FILE = 1 << 2,
    LANDLOCK_READ_DIR = 1 << 3,
    LANDLOCK_MAKE_AND_REMOVE = 0x1ff << 4,
    LANDLOCK_REFER = 1 << 13,        /* ABI 2 */
    LANDLOCK_TRUNCATE = 1 << 14,     /* ABI 3 */
    LANDLOCK_RESOLVE_UNIX = 1 << 16, /* ABI 9; it concerns sockets made outside the domain */
};

enum {
    LANDLOCK_ABI_REFER = 2,
    LANDLOCK_ABI_TRUNCATE = 3,
    LANDLOCK_ABI_SCOPES = 6,
    LANDLOCK_ABI_RESOLVE_UNIX = 9,
};

struct landlock {
    int fd; /* -1 if this kernel can enforce none of it, and then the calls do nothing */
    uint64_t handled;
};

/* The ABI version: 0 on a kernel without Landlock, -1 if asking failed. */
int landlock_abi(void);
/* Starts a rule set that forbids `access` where no rule allows it, and signals and abstract
 * sockets that leave the domain, each as far as `abi` can. */
int landlock_begin(struct landlock *rules, int abi, uint64_t access);
/* Allows `access` on a file, or beneath a folder. */
int landlock_allow(const struct landlock *rules, int fd, uint64_t access);
/* Needs no-new-privs. Closes the rule set. */
int landlock_enforce(struct landlock *rules);
