/* What is said at the end about the keys that a command seems to have lacked. */
#include "keys/lender.h"

#include "base/path.h"
#include "base/report.h"
#include "base/text.h"
#include "policy/lock.h"
#include "policy/values.h"

enum {
    TOKENLESS_LIMIT = 8
};

void lender_note(struct launch *launch, const struct helper_report *report)
{
    struct lender *lender = launch_part(launch, &keys_feature);
    vec_each (known, &lender->tokenless)
        if (same(known->host, report->host)) {
            if (report->event == HELPER_UNAUTHORIZED)
                *known = *report;
            return;
        }
    if (lender->tokenless.count < TOKENLESS_LIMIT)
        vec_push(lender->pool, &lender->tokenless, *report);
}

static void advise_on(const struct lender *lender, const struct helper_report *report)
{
    struct pool *pool = lender->pool;
    uint16_t usual = same(report->text, "https") ? 443 : 80;
    const char *server =
        host_format(pool, &(struct host){HOST_NAME, report->host,
                                         .port = report->port == usual ? 0 : report->port});
    const char *name = name_from(pool, report->host, ID_MAX);
    const struct setting *lock = policy_forbids(&lender->plan->facts->policy, KEY_URL, NULL);
    const char *cause =
        report->event == HELPER_UNAUTHORIZED
            ? pool_printf(pool, "%s answered 401 or 403: your token for it was kept out. To",
                          server)
            : pool_printf(pool,
                          "your token for %s was kept out. If it answered 401 or 403, then to",
                          server);
    if (lock) {
        report_note("%s lend it, %s", cause, lock_advice(pool, lock, KEY_URL));
        return;
    }
    report_note("%s lend it, run crewrt key set %s and add these lines to a policy (for a "
                "password, write user = NAME in place of header):",
                cause, name);
    report_detail("[credential %s]", name);
    report_detail("url = %s://%s", report->text, server);
    report_detail("header = Authorization: Bearer");
}

static bool is_run_as(const struct variables *run, const char *agent)
{
    return same(run->agent, agent) || same(path_name(run->command.items[0]), agent) ||
           (run->fetched && same(run->fetched, agent));
}

/* A key that a [credential] holds for the command was not dropped. */
static bool is_dropped(const struct policy *policy, const strings *inside, const char *name)
{
    const char *outside = environment_get(&policy->variables.caller->environment, name);
    setting_each (held, policy, KEY_FROM_ENV)
        if (same(held->text, name))
            return false;
    return outside && *outside && !environment_get(inside, name);
}

static const char *dropped_key(struct pool *pool, const struct policy *policy,
                               const strings *inside)
{
    const char *key = NULL;
    strings takers = {0};
    vec_each (file, &policy->files.list)
        vec_each (setting, &file->settings) {
            if (file->replaced ||
                (setting->key != KEY_AGENT_KEY && setting->key != KEY_AGENT_PACKAGE))
                continue;
            if (is_run_as(&policy->variables, setting->group))
                return NULL;
            if (!key && setting->key == KEY_AGENT_KEY && is_dropped(policy, inside, setting->raw))
                key = setting->raw;
            if (key && same(key, setting->raw))
                vec_push(pool, &takers, setting->group);
        }
    if (!key)
        return NULL;
    return pool_printf(pool,
                       "the command did not get %s; if it starts an agent (%s), give that name to "
                       "--agent, and the key stays outside; or %s",
                       key, text_join(pool, &takers, ", "),
                       policy_advice(pool, policy, KEY_ENV_KEEP, key,
                                     pool_printf(pool, "hand it over with --env %s", key)));
}

/* The answers in a tunnel cannot be seen, so there only a command that failed is a sign. */
int lender_advise(struct launch *l)
{
    const struct lender *lender = launch_part(l, &keys_feature);
    int status = l->outcome.status;
    if (l->outcome.failed || l->outcome.timed_out)
        return 0;
    const struct lending *lending = lending_of(lender->plan);
    bool failed = status > 0 && status <= EXIT_SIGNALLED; /* git fails with 128 */
    vec_each (report, &lender->tokenless)
        if (failed || report->event == HELPER_UNAUTHORIZED)
            advise_on(lender, report);
    if (failed && lending->key_advice && !lending->is_first_run)
        report_note("%s", lending->key_advice);
    const char *note =
        failed && status < EXIT_NOT_RUNNABLE && l->plan->facts->purpose == PURPOSE_RUN
            ? dropped_key(l->pool, &l->plan->facts->policy, &l->plan->environment)
            : NULL;
    if (note)
        report_note("%s", note);
    return 0;
}
