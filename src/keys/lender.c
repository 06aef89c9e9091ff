/* A run that lends nothing starts no process here, and opens nothing. */
#include "keys/lender.h"

#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/child.h"
#include "base/fd.h"
#include "base/report.h"
#include "base/text.h"
#include "keys/fetch.h"
#include "policy/lock.h"
#include "policy/values.h"

enum {
    ANSWER_LIMIT = 32 << 20,
    TOKENLESS_LIMIT = 8,
};

/* Runs the helper for one of the errands in net/protocol.h. */
static int send_on_errand(const struct lender *lender, const char *errand, const strings *operands,
                          int input, buffer *answer, struct error *err)
{
    const char *helper = lender->plan->network.helper;
    AUTO_FD int output = input < 0 ? -1 : memfd_create("answer", MFD_CLOEXEC);
    strings words = {0};
    int status = 0;
    if (!helper)
        return fail(err, "the network helper " HELPER_DIR "/" HELPER " is missing; install it");
    vec_push(lender->pool, &words, HELPER);
    vec_push(lender->pool, &words, errand);
    vec_each (operand, operands)
        vec_push(lender->pool, &words, *operand);
    pid_t pid = output < 0 ? -1 : child_fork();
    if (pid == 0) {
        if (dup2(input, STDIN_FILENO) >= 0 && dup2(output, STDOUT_FILENO) >= 0 &&
            fd_close_others(NULL, 0) == 0)
            execve(helper, (char *const *)words.items, (char *const[]){NULL});
        _exit(EXIT_REFUSED);
    }
    if (pid < 0 || waitpid(pid, &status, 0) < 0 || lseek(output, 0, SEEK_SET) < 0 ||
        lseek(input, 0, SEEK_SET) < 0 ||
        fd_read_all(lender->pool, output, ANSWER_LIMIT, answer) < 0)
        return fail(err, "%m");
    return status ? fail(err, "%s", answer->count ? answer->items : HELPER " failed") : 0;
}

/* A store that someone's rule covers stays as that rule has it. */
static int fill_java_stores(const struct lender *lender, const char *authority,
                            struct mount_source *sources, struct error *err)
{
    const struct layout *layout = &lender->plan->layout;
    vec_each (path, &lender->plan->network.lending.java_stores) {
        const struct mount *row = layout_mount_at(layout, *path);
        if (row->kind != MOUNT_TEXT || *row->text)
            continue;
        AUTO_FD int store = open_direct(AT_FDCWD, *path, O_RDONLY | O_NONBLOCK);
        if (send_on_errand(lender, HELPER_JAVA_STORE, &(strings){&authority, 1}, store,
                           &sources[row - layout->mounts.items].bytes, err) < 0)
            return fail_within(err, "cannot add the run's authority to a copy of %s: ", *path);
    }
    return 0;
}

static int fill_bundle(struct lender *lender, struct mount_source *sources, struct error *err)
{
    const struct layout *layout = &lender->plan->layout;
    const struct lending *lending = &lender->plan->network.lending;
    const struct mount *row = layout_mount_at(layout, lending->bundle);
    buffer *bundle = &sources[row - layout->mounts.items].bytes;
    if (row->kind != MOUNT_TEXT)
        return fail(
            err,
            "a credential needs %s for the run's authority, and %s covers it; remove that rule",
            lending->bundle, origin_text(lender->pool, &row->rule->origin));
    lender->identity = memfd_create("identity", MFD_CLOEXEC);
    if (send_on_errand(lender, HELPER_AUTHORITY, &lending->tls_hosts, lender->identity, bundle,
                       err) < 0)
        return fail_within(err, "cannot make the run's authority: ");
    if (fill_java_stores(lender, buffer_text(bundle), sources, err) < 0)
        return -1;
    buffer_add(lender->pool, bundle, lending->authorities, strlen(lending->authorities));
    return 0;
}

static int start_followers(struct lender *lender, struct error *err)
{
    const struct network *net = &lender->plan->network;
    AUTO_FD int sending = -1;
    vec_each (c, &net->credentials) {
        int pair[2];
        if (!c->lent || c->source == SOURCE_VARIABLE)
            continue;
        if (sending < 0) {
            if (socketpair(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0, pair) < 0)
                return fail(err, "cannot make a socket: %m");
            lender->renewals = pair[0];
            sending = pair[1];
        }
        pid_t pid = key_follow(lender->plan->facts, c,
                               lender->values.items[c - net->credentials.items], sending);
        if (pid < 0)
            return fail(err, "cannot start the process that renews [credential %s]: %m", c->name);
        vec_push(lender->pool, &lender->followers, pid);
    }
    return 0;
}

int lender_begin(struct lender *lender, struct pool *pool, const struct plan *plan,
                 struct mount_source *sources, struct error *err)
{
    const struct lending *lending = &plan->network.lending;
    lender->pool = pool;
    lender->plan = plan;
    vec_each (c, &plan->network.credentials) {
        const char *value = c->lent ? c->value : NULL;
        if (c->lent && !value && !(value = key_fetch(pool, plan->facts, c, err)))
            return -1;
        vec_push(pool, &lender->values, value);
    }
    if (lending->key_advice && lending->is_first_run)
        report_note("%s", lending->key_advice);
    if (lending->bundle && fill_bundle(lender, sources, err) < 0)
        return -1;
    return start_followers(lender, err);
}

json_t *lender_describe(const struct lender *lender)
{
    const struct network *net = &lender->plan->network;
    json_t *keys = allocated(json_array());
    vec_each (c, &net->credentials) {
        const char *value = lender->values.items[c - net->credentials.items];
        for (size_t i = 0; value && i < c->urls.count; i++)
            json_array_append_new(
                keys, json_pack("{ss so ss ss ss so so so}", "name", c->name, "url",
                                json_text(c->urls.items[i]), "header", c->header, "value", value,
                                "placeholder", c->placeholder, "methods", json_texts(&c->methods),
                                "user", json_text(c->user), "prefix", json_text(c->prefix)));
    }
    return allocated(json_pack("{so si si so}", "keys", keys, "identity", lender->identity,
                               "renewals", lender->renewals, "scrubbed",
                               json_texts(&lender->plan->scrubbed_hosts)));
}

void lender_note(struct lender *lender, const struct helper_report *report)
{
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

/* The answers in a tunnel cannot be seen, so there only a command that failed is a sign. */
void lender_advise(const struct lender *lender, int status)
{
    const struct lending *lending = &lender->plan->network.lending;
    bool failed = status > 0 && status <= EXIT_SIGNALLED; /* git fails with 128 */
    vec_each (report, &lender->tokenless)
        if (failed || report->event == HELPER_UNAUTHORIZED)
            advise_on(lender, report);
    if (failed && lending->key_advice && !lending->is_first_run)
        report_note("%s", lending->key_advice);
}

void lender_close(struct lender *lender)
{
    vec_each (pid, &lender->followers)
        child_end(pid);
    fd_close(&lender->identity);
    fd_close(&lender->renewals);
}
