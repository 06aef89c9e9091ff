/* Detached mount trees, by the descriptor-based mount calls of Linux 5.12. They return -1 with
 * errno set. Every tree is nosuid and private, so later mounts on the host do not appear in it. */
#pragma once

#include <stdbool.h>

enum attach_flag {
    BIND_WRITABLE = 1 << 0,
    BIND_DEVICES = 1 << 1,
    BIND_ALONE = 1 << 2, /* without the mounts in it */
};

/* A recursive bind of `name` in `dir`, or of `dir` itself if `name` is "". */
int mount_clone(int dir, const char *name, unsigned flags);
/* A new filesystem. `options` are NAME and VALUE in turn, up to a NULL name; VALUE may be NULL. */
int mount_create(const char *type, const char *const *options, unsigned flags);
int mount_attach(int tree, int target);
