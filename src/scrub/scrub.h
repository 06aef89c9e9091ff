/* Takes tokens and passwords out of a settings file. Nothing here touches the disk. */
#pragma once

#include "base/pool.h"

enum {
    SCRUB_LIMIT = 1 << 20
};

struct scrubbed {
    const char *text;    /* NULL if the file cannot be scrubbed safely */
    const char *problem; /* why not; it never quotes the file */
    strings hosts;       /* those whose secret may have been taken out, as NAME or NAME:PORT */
    strings removed;     /* the name of each value that went, or lost a part, in the file's order */
    strings warnings;    /* each is a sentence to follow the file's name */
};

/* The path gives the format. */
struct scrubbed scrub(struct pool *pool, const char *path, const char *bytes, size_t length);
