/* The only way out: judges a target, looks it up once, judges each address, connects to one that
 * passed, and logs the outcome. */
#pragma once

#include "proxy/journal.h"

/* `fd` is now the caller's; or it is -1, and `record` says why. */
typedef void dial_done(void *context, int fd, const struct log_record *record);

/* The kind of `by` tells whether the rules apply, and on which side the target lies. An upstream
 * proxy gets a `plain_http` request as it is, and is asked for a tunnel otherwise. `done` is called
 * once, from the event loop, and the dial is then freed. */
struct dial *dial_start(const struct service *by, const struct host *target, bool plain_http,
                        dial_done *done, void *context);
/* Logs the dial as failed for this reason, and does not call `done`. */
void dial_cancel(struct dial *dial, const char *reason);
bool dials_are_under_way(void);
/* Logs the dials under way at the exit, since even a lookup has sent a name out of the sandbox. */
void dials_record_unfinished(void);
