/* Holds one of crewrt's own processes to the files that it needs, before it reads hostile ones. */
#pragma once

#include "base/landlock.h"
#include "base/pool.h"

enum {
    REACH_READ = LANDLOCK_READ_FILE | LANDLOCK_READ_DIR,
    REACH_RUN = REACH_READ | LANDLOCK_EXECUTE,
    REACH_LINK_FROM = REACH_READ | LANDLOCK_REFER,
    REACH_LINK_INTO = REACH_LINK_FROM | LANDLOCK_MAKE_AND_REMOVE, /* the files stay read-only */
    REACH_WRITE = REACH_LINK_INTO | LANDLOCK_WRITE_FILE | LANDLOCK_TRUNCATE,
};

struct reach {
    const char *path; /* NULL or missing gives nothing; so does a link, unless it is only read */
    uint64_t access;
};

typedef VEC(struct reach) reaches;

enum jail_flag {
    JAIL_READS_ALL = 1 << 0,
    /* The process renames across folders. Landlock ABI 1 forbids that, so gets no file rules. */
    JAIL_RENAMES = 1 << 1,
};

/* Irreversibly takes from the process all other files, Unix sockets and new privileges, as far as
 * the kernel's Landlock can. Returns -1 with errno set. */
int jail_enter(const struct reach *list, size_t count, unsigned flags);
