/* A change as a unified diff, with git's headers, so that git apply takes it. */
#pragma once

#include "draft/changes.h"

/* What a worker must reach to run diff(1). */
#define PATCH_REACH                                                                       \
    {"/usr", REACH_RUN}, {"/bin", REACH_RUN}, {"/lib", REACH_RUN}, {"/lib64", REACH_RUN}, \
        {"/nix/store", REACH_RUN},                                                        \
    {                                                                                     \
        "/etc/ld.so.cache", REACH_READ                                                    \
    }

/* Adds the text to `out`, as it is: it may hold any bytes. */
int patch_make(struct pool *pool, const struct changes *changes, const struct change *change,
               buffer *out, struct error *err);
