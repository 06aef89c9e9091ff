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
#include "keys/values.h"

enum {
    ANSWER_LIMIT = 32 << 20
};

/* Runs the helper for one of the subcommands in net/protocol.h. */
static int run_proxy_subcommand(const struct lender *lender, const char *subcommand,
                                const strings *operands, int input, buffer *answer,
                                struct error *err)
{
    const char *helper = network_of(lender->plan)->helper;
    strings words = {0};
    if (!helper)
        return fail(err, "the network helper " HELPER_DIR "/" HELPER " is missing; install it");
    vec_push(lender->pool, &words, HELPER);
    vec_push(lender->pool, &words, subcommand);
    vec_each (operand, operands)
        vec_push(lender->pool, &words, *operand);
    struct program program = {helper, words.items, .in = input};
    int status = input < 0 ? -1 : child_collect(lender->pool, program, ANSWER_LIMIT, answer);
    if (status < 0 || lseek(input, 0, SEEK_SET) < 0)
        return fail(err, "%m");
    return status ? fail(err, "%s", answer->count ? answer->items : HELPER " failed") : 0;
}

/* A store that someone's rule covers stays as that rule has it. */
static int fill_java_stores(const struct lender *lender, const char *authority,
                            struct mount_source *sources, struct error *err)
{
    const struct layout *layout = &lender->plan->layout;
    vec_each (path, &lending_of(lender->plan)->java_stores) {
        const struct mount *row = layout_mount_at(layout, *path);
        if (row->kind != MOUNT_TEXT || *row->text)
            continue;
        AUTO_FD int store = open_direct(AT_FDCWD, *path, O_RDONLY | O_NONBLOCK);
        if (run_proxy_subcommand(lender, HELPER_JAVA_STORE, &(strings){&authority, 1}, store,
                                 &sources[row - layout->mounts.items].bytes, err) < 0)
            return fail_within(err, "cannot add the run's authority to a copy of %s: ", *path);
    }
    return 0;
}

static int fill_bundle(struct lender *lender, struct mount_source *sources, struct error *err)
{
    const struct layout *layout = &lender->plan->layout;
    const struct lending *lending = lending_of(lender->plan);
    const struct mount *row = layout_mount_at(layout, lending->bundle);
    buffer *bundle = &sources[row - layout->mounts.items].bytes;
    if (row->kind != MOUNT_TEXT)
        return fail(
            err,
            "a credential needs %s for the run's authority, and %s covers it; remove that rule",
            lending->bundle, origin_text(lender->pool, &row->rule->origin));
    lender->identity = memfd_create("identity", MFD_CLOEXEC);
    if (run_proxy_subcommand(lender, HELPER_AUTHORITY, &lending->tls_hosts, lender->identity,
                             bundle, err) < 0)
        return fail_within(err, "cannot make the run's authority: ");
    if (fill_java_stores(lender, buffer_text(bundle), sources, err) < 0)
        return -1;
    buffer_add(lender->pool, bundle, lending->authorities, strlen(lending->authorities));
    return 0;
}

static int start_followers(struct lender *lender, struct error *err)
{
    const struct lending *lending = lending_of(lender->plan);
    AUTO_FD int sending = -1;
    vec_each (c, &lending->credentials) {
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
                               lender->values.items[c - lending->credentials.items], sending);
        if (pid < 0)
            return fail(err, "cannot start the process that renews [credential %s]: %m", c->name);
        vec_push(lender->pool, &lender->followers, pid);
    }
    return 0;
}

/* The helper's "lending". */
static json_t *describe(const struct launch *launch)
{
    const struct lender *lender = launch_part(launch, &keys_feature);
    const struct lending *lending = lending_of(lender->plan);
    json_t *keys = allocated(json_array());
    vec_each (c, &lending->credentials) {
        const char *value = lender->values.items[c - lending->credentials.items];
        for (size_t i = 0; value && i < c->urls.count; i++)
            json_array_append_new(
                keys, json_pack("{ss so ss ss ss so so so}", "name", c->name, "url",
                                json_text(c->urls.items[i]), "header", c->header, "value", value,
                                "placeholder", c->placeholder, "methods", json_texts(&c->methods),
                                "user", json_text(c->user), "prefix", json_text(c->prefix)));
    }
    return allocated(json_pack("{so si si so}", "keys", keys, "identity", lender->identity,
                               "renewals", lender->renewals, "scrubbed",
                               json_texts(&lending_of(lender->plan)->scrubbed_hosts)));
}

/* Fetches the values, and fills in the files of authorities. */
static int begin(struct launch *l)
{
    struct lender *lender = launch_part(l, &keys_feature);
    struct pool *pool = l->pool;
    const struct plan *plan = l->plan;
    struct error *err = l->err;
    const struct lending *lending = lending_of(plan);
    lender->pool = pool;
    lender->plan = plan;
    vec_each (c, &lending_of(plan)->credentials) {
        const char *value = c->lent ? c->value : NULL;
        if (c->lent && !value && !(value = key_fetch(pool, plan->facts, c, err)))
            return -1;
        vec_push(pool, &lender->values, value);
    }
    if (lending->key_advice && lending->is_first_run)
        report_note("%s", lending->key_advice);
    if (lending->bundle && fill_bundle(lender, l->sources, err) < 0)
        return -1;
    if (start_followers(lender, err) < 0)
        return -1;
    helper_of(l)->lending =
        (struct helper_lending){describe, lender_note, lender->identity, lender->renewals};
    return 0;
}

static int end(struct launch *l)
{
    struct lender *lender = launch_part(l, &keys_feature);
    vec_each (pid, &lender->followers)
        child_end(pid);
    fd_close(&lender->identity);
    fd_close(&lender->renewals);
    return 0;
}

const struct feature keys_feature = {
    .parse = keys_parse,
    .plan_part = PART(struct lending, .bundle = NULL),
    .plan = {[PLAN_WANT] = plan_credentials, [PLAN_VARIABLES] = plan_credential_variables},
    .run_part = PART(struct lender, -1, -1),
    .run = {[RUN_PREPARE] = begin, [RUN_CONCLUDE] = lender_advise, [RUN_CLOSE] = end},
};
