/* The helper's output: lines in the run's log, and reports to the launcher. */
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
    const struct host *entry; /* the allow or deny entry that decided */
    const struct in6_addr *address;
    const struct upstream *upstream;
    bool audited; /* an allowlist would have refused it */
};

/* Logs the record, and reports a denial to the launcher. */
void journal_record(const struct log_record *record);
/* Returns a sentence on what would lift a denial. */
const char *journal_advice(struct pool *pool, const struct log_record *record);
/* Tells the launcher. `target` may be NULL. */
void journal_report(enum helper_event event, const struct host *target, const char *text);
/* Sends the launcher a warning. Repeats are dropped, and so are all after the first few. */
void journal_warn(const char *format, ...) PRINTF(1, 2);
void journal_finish(void);
