/* What the helper tells: lines in the run's log, and reports to the launcher. */
#pragma once

#include "proxy/config.h"

enum verdict {
    VERDICT_ALLOWED,
    VERDICT_DENIED,
    VERDICT_FAILED,
};

struct log_record { /* any pointer but `via` and `reason` may be NULL */
    enum verdict verdict;
    const char *via, *reason;
    const struct host *target;
    const struct in6_addr *address;
    const struct host *entry; /* the one that decided */
    const char *remedy;       /* the allow entry that is missing */
    const char *credential;
    bool upstream;
    bool audited; /* an allowlist would have refused it */
};

struct journal *journal_new(struct pool *pool, const struct config *config);
void journal_open(struct journal *journal, int log);
/* Logs it, and reports a denial. */
void journal_record(struct journal *journal, const struct log_record *record);
/* For a denial: a sentence on what would change it. */
const char *journal_advice(const struct journal *journal, struct pool *pool,
                           const struct log_record *record);
/* Tells the launcher. `target` may be NULL. */
void journal_report(const struct journal *journal, enum helper_event event,
                    const struct host *target, const char *text);
/* Each text is sent once, and only the first few are. */
void journal_warn(struct journal *journal, const char *format, ...) PRINTF(2, 3);
void journal_finish(struct journal *journal);
