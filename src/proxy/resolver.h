/* Looks names up outside, in the host's /etc/hosts and at its name servers. */
#pragma once

#include <event2/event.h>

#include "net/hosts.h"

enum {
    ADDRESS_LIMIT = 8
};

struct addresses {
    struct in6_addr items[ADDRESS_LIMIT];
    size_t count;
};

/* `problem` is static, and NULL if there are addresses. */
typedef void lookup_done(void *context, const struct addresses *found, const char *problem);

/* What the text of a hosts(5) file gives for a name, which is not empty. */
struct addresses hosts_file_find(const char *text, const char *name);

/* Reads the host's files, so it comes before confinement. */
struct resolver *resolver_new(struct pool *pool, struct event_base *base);
/* Returns NULL if it has called `done` already. Addresses and localhost are answered at once. */
struct lookup *lookup_start(struct resolver *resolver, const struct host *host, lookup_done *done,
                            void *context);
void lookup_abandon(struct lookup *lookup);
