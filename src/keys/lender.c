/* Keeps the values current, and passes them to the helper. A run that lends nothing, or only the
 * values of variables, starts no process here and sets no timer. */
#include "keys/lender.h"

#include <sys/param.h>

#include "base/clock.h"
#include "base/report.h"
#include "base/text.h"
#include "keys/logins.h"
#include "keys/values.h"

enum {
    POLL_MS = 200,
    RETRY_SECONDS = 30,
    LONGEST_PAUSE_SECONDS = 365 * 24 * 3600,
    FORCED_SECONDS = 60,              /* between renewals for a 401, which may have another cause */
    FILE_FAILURES_BEFORE_WARNING = 5, /* a file is empty or gone for a moment while it is saved */
};

static bool is_in_file(const struct credential *c)
{
    return c->source == SOURCE_FILE || c->source == SOURCE_STORED;
}

static void prefix_with_source(struct pool *pool, const struct credential *c, struct error *err)
{
    if (!c->login)
        error_prefix(err, "%s: [credential %s]: ", origin_text(pool, &c->source_origin), c->name);
}

/* A helper that starts later gets the value with its configuration. */
static void send_value(struct launch *l, struct loan *loan, const char *value)
{
    AUTO_POOL struct pool scratch = {0};
    if (!same(value, loan->value))
        loan->value = pool_strdup(l->pool, value);
    (void)channel_add(helper_of(l)->channel, ADD_VALUE,
                      pool_printf(&scratch, "%s=%s", loan->credential->name, value), -1,
                      &(struct error){0});
}

/* Applies the outcome of reading or fetching the value again. A NULL value comes with `err`. */
static void update_value(struct launch *l, struct loan *loan, const char *value, struct error *err)
{
    const struct credential *c = loan->credential;
    loan->failures = value ? 0 : loan->failures + 1;
    if (loan->failures == (is_in_file(c) ? FILE_FAILURES_BEFORE_WARNING : 1)) {
        prefix_with_source(l->pool, c, err);
        report_warning("%s%s", err->text, c->login ? "" : "; its last value stays in use");
    }
    if (value && !same(value, loan->value))
        send_value(l, loan, value);
}

static void end_fetch(struct launch *l, struct loan *loan)
{
    AUTO_POOL struct pool scratch = {0};
    const struct credential *c = loan->credential;
    struct error err;
    const char *value = fetch_finish(&scratch, &loan->fetch, &err);
    uint64_t pause = value ? (c->login ? 0 : c->refresh) : MIN(c->refresh, RETRY_SECONDS);
    loan->not_before = time(NULL) + (time_t)MIN(MAX(pause, 1), LONGEST_PAUSE_SECONDS);
    if (c->login && (!value || same(value, loan->value)))
        send_value(l, loan, loan->value);
    update_value(l, loan, value, &err);
}

static void begin_fetch(struct launch *l, struct loan *loan)
{
    struct error err;
    if (fetch_start(l->pool, l->plan, loan->credential, loan->value, &loan->fetch, &err) == 0)
        return;
    loan->not_before = time(NULL) + RETRY_SECONDS;
    update_value(l, loan, NULL, &err);
}

/* Another run may have renewed the login. */
static void poll_login(struct launch *l, struct pool *scratch, struct loan *loan)
{
    struct login login;
    struct error err;
    if (login_read(scratch, loan->credential, &login, &err) < 0)
        update_value(l, loan, NULL, &err);
    else if (!same(login.access, loan->value))
        update_value(l, loan, login.access, &err);
    else if (time(NULL) >= MAX(login.renew_at, loan->not_before))
        begin_fetch(l, loan);
}

static bool can_change(const struct credential *c)
{
    bool is_fetched = c->source == SOURCE_PIPE || c->source == SOURCE_COMMAND;
    return is_in_file(c) || c->login || (is_fetched && c->refresh != NO_LIMIT);
}

static void poll_sources(void *launch)
{
    struct lender *lender = lender_of(launch);
    vec_each (loan, &lender->loans) {
        AUTO_POOL struct pool scratch = {0};
        const struct credential *c = loan->credential;
        struct error err;
        if (loan->fetch.pid && fetch_is_done(&loan->fetch))
            end_fetch(launch, loan);
        if (loan->fetch.pid || !can_change(c))
            continue;
        if (is_in_file(c))
            update_value(launch, loan, credential_read_file(&scratch, c, &err), &err);
        else if (c->login)
            poll_login(launch, &scratch, loan);
        else if (time(NULL) >= loan->not_before)
            begin_fetch(launch, loan);
    }
    lender->next_poll = now_ms() + POLL_MS;
}

static void on_report(struct launch *l, const struct helper_report *report)
{
    if (report->event != HELPER_KEY_REFUSED) {
        advice_note(l, report);
        return;
    }
    vec_each (loan, &lender_of(l)->loans) {
        if (!loan->credential->login || !same(loan->credential->name, report->text) ||
            loan->fetch.pid)
            continue;
        if (time(NULL) - loan->forced_at < FORCED_SECONDS) {
            send_value(l, loan, loan->value);
        } else {
            loan->forced_at = time(NULL);
            begin_fetch(l, loan);
        }
    }
}

/* Builds the "lending" member of the helper's configuration; see net/protocol.h. */
static json_t *lending_json(const struct launch *l)
{
    json_t *keys = allocated(json_array());
    vec_each (loan, &lender_of(l)->loans) {
        const struct credential *c = loan->credential;
        vec_each (url, &c->urls)
            json_array_append_new(
                keys, json_pack("{ss so ss ss ss so so so sb sb}", "name", c->name, "url",
                                json_text(*url), "header", c->header, "value", loan->value,
                                "placeholder", c->placeholder, "methods", json_texts(&c->methods),
                                "user", json_text(c->user), "prefix", json_text(c->prefix),
                                "on_demand", c->on_demand, "renewable", c->login != NULL));
    }
    return allocated(json_pack("{so so so}", "keys", keys, "identity",
                               json_text(lender_of(l)->identity), "scrubbed",
                               json_texts(&lending_of(l->plan)->scrubbed_hosts)));
}

/* The start waits only for a value that is missing, or for a login that has expired. */
static int first_value(struct launch *l, struct loan *loan)
{
    const struct credential *c = loan->credential;
    struct login login;
    if (c->login && login_read(l->pool, c, &login, l->err) == 0 && time(NULL) >= login.expires) {
        loan->value = login.access;
        begin_fetch(l, loan);
        if (loan->fetch.pid)
            end_fetch(l, loan);
    }
    if (loan->value)
        return 0;
    if (fetch_start(l->pool, l->plan, c, NULL, &loan->fetch, l->err) < 0 ||
        !(loan->value = fetch_finish(l->pool, &loan->fetch, l->err))) {
        prefix_with_source(l->pool, c, l->err);
        return -1;
    }
    loan->not_before = time(NULL) + (time_t)MIN(c->refresh, LONGEST_PAUSE_SECONDS);
    return 0;
}

/* Values are fetched before the run takes its locks, so that other runs need not wait. */
static int begin(struct launch *l)
{
    struct lender *lender = lender_of(l);
    helper_of(l)->lending = (struct helper_lending){lending_json, on_report};
    vec_each (c, &lending_of(l->plan)->credentials) {
        if (!c->lent)
            continue;
        vec_push(l->pool, &lender->loans, (struct loan){c, c->value});
        if (first_value(l, vec_last(&lender->loans)) < 0)
            return -1;
        if (can_change(c))
            lender->next_poll = now_ms() + POLL_MS;
    }
    if (lender->next_poll)
        launch_await(l, (struct awaited){.at = &lender->next_poll, .handle = poll_sources});
    return 0;
}

/* A renewal that has just failed is reported, since it may be why the command ended. */
static int conclude(struct launch *l)
{
    vec_each (loan, &lender_of(l)->loans)
        if (loan->fetch.pid && fetch_is_done(&loan->fetch))
            end_fetch(l, loan);
    return advise_after(l);
}

const struct feature keys_feature = {
    .parse = keys_parse,
    .plan_part = PART(struct lending, .bundle = NULL),
    .plan = {[PLAN_WANT] = plan_credentials, [PLAN_VARIABLES] = plan_credential_variables},
    .run_part = PART(struct lender, .identity = NULL),
    .run = {[RUN_CHECK] = begin,
            [RUN_CLAIM] = advise_before,
            [RUN_PREPARE] = authority_install,
            [RUN_CONCLUDE] = conclude},
};
