/* crewrt log: shows a run's network log, or the policy that would admit what it refused. */
#include <unistd.h>

#include "base/text.h"
#include "cli/suggest.h"
#include "cli/verbs.h"
#include "net/hosts.h"
#include "records/history.h"
#include "records/logs.h"

enum {
    SUGGESTION_LIMIT = 1000, /* well within a policy's limits */
};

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

/* Returns {reason: [entry]}, in the order of the refusals. The command chose these names, so
 * each is parsed again before it becomes a line of policy. */
static json_t *gather_suggestions(struct pool *pool, const json_t *lines, size_t *count)
{
    json_t *groups = allocated(json_object()), *line;
    json_auto_t *seen = allocated(json_object());
    size_t i;
    json_array_foreach (lines, i, line) {
        struct host host;
        struct error ignored;
        if (host_parse(pool, text_or_empty(line, "suggest"), &host, &ignored) < 0)
            continue;
        const char *entry = host_format(pool, &host), *reason = text_or_empty(line, "reason");
        if (json_object_get(seen, entry))
            continue;
        json_object_set_new(seen, entry, json_null());
        if (json_object_size(seen) > SUGGESTION_LIMIT)
            continue;
        if (same(text_or_empty(line, "via"), "lookup"))
            reason = "its name was looked up; add its port, as in :22, unless that is 80 or 443";
        if (!json_object_get(groups, reason))
            json_object_set_new(groups, reason, json_array());
        json_array_append_new(json_object_get(groups, reason), json_text(entry));
    }
    *count = json_object_size(seen);
    return groups;
}

static bool print_suggestions(struct pool *pool, const json_t *lines)
{
    size_t count, i;
    json_auto_t *groups = gather_suggestions(pool, lines, &count);
    const char *reason;
    json_t *entries, *entry;
    if (!count)
        return false;
    print_line("# The command asked for these hosts. Keep those that you trust.");
    print_line("# Any entry makes allowlist the default mode.");
    print_line("[network]");
    json_object_foreach (groups, reason, entries) {
        print_line("# Refused: %s", reason);
        json_array_foreach (entries, i, entry)
            print_line("allow = %s", json_string_value(entry));
    }
    if (count > SUGGESTION_LIMIT)
        print_line("# %zu more are left out.", count - SUGGESTION_LIMIT);
    return true;
}

/* Under a lock, the helper logs the lock in place of the missing entry. */
static bool print_lock(const json_t *lines)
{
    json_t *line;
    size_t i;
    json_array_foreach (lines, i, line)
        if (json_field(line, "locked")) {
            print_line(
                "# For the refused hosts that crewrt log lists, ask the admin, since %s locks "
                "the policy.",
                json_field(line, "locked"));
            return true;
        }
    return false;
}

static int print_lines(const json_t *lines, bool as_json, struct error *err)
{
    json_t *line;
    size_t i;
    json_array_foreach (lines, i, line) {
        if (!as_json)
            print_entry(line);
        else if (json_write(STDOUT_FILENO, json_incref(line), JSON_COMPACT) < 0)
            return fail(err, "cannot write the output: %m");
    }
    return 0;
}

/* With neither a run nor a repo named, the current folder's repo comes before the others. */
static struct run *choose_run(const struct invocation *in, const struct host_facts *facts,
                              struct error *err)
{
    const char *word = in->operands.count ? in->operands.items[0] : NULL, *state = facts->state;
    const char *agent = in->request.agent;
    struct run *run;
    if ((word ? history_find(in->pool, state, word, &run, err)
              : history_find_latest(in->pool, state, facts->repo, agent, &run, err)) < 0 ||
        (!run && !word && !in->request.repo &&
         history_find_latest(in->pool, state, NULL, agent, &run, err) < 0))
        return NULL;
    if (run && !word && state_is_full(state))
        report_notice("a later run may have left no record, because the disk of %s is full", state);
    if (!run)
        error_set(err, "no log of %.200s in %s; %s", word ? word : "such a run",
                  facts->data_root.path,
                  state_is_full(state)
                      ? "its disk is full, so free some space and run the command again"
                      : "crewrt ps --all lists the runs, and --data-root must be the run's");
    return run;
}

/* What may be suggested depends on the policies and locks of the run's own repo and agent. */
static int suggest(const struct invocation *in, const struct run *run,
                   const struct history *history, struct error *err)
{
    struct request request = in->request;
    struct host_facts facts;
    request.repo = run->repo;
    request.agent = run->agent;
    if (host_facts_gather(in->pool, in->caller, &request, &facts, err) < 0)
        return -1;
    bool files = suggest_files(in->pool, &facts, history->lines);
    bool locked = print_lock(history->lines);
    if (!print_suggestions(in->pool, history->lines) && !files && !locked && !history->doubt)
        print_line("# Nothing was refused that an allow entry would admit.");
    return 0;
}

int verb_log(const struct invocation *in, struct error *err)
{
    struct host_facts facts;
    struct history history;
    if (in->operands.count > 1)
        return fail(err, "log takes one run's ID, but got '%s' too", in->operands.items[1]);
    if (in->json && in->suggest)
        return fail(err, "--suggest prints a policy, not JSON; give one of --json and --suggest");
    if (host_facts_gather(in->pool, in->caller, &in->request, &facts, err) < 0)
        return -1;
    struct run *run = choose_run(in, &facts, err);
    if (!run || history_read(in->pool, facts.state, run, &history, err) < 0)
        return -1;
    json_auto_t *lines = history.lines;
    report_step("reading %s", log_of(in->pool, facts.state, run));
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
    return in->suggest ? suggest(in, run, &history, err) : print_lines(lines, in->json, err);
}
