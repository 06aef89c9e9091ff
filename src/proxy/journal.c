/* Writes the log and the reports. A line is written at once, so a killed helper loses none. */
#include "proxy/journal.h"

#include <stdio.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/json.h"
#include "base/text.h"
#include "proxy/proxy.h"

enum {
    WARNING_LIMIT = 16,
    LINE_LIMIT = 8192,
    /* The log fills in three steps, so that noise cannot push out what matters. */
    REPEATS_UNTIL = LOG_LIMIT / 2,
    ALLOWED_UNTIL = LOG_LIMIT / 4 * 3,
    DENIED_UNTIL = LOG_LIMIT - LINE_LIMIT,
};

struct journal {
    const struct config *config;
    int log; /* -1 if there is none, or a write has failed */
    off_t size;
    json_int_t omitted;
    json_t *logged, *warned; /* sets */
};

static const char *const verdict_names[] = {"allowed", "denied", "failed"};

struct journal *journal_new(struct pool *pool, const struct config *config)
{
    struct journal *journal = pool_alloc(pool, sizeof(*journal));
    journal->config = config;
    journal->log = -1;
    journal->logged = allocated(json_object());
    journal->warned = allocated(json_object());
    return journal;
}

void journal_open(struct journal *journal, int log)
{
    journal->log = log;
}

void journal_report(const struct journal *journal, enum helper_event event,
                    const struct host *target, const char *text)
{
    struct helper_report report = {.event = (uint16_t)event, .port = target ? target->port : 0};
    (void)snprintf(report.host, sizeof(report.host), "%s", target ? target->name : "");
    (void)snprintf(report.text, sizeof(report.text), "%s", text);
    (void)fd_send(journal->config->launcher, &report, sizeof(report), -1);
}

static bool add_if_new(json_t *set, const char *text)
{
    return !json_object_get(set, text) && json_object_set_new_nocheck(set, text, json_null()) == 0;
}

void journal_warn(struct journal *journal, const char *format, ...)
{
    AUTO_POOL struct pool pool = {0};
    va_list args;
    va_start(args, format);
    const char *text = pool_vprintf(&pool, format, args);
    va_end(args);
    if (json_object_size(journal->warned) < WARNING_LIMIT && add_if_new(journal->warned, text))
        journal_report(journal, HELPER_WARNING, NULL, text);
}

static void set_text(json_t *line, const char *key, const char *text)
{
    if (text)
        json_object_set_new(line, key, json_text(text));
}

static json_t *begin_line(struct pool *pool, const char *verdict)
{
    json_t *line = allocated(json_object());
    set_text(line, "time", format_time(pool, time(NULL)));
    set_text(line, "verdict", verdict);
    return line;
}

static void write_line(struct journal *journal, json_t *line)
{
    if (json_write(journal->log, line, JSON_COMPACT) < 0) {
        journal_warn(journal, "the network log is incomplete: %m");
        journal->log = -1;
        return;
    }
    journal->size = lseek(journal->log, 0, SEEK_CUR);
}

static bool fits_in_log(struct journal *journal, struct pool *pool, const struct log_record *record)
{
    bool matters = record->verdict == VERDICT_DENIED || record->audited;
    if (journal->size >= (matters ? DENIED_UNTIL : ALLOWED_UNTIL))
        return false;
    const char *key = pool_printf(pool, "%s %s", verdict_names[record->verdict],
                                  record->target ? host_format(pool, record->target) : "");
    return add_if_new(journal->logged, key) || journal->size < REPEATS_UNTIL;
}

/* Where the lock is that forbids the record's remedy, or NULL. */
static const char *lock_on(const struct config *config, const struct log_record *record)
{
    if (!record->remedy)
        return NULL;
    const struct in6_addr *address = record->address ? record->address : &record->target->address;
    bool is_loopback = same(record->target->name, "localhost") ||
                       ((record->address || record->target->kind == HOST_ADDRESS) &&
                        address_classify(address) == ADDRESS_LOOPBACK);
    return is_loopback && !config->locked ? config->loopback_locked : config->locked;
}

void journal_record(struct journal *journal, const struct log_record *record)
{
    AUTO_POOL struct pool pool = {0};
    if (record->verdict == VERDICT_DENIED && record->target)
        journal_report(journal, HELPER_DENIED, record->target, record->reason);
    if (journal->log < 0)
        return;
    if (!fits_in_log(journal, &pool, record)) {
        journal->omitted++;
        return;
    }
    json_t *line = begin_line(&pool, verdict_names[record->verdict]);
    set_text(line, "via", record->via);
    if (record->target) {
        set_text(line, "host", record->target->name);
        json_object_set_new(line, "port", json_integer(record->target->port));
    }
    set_text(line, "address", record->address ? address_format(&pool, record->address) : NULL);
    set_text(line, "reason", record->reason);
    set_text(line, "entry", record->entry ? host_format(&pool, record->entry) : NULL);
    const char *lock = lock_on(journal->config, record);
    set_text(line, lock ? "locked" : "suggest", lock ? lock : record->remedy);
    if (record->audited)
        json_object_set_new(line, "audit", json_true());
    set_text(line, "credential", record->credential);
    if (record->upstream)
        json_object_set_new(line, "upstream", json_true());
    write_line(journal, line);
}

const char *journal_advice(const struct journal *journal, struct pool *pool,
                           const struct log_record *record)
{
    const struct config *config = journal->config;
    if (!record->remedy)
        return pool_printf(pool, "It is this line of [network]: deny = %s",
                           host_format(pool, record->entry));
    if (lock_on(config, record))
        return pool_printf(pool, "To reach it, ask the admin, since %s locks the policy",
                           lock_on(config, record));
    return pool_printf(
        pool,
        "To reach it, add to [network]: allow = %s or, for this run, type outside the "
        "sandbox: crewrt grant %s --allow-host %s",
        record->remedy, config->run, text_for_shell(pool, record->remedy));
}

void journal_finish(struct journal *journal)
{
    AUTO_POOL struct pool pool = {0};
    if (journal->log < 0 || !journal->omitted)
        return;
    json_t *line = begin_line(&pool, "omitted");
    set_text(line, "reason", "the log is full");
    json_object_set_new(line, "count", json_integer(journal->omitted));
    write_line(journal, line);
}
