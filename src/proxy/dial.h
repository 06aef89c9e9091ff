/* The only way out: judges a target, looks it up once, judges each address, connects to one that
 * passed, and logs the outcome. */
#pragma once

#include "proxy/journal.h"
#include "proxy/proxy.h"

enum dial_style {
    DIAL_STREAM, /* any bytes; an upstream proxy is asked for a tunnel */
    DIAL_HTTP,   /* plain requests, which an upstream proxy takes as they are */
};

struct dial_outcome {
    int fd; /* now the caller's, or -1, and then `record` says why */
    const struct log_record *record;
    const struct upstream *upstream; /* if `fd` talks to it, and not through it */
};

typedef void dial_done(void *context, const struct dial_outcome *outcome);

/* The listener's kind tells whether the rules apply, and on which side the target lies. `done` is
 * called once, from the event loop, and the dial is then gone. */
struct dial *dial_start(struct proxy *proxy, const struct service *listener,
                        const struct host *target, enum dial_style style, dial_done *done,
                        void *context);
void dial_cancel(struct dial *dial);
/* Before the helper exits: a name that was looked up has left the sandbox, connected or not. */
void dials_record_unfinished(struct proxy *proxy);

/* A record of something that came in on this listener. */
struct log_record record_for(const struct service *listener, enum verdict verdict,
                             const char *reason);
