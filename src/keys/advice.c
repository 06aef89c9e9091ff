/* Advises the user about the keys and logins that a command seems to lack. */
#include "keys/lender.h"

#include <errno.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/path.h"
#include "base/report.h"
#include "base/text.h"
#include "plan/homes.h"
#include "policy/lock.h"
#include "policy/values.h"

enum {
    TOKENLESS_LIMIT = 8
};

void advice_note(struct launch *launch, const struct helper_report *report)
{
    struct lender *lender = lender_of(launch);
    vec_each (known, &lender->tokenless)
        if (same(known->host, report->host)) {
            if (report->event == HELPER_UNAUTHORIZED)
                *known = *report;
            return;
        }
    if (lender->tokenless.count < TOKENLESS_LIMIT)
        vec_push(launch->pool, &lender->tokenless, *report);
}

static void advise_on(const struct launch *l, const struct helper_report *report)
{
    struct pool *pool = l->pool;
    uint16_t usual = same(report->text, "https") ? HTTPS_PORT : HTTP_PORT;
    const char *server =
        host_format(pool, &(struct host){HOST_NAME, report->host,
                                         .port = report->port == usual ? 0 : report->port});
    const char *name = name_from(pool, report->host, ID_MAX);
    const struct setting *lock = policy_forbids(&l->plan->facts->policy, KEY_URL, NULL);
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

/* Whether the caller's variable was kept out. One that a [credential] lends does not count. */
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

/* The mark lies among the repo's private copies, so that forget removes it. */
static bool is_first_time(const struct launch *l)
{
    AUTO_FOLDER struct folder repo = NO_FOLDER;
    const char *path = private_path(l->pool, l->state.path, l->plan->facts->repo, "+told-of-key");
    if (folder_make_path(path_parent(l->pool, path), &repo, &(struct error){0}) < 0)
        return true;
    AUTO_FD int mark = open_direct(repo.fd, path_name(path), O_WRONLY | O_CREAT | O_EXCL);
    return mark >= 0 || errno != EEXIST;
}

/* The path of a login that the agent made itself. An empty file is a placeholder's mount point. */
static const char *login_in(struct pool *pool, const struct policy *policy, const char *home)
{
    struct stat st;
    setting_each (login, policy, KEY_HOME_LOGIN)
        if (home && login->text && lstat(path_join(pool, home, login->text), &st) == 0 &&
            st.st_size)
            return path_join(pool, home, login->text);
    return NULL;
}

void warn_of_copied_login(struct planner *p)
{
    const char *copied = login_in(p->pool, p->policy, p->plan->skeleton);
    if (copied)
        planner_warn(p,
                     "the skeleton holds the login %s; its refresh token works once, so one copy "
                     "will log the others out; remove it, and use crewrt login or crewrt key set",
                     copied);
}

static void advise_to_log_in(const struct launch *l)
{
    const struct plan *plan = l->plan;
    const struct policy *policy = &plan->facts->policy;
    const char *login = "";
    strings names = {0};
    vec_each (c, &lending_of(plan)->credentials) {
        if (c->lent && (c->base_url_env || c->origin.layer == LAYER_BUILT_IN))
            return;
        if (c->origin.layer != LAYER_BUILT_IN || c->value)
            continue;
        if (c->login)
            login = pool_printf(l->pool, "crewrt login %s, or ", c->login);
        else if (c->from_env)
            vec_push(l->pool, &names, pool_printf(l->pool, "%s (for %s)", c->name, c->from_env));
    }
    if (names.count && network_of(plan)->rules.mode != NETWORK_NONE &&
        plan->facts->purpose == PURPOSE_RUN && !login_in(l->pool, policy, plan->skeleton) &&
        !login_in(l->pool, policy, plan->home_source))
        report_note("%s has no key and no login here; give every repo one with %screwrt key set %s",
                    plan->facts->agent, login, text_join(l->pool, &names, " or "));
}

int advise_before(struct launch *l)
{
    const char *home = l->plan->home_source;
    lender_of(l)->has_advised =
        lending_of(l->plan)->credentials.count && (!home || access(home, F_OK) < 0);
    if (lender_of(l)->has_advised)
        advise_to_log_in(l);
    return 0;
}

/* An agent cannot log in or out over a file of placeholders, and says only that it is read-only. */
static void advise_on_placeholder(const struct launch *l, bool failed)
{
    const strings *words = &l->plan->command;
    if (!strings_contain(words, "logout") && !(failed && strings_contain(words, "login")))
        return;
    vec_each (c, &lending_of(l->plan)->credentials)
        if (c->lent && c->login)
            report_note("crewrt keeps this login outside; log out with crewrt key remove %s, or in "
                        "again with crewrt login %s",
                        c->login, c->login);
        else if (c->lent && c->placeholder_file && c->source == SOURCE_STORED)
            report_note(
                "crewrt lends a key in place of a login; remove it with crewrt key remove %s",
                c->name);
        else if (c->lent && c->placeholder_file && c->source == SOURCE_VARIABLE)
            report_note("crewrt lends %s in place of a login; unset it first", c->from_env);
}

/* The helper cannot see a 401 inside a tunnel, so there only a failed command prompts advice. */
int advise_after(struct launch *l)
{
    const struct lender *lender = lender_of(l);
    int status = l->outcome.status;
    if (l->outcome.failed || l->outcome.timed_out)
        return 0;
    bool failed = status > 0 && status <= EXIT_SIGNALLED; /* git fails with 128 */
    vec_each (report, &lender->tokenless)
        if (failed || report->event == HELPER_UNAUTHORIZED)
            advise_on(l, report);
    advise_on_placeholder(l, failed);
    if (failed && !lender->has_advised)
        advise_to_log_in(l);
    const char *note =
        failed && status < EXIT_NOT_RUNNABLE && l->plan->facts->purpose == PURPOSE_RUN
            ? dropped_key(l->pool, &l->plan->facts->policy, &l->plan->environment)
            : NULL;
    if (note && is_first_time(l))
        report_note("%s", note);
    return 0;
}
