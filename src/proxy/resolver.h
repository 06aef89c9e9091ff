/* Looks names up outside, in the host's /etc/hosts and at its name servers. */
#pragma once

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
void resolver_start(void);

struct lookup;
/* `*slot` holds the lookup for as long as it is under way. Addresses and localhost are answered at
 * once, within this call. */
void lookup_start(struct lookup **slot, const struct host *host, lookup_done *done, void *context);
void lookup_abandon(struct lookup **slot); /* does nothing if `*slot` is NULL */
