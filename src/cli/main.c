/* Finds the verb, and turns its result into an exit status. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "base/text.h"
#include "cli/options.h"

/* clang-format off */
static const struct verb_info {
    const char *name, *synopsis;
    verb *act;
    unsigned takes;
    const char *help;
} verbs[] = {
    {"run", "[--] COMMAND [ARG...]", verb_run, TAKES_RUN, "run a command in a sandbox"},
    {"explain", "[-- COMMAND]", verb_explain, TAKES_RUN | TAKES_JSON | TAKES_QUESTIONS, "print what run would do, and why"},
    {"check", "[FILE...]", verb_check, TAKES_OPERANDS, "report the errors in policy files"},
    {"doctor", "", verb_doctor, TAKES_JSON | TAKES_PROBE, "try a sandbox on this host"},
    {"cache path", "", verb_cache_path, 0, "print where a repo's package cache is"},
    {"cache list", "", verb_cache_list, TAKES_JSON, "list the caches"},
    {"cache clean", "", verb_cache_clean, TAKES_ALL, "remove a repo's cache"},
    {"cache gc", "", verb_cache_gc, TAKES_DRY_RUN, "remove what is idle, stale or over the size limit"},
    {"cache warm", "--workspace DIR -- COMMAND", verb_cache_warm, TAKES_RUN, "fill the base that all caches start from"},
    {"log", "[RUN]", verb_log, TAKES_JSON | TAKES_SUGGEST | TAKES_OPERANDS, "print a run's network log"},
};
/* clang-format on */

static int print_help(const struct verb_info *only)
{
    unsigned takes = TAKES_POLICY;
    print_line("Usage:");
    array_each (info, verbs)
        if (!only || info == only) {
            print_line(" crewrt %s [OPTIONS]%s%s", info->name, *info->synopsis ? " " : "",
                       info->synopsis);
            takes |= info->takes;
        }
    print_line("%s", "");
    print_line("Run a coding agent in a sandbox, with its own workspace, package cache and home.");
    print_line("%s", "");
    print_line("Commands:");
    array_each (info, verbs)
        if (!only || info == only)
            print_line(" %-12s %s", info->name, info->help);
    print_line("%s", "");
    print_line("Options:");
    options_print(takes);
    if (!only)
        print_line(" -V, --%-25s %s", "version", "print the version");
    print_line("%s", "");
    print_line("For more details see crewrt(1) and crewrt-policy(5).");
    return 0;
}

static bool is_one_of(const char *word, const char *a, const char *b)
{
    return same(word, a) || same(word, b);
}

static int dispatch(struct invocation *in, struct error *err)
{
    strings words = in->caller->arguments, names = {0};
    if (words.count < 2)
        return fail(err, "no command given; try crewrt run -- COMMAND, or see crewrt --help");
    size_t length = same(words.items[1], "cache") && words.count > 2 ? 2 : 1;
    const char *last = words.items[length];
    const char *name = length == 2 ? pool_printf(in->pool, "cache %s", last) : last;
    if (is_one_of(last, "--help", "-h") || same(last, "help"))
        return print_help(NULL);
    if (is_one_of(name, "--version", "-V")) {
        print_line("crewrt %s", PACKAGE_VERSION);
        return 0;
    }
    array_each (info, verbs) {
        vec_push(in->pool, &names, info->name);
        if (!same(info->name, name))
            continue;
        words.items += length;
        words.count -= length;
        if (options_parse(in, name, info->takes | TAKES_POLICY, words, err) < 0)
            return -1;
        return in->help ? print_help(info) : info->act(in, err);
    }
    const char *nearest = text_nearest(name, &names);
    if (nearest)
        return fail(err, "unknown command '%s'; did you mean '%s'?", name, nearest);
    return fail(err, "unknown command '%s'; the command comes first, and is one of %s", name,
                text_join(in->pool, &names, ", "));
}

/* A closed one would be taken by the next file that we open, and passed to the command. */
static int fill_standard_descriptors(struct error *err)
{
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) != fd)
            return fail(err, "cannot open /dev/null: %m");
    return 0;
}

int main(int argc, char **argv)
{
    AUTO_POOL struct pool pool = {0};
    struct error err;
    int status = fill_standard_descriptors(&err);
    if (status == 0) {
        struct caller caller = caller_identify(&pool, argv);
        struct invocation in = {&pool, &caller, .request.sources.system_dir = POLICY_DIR};
        status = dispatch(&in, &err);
    }
    report_progress(NULL, 0);
    if (status >= 0 && (fflush(stdout) != 0 || ferror(stdout)))
        status = fail(&err, "cannot write the output: %m");
    if (status < 0)
        report_failure(status = EXIT_REFUSED, err.text);
    return status;
}
