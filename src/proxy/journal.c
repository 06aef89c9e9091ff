/* Writes the log and the reports. A line is written at once, so a killed helper loses none. */
#include "proxy/journal.h"

#include <stdio.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/json.h"
#include "base/text.h"

enum {
    WARNING_LIMIT = 16,
    LINE_LIMIT = 8192,
    /* The log fills in three steps, so that noise cannot push out what matters. */
    REPEATS_UNTIL = LOG_LIMIT / 2,
    ALLOWED_UNTIL = LOG_LIMIT / 4 * 3,
    DENIED_UNTIL = LOG_LIMIT - LINE_LIMIT,
};

static struct {
    off_t size;
    json_int_t omitted;
    json_t *logged, *warned; /* sets, each made when it is first needed */
} journal;

static const char *const verdict_names[] = {"allowed", "denied", "failed"};
static const char *const way_names[] = {
    [LISTEN_PROXY] = "proxy",     [LISTEN_RESOLVER] = "lookup", [LISTEN_BY_NAME] = "name",
    [LISTEN_FORWARD] = "forward", [LISTEN_PUBLISH] = "publish", [LISTEN_CREDENTIAL] = "credential",
};

void journal_report(enum helper_event event, const struct host *target, const char *text)
{
    struct helper_report report = {.event = (uint16_t)event, .port = target ? target->port : 0};
    (void)snprintf(report.host, sizeof(report.host), "%s", target ? target->name : "");
    (void)snprintf(report.text, sizeof(report.text), "%s", text);
    (void)fd_send(proxy.launcher, &report, sizeof(report), -1);
}

static bool add_if_new(json_t **set, const char *text)
{
    *set = *set ? *set : allocated(json_object());
    return !json_object_get(*set, text) && json_object_set_nocheck(*set, text, json_null()) == 0;
}

void journal_warn(const char *format, ...)
{
    AUTO_POOL struct pool pool = {0};
    va_list args;
    va_start(args, format);
    const char *text = pool_vprintf(&pool, format, args);
    va_end(args);
    if (json_object_size(journal.warned) < WARNING_LIMIT && add_if_new(&journal.warned, text))
        journal_report(HELPER_WARNING, NULL, text);
}

static void write_line(json_t *line)
{
    if (json_write(proxy.log, allocated(line), JSON_COMPACT) < 0) {
        journal_warn("the network log is incomplete: %m");
        proxy.log = -1;
    }
    journal.size = lseek(proxy.log, 0, SEEK_CUR);
}

static bool fits_in_log(struct pool *pool, const struct log_record *record)
{
    bool matters = record->verdict == VERDICT_DENIED || record->audited;
    if (journal.size >= (matters ? DENIED_UNTIL : ALLOWED_UNTIL))
        return false;
    const char *key = pool_printf(pool, "%s %s", verdict_names[record->verdict],
                                  record->target ? host_format(pool, record->target) : "");
    return add_if_new(&journal.logged, key) || journal.size < REPEATS_UNTIL;
}

/* The allow entry that is missing, or NULL. */
static const char *remedy_for(struct pool *pool, const struct log_record *record)
{
    if (record->verdict == VERDICT_DENIED && record->target && !record->entry)
        return host_remedy(pool, record->target, record->address);
    return record->audited ? host_remedy(pool, record->target, NULL) : NULL;
}

/* Where the lock is that forbids the record's remedy, or NULL. */
static const char *lock_on(const struct log_record *record)
{
    const struct in6_addr *address = record->address ? record->address : &record->target->address;
    bool is_loopback = same(record->target->name, "localhost") ||
                       ((record->address || record->target->kind == HOST_ADDRESS) &&
                        address_classify(address) == ADDRESS_LOOPBACK);
    return is_loopback && !proxy.locked ? proxy.loopback_locked : proxy.locked;
}

void journal_record(const struct log_record *record)
{
    AUTO_POOL struct pool pool = {0};
    const struct host *target = record->target;
    if (record->verdict == VERDICT_DENIED && target)
        journal_report(HELPER_DENIED, target, record->reason);
    if (proxy.log < 0)
        return;
    if (!fits_in_log(&pool, record)) {
        journal.omitted++;
        return;
    }
    const char *remedy = remedy_for(&pool, record), *lock = remedy ? lock_on(record) : NULL;
    const char *address = record->address ? address_format(&pool, record->address) : NULL;
    const char *entry = record->entry ? host_format(&pool, record->entry) : NULL;
    /* A member whose format has a * is left out if its value is NULL. */
    write_line(json_pack(
        "{ss ss ss ss* so* ss* so ss* ss* so* ss* so*}", "time", format_time(&pool, time(NULL)),
        "verdict", verdict_names[record->verdict], "via", way_names[record->by->kind], "host",
        target ? target->name : NULL, "port", target ? json_integer(target->port) : NULL, "address",
        address, "reason", json_text(record->reason), "entry", entry, lock ? "locked" : "suggest",
        lock ? lock : remedy, "audit", record->audited ? json_true() : NULL, "credential",
        record->by->credential.name, "upstream", record->upstream ? json_true() : NULL));
}

const char *journal_advice(struct pool *pool, const struct log_record *record)
{
    const char *remedy = remedy_for(pool, record);
    if (!remedy)
        return pool_printf(pool, "It is this line of [network]: deny = %s",
                           host_format(pool, record->entry));
    if (lock_on(record))
        return pool_printf(pool, "To reach it, ask the admin, since %s locks the policy",
                           lock_on(record));
    return pool_printf(pool,
                       "To reach it, add to [network]: allow = %s or, for this run, type outside "
                       "the sandbox: crewrt grant %s --allow-host %s",
                       remedy, proxy.run, text_for_shell(pool, remedy));
}

void journal_finish(void)
{
    if (proxy.log >= 0 && journal.omitted)
        write_line(json_pack("{ss ss ss sI}", "time", format_time(&proxy.pool, time(NULL)),
                             "verdict", "omitted", "reason", "the log is full", "count",
                             journal.omitted));
}
