/* What the helper tells: lines in the run's log, and reports to the launcher. */
#pragma once

#include "proxy/proxy.h"

enum verdict {
    VERDICT_ALLOWED,
    VERDICT_DENIED,
    VERDICT_FAILED,
};

struct log_record { /* any pointer but `by` and `reason` may be NULL */
    const struct service *by;
    enum verdict verdict;
    const char *reason;
    const struct host *target;
    const struct host *entry; /* the one that decided */
    const struct in6_addr *address;
    const struct upstream *upstream;
    bool audited; /* an allowlist would have refused it */
};

/* Logs it, and reports a denial. */
void journal_record(const struct log_record *record);
/* For a denial: a sentence on what would change it. */
const char *journal_advice(struct pool *pool, const struct log_record *record);
/* Tells the launcher. `target` may be NULL. */
void journal_report(enum helper_event event, const struct host *target, const char *text);
/* Each text is sent once, and only the first few are. */
void journal_warn(const char *format, ...) PRINTF(1, 2);
void journal_finish(void);
