/* crewrt log: shows a run's network log, or the policy that would admit what it refused. */
#include <unistd.h>

#include "cli/verbs.h"
#include "learn/suggest.h"
#include "net/hosts.h"
#include "records/history.h"

static const char *text_or_empty(const json_t *line, const char *name)
{
    const char *text = json_field(line, name);
    return text ? text : "";
}

static void print_entry(const json_t *line)
{
    AUTO_POOL struct pool pool = {0};
    json_int_t count = json_integer_value(json_object_get(line, "count"));
    uint16_t port = (uint16_t)json_integer_value(json_object_get(line, "port"));
    const char *host = json_field(line, "host");
    const char *what = host ? host_format(&pool, &(struct host){HOST_NAME, host, .port = port})
                       : json_field(line, "path") ? json_field(line, "path")
                       : count ? pool_printf(&pool, "%" JSON_INTEGER_FORMAT " lines", count)
                               : "-";
    print_line("%s  %-7s  %-10s  %-32s  %s", text_or_empty(line, "time"),
               text_or_empty(line, "verdict"), text_or_empty(line, "via"), what,
               text_or_empty(line, "reason"));
}

/* With neither a run nor a repo named, the current folder's repo comes before the others. */
static struct run *choose_run(const struct invocation *in, struct error *err)
{
    const char *word = in->operands.count ? in->operands.items[0] : NULL, *state = in->facts->state;
    const char *agent = in->request.agent;
    runs all = {0};
    struct run *run = NULL;
    if (runs_list(in->pool, state, LIST_LOGGED, word ? NULL : in->request.repo, &all, err) < 0 ||
        (word && runs_pick(&all, word, &run, err) < 0))
        return NULL;
    if (!word && !(run = history_latest(&all, in->facts->repo, agent)) && !in->request.repo)
        run = history_latest(&all, NULL, agent);
    if (run && !word && disk_is_full(state))
        report_notice("a later run may have left no record, because the disk of %s is full", state);
    if (!run)
        error_set(err, "no log of %.200s in %s; %s", word ? word : "such a run",
                  in->facts->data_root.path,
                  disk_is_full(state)
                      ? "its disk is full, so free some space and run the command again"
                      : "crewrt ps --all lists the runs, and --data-root must be the run's");
    return run;
}

/* What may be suggested depends on the policies and locks of the run's own repo and agent. */
static int suggest(const struct invocation *in, const struct run *run,
                   const struct history *history, struct error *err)
{
    struct request request = in->request;
    request.repo = run->repo;
    request.agent = run->agent;
    if (host_facts_gather(in->pool, in->caller, &request, in->facts, err) < 0)
        return -1;
    if (!suggest_policy(in->pool, in->facts, history->lines) && !history->doubt)
        print_line("# Nothing was refused that an allow entry would admit.");
    return 0;
}

int verb_log(const struct invocation *in, struct error *err)
{
    struct history history;
    if (in->operands.count > 1)
        return fail(err, "log takes one run's ID, but got '%s' too", in->operands.items[1]);
    if (in->json && in->suggest)
        return fail(err, "--suggest prints a policy, not JSON; give one of --json and --suggest");
    struct run *run = choose_run(in, err);
    if (!run || history_read(in->pool, in->facts->state, run, &history, err) < 0)
        return -1;
    json_auto_t *lines = history.lines;
    report_step("reading %s", run->log);
    vec_each (warning, &history.warnings)
        report_warning("%s", *warning);
    if (history.doubt)
        report_notice("%s; free some space, and run the command again", history.doubt);
    if (!in->json)
        print_line("# Run %s: repo %s, agent %s", run->id, run->repo, run->agent);
    if (!in->json && history.doubt)
        print_line("# Warning: %s.", history.doubt);
    else if (!in->json && !in->suggest && !json_array_size(lines))
        print_line("# Nothing was logged.");
    if (in->suggest)
        return suggest(in, run, &history, err);
    json_t *line;
    size_t i;
    json_array_foreach (lines, i, line)
        if (!in->json)
            print_entry(line);
        else if (json_write(STDOUT_FILENO, json_incref(line), JSON_COMPACT) < 0)
            return fail(err, "cannot write the output: %m");
    return 0;
}
