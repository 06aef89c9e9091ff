/* The only way out: judges a target, looks it up once, judges each address, connects to one that
 * passed, and logs the outcome. */
#pragma once

#include "proxy/journal.h"

/* `fd` is now the caller's; or it is -1, and `record` says why. */
typedef void dial_done(void *context, int fd, const struct log_record *record);

/* The kind of `by` tells whether the rules apply, and on which side the target lies. An upstream
 * proxy takes `plain_http` as it is, and is asked for a tunnel otherwise. `done` is called once,
 * from the event loop, and the dial is then gone. */
struct dial *dial_start(const struct service *by, const struct host *target, bool plain_http,
                        dial_done *done, void *context);
/* Logs it as failed for this reason, and does not call `done`. */
void dial_cancel(struct dial *dial, const char *reason);
bool dials_are_under_way(void);
/* Before the helper exits: a name that was looked up has left the sandbox, connected or not. */
void dials_record_unfinished(void);
