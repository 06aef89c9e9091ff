/* Finds the verb, and turns its result into an exit status. */
#include <ctype.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/account.h"
#include "base/path.h"
#include "base/text.h"
#include "cli/draft.h"
#include "cli/options.h"
#include "doctor/diagnose.h"
#include "records/audit.h"

#define SEE_ALSO "For more details see crewrt(1) and crewrt-policy(5)."

/* clang-format off */
static const struct verb_info verbs[] = {
    {"run", "[--] COMMAND [ARG...]", verb_run, TAKES_RUN, "", "run a command in a sandbox"},
    {"ps", "", verb_ps, NEEDS_FACTS, "json all", "list the running sandboxes"},
    {"exec", "[RUN] [--] COMMAND [ARG...]", verb_exec, TAKES_COMMAND | TAKES_OPERANDS | NEEDS_FACTS, "draft", "run another command in a running sandbox"},
    {"stop", "RUN... | --repo ID", verb_stop, TAKES_OPERANDS | NEEDS_FACTS, "json kill-after", "end running sandboxes"},
    {"grant", "[RUN]", verb_grant, TAKES_OPERANDS | NEEDS_FACTS, "json write read allow-host forward publish", "open a host, a port or a path to a running sandbox"},
    {"shim", "[AGENT...]", verb_shim, TAKES_OPERANDS, "json remove", "make an agent's bare name start it in a sandbox"},
    {"explain", "[-- COMMAND]", verb_explain, TAKES_RUN | NEEDS_FACTS, "json path host user", "print what run would do, and why"},
    {"check", "[FILE...]", verb_check, TAKES_OPERANDS, "json user workspace strict", "report errors and likely mistakes in policy files"},
    {"doctor", "", verb_doctor, 0, "json probe", "try a sandbox, and say what this host lacks"},
    {"cache path", "", verb_cache_path, NEEDS_FACTS, "", "print where a repo's package cache is"},
    {"cache list", "", verb_cache_list, NEEDS_FACTS, "json all", "list the caches"},
    {"cache clean", "", verb_cache_clean, NEEDS_FACTS, "all", "remove a repo's cache"},
    {"cache gc", "", verb_cache_gc, NEEDS_FACTS, "json dry-run", "remove what is idle, stale or over the size limit"},
    {"cache warm", "--workspace DIR -- COMMAND", verb_cache_warm, TAKES_RUN, "", "fill the base that all caches start from"},
    {"login", "AGENT [-- ARG...]", verb_login, TAKES_OPERANDS | NEEDS_FACTS, "json", "log an agent in once, for every repo"},
    {"key set", "NAME", verb_key_set, TAKES_OPERANDS, "json", "store a credential's value, from standard input"},
    {"key list", "", verb_key_list, 0, "json", "list the stored keys and logins"},
    {"key remove", "NAME", verb_key_remove, TAKES_OPERANDS, "json", "remove a stored key or login"},
    {"draft list", "", verb_draft_list, NEEDS_FACTS, "json", "list the drafts"},
    {"draft diff", "NAME [PATH...]", verb_draft_diff, TAKES_OPERANDS, "json patch stat", "list a draft's changes that the checkout lacks"},
    {"draft apply", "NAME [PATH...]", verb_draft_apply, TAKES_OPERANDS, "json reviewed", "merge a draft's changes into the checkout"},
    {"draft update", "NAME", verb_draft_update, TAKES_OPERANDS, "json", "merge the checkout's changes into a draft"},
    {"draft drop", "NAME...", verb_draft_drop, TAKES_OPERANDS | NEEDS_FACTS, "json now", "remove drafts; one with work left is kept for a week"},
    {"draft restore", "NAME", verb_draft_restore, TAKES_OPERANDS | NEEDS_FACTS, "json", "bring back a dropped draft"},
    {"forget", "--repo ID", verb_forget, NEEDS_FACTS, "json dry-run", "remove a repo's homes, caches, logs and other state"},
    {"log", "[RUN]", verb_log, TAKES_OPERANDS | NEEDS_FACTS, "json suggest", "print the hosts and files that a run asked for"},
};
/* clang-format on */

static void print_usage(const struct verb_info *info)
{
    print_line(" crewrt %s [OPTIONS]%s%s", info->name, *info->synopsis ? " " : "", info->synopsis);
}

static int print_help(void)
{
    print_line("Usage:");
    array_each (info, verbs)
        print_usage(info);
    print_paragraph("Run a coding agent in a sandbox, with its own workspace, cache and home.");
    print_paragraph("Commands:");
    array_each (info, verbs)
        print_line(" %-14s %s", info->name, info->help);
    options_print(NULL);
    print_line(" -V, --%-25s%s", "version", "print the version");
    print_paragraph("Examples:");
    print_line(" crewrt run -- claude");
    print_line(" crewrt run --deny .env --allow-host @registries -- bun install");
    print_line(" crewrt run --draft fix -- claude");
    print_line(" crewrt explain --path ~/.ssh");
    print_paragraph("Exit status: the command's own, or 128+N for signal N; 124 time-out;");
    print_line("125 crewrt refused or failed; 126 not runnable; 127 not found.");
    print_paragraph(SEE_ALSO);
    return 0;
}

static int print_verb_help(struct pool *pool, const struct verb_info *info)
{
    print_line("Usage:");
    print_usage(info);
    print_paragraph(
        pool_printf(pool, "%c%s.", toupper((unsigned char)*info->help), info->help + 1));
    options_print(info);
    print_paragraph(SEE_ALSO);
    return 0;
}

/* The verbs that follow a first word such as cache; none if it is a verb by itself. */
static strings verbs_after(struct pool *pool, const char *first)
{
    strings names = {0};
    array_each (info, verbs) {
        const char *rest = after_prefix(info->name, first);
        if (rest && *rest == ' ')
            vec_push(pool, &names, rest + 1);
    }
    return names;
}

static int fail_unknown(struct pool *pool, const char *name, struct error *err)
{
    const char *first = pool_strndup(pool, name, strcspn(name, " "));
    strings names = verbs_after(pool, first);
    if (names.count && same(name, first))
        return fail(err, "%s needs one of %s; see crewrt --help", first,
                    text_join(pool, &names, ", "));
    if (names.count)
        return fail(err, "unknown command '%s'; after %s comes one of %s", name, first,
                    text_join(pool, &names, ", "));
    array_each (info, verbs)
        vec_push(pool, &names, info->name);
    if (*name == '-')
        return fail(err, "options come after the command, as in crewrt run %.*s ...",
                    (int)strcspn(name, "="), name);
    const char *nearest = text_nearest(name, &names);
    if (nearest)
        return fail(err, "unknown command '%s'; did you mean '%s'?", name, nearest);
    return fail(err,
                "unknown command '%s'; to run it, write crewrt run -- %s, or see crewrt --help",
                name, name);
}

static int run_verb(struct invocation *in, const struct verb_info *info, strings words,
                    struct error *err)
{
    if (options_parse(in, info, words, err) < 0 ||
        (in->user && !(in->caller = account_assume(in->pool, in->user, in->caller, err))))
        return -1;
    if (in->help)
        return print_verb_help(in->pool, info);
    if ((info->flags & NEEDS_FACTS) &&
        host_facts_gather(in->pool, in->caller, &in->request, in->facts, err) < 0)
        return -1;
    return info->act(in, err);
}

static int dispatch(struct invocation *in, struct error *err)
{
    strings words = in->caller->arguments;
    if (words.count && same(path_name(words.items[0]), REMOTE_HELPER))
        return remote_helper(in, err);
    if (words.count < 2)
        return fail(err, "no command given; try crewrt run -- COMMAND, or see crewrt --help");
    size_t length = verbs_after(in->pool, words.items[1]).count && words.count > 2 ? 2 : 1;
    const char *last = words.items[length];
    const char *name = length == 2 ? pool_printf(in->pool, "%s %s", words.items[1], last) : last;
    if (same(last, "--help") || same(last, "-h") || same(last, "help"))
        return print_help();
    if (same(name, "--version") || same(name, "-V")) {
        print_line("crewrt %s", PACKAGE_VERSION);
        return 0;
    }
    array_each (info, verbs) {
        if (!same(info->name, name))
            continue;
        int status = run_verb(in, info, (strings){words.items + length, words.count - length}, err);
        if (status < 0 && (info->flags & TAKES_RUN) && info->act != verb_explain)
            audit_refusal(in->pool, in->caller, &in->request, err->text);
        return status;
    }
    return fail_unknown(in->pool, name, err);
}

/* A closed standard descriptor would be reused by the next open(), and reach the command. */
static int fill_standard_descriptors(struct error *err)
{
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) != fd)
            return fail(err, "cannot open /dev/null: %m");
    return 0;
}

int main(int argc, char **argv)
{
    struct pool pool = {0}; /* kept until the exit, which releases it faster than free would */
    struct error err;
    struct caller caller;
    struct host_facts facts;
    struct invocation in = {&pool, &caller, &facts, .request.sources.system_dir = POLICY_DIR};
    int status = -1;
    if (fill_standard_descriptors(&err) == 0 && caller_identify(&pool, argv, &caller, &err) == 0)
        status = dispatch(&in, &err);
    report_progress(NULL, 0);
    if (status >= 0 && (fflush(stdout) != 0 || ferror(stdout)))
        status = fail(&err, "cannot write the output: %m");
    if (status >= 0)
        exit(status);
    diagnose_kernel(&pool, &err);
    report_failure(EXIT_REFUSED, err.text);
    exit(EXIT_REFUSED);
}
