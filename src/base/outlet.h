/* Writing to a descriptor that nobody may be reading, and that must not be made non-blocking, since
 * the command shares it. */
#pragma once

#include "base/pool.h"

struct outlet {
    buffer waiting;
    size_t sent;
    struct pool pool;
};

/* Queues the text. Once 16 MiB are queued, further text is dropped. */
void outlet_add(struct outlet *outlet, const char *text);
/* Writes what the reader has room for. Returns whether nothing is left. SIGPIPE and SIGALRM must be
 * blocked. */
bool outlet_flush(struct outlet *outlet, int fd);
