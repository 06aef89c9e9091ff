/* crewrt log: shows a run's network log, or the policy that would admit what it refused. */
#include <unistd.h>

#include "base/fd.h"
#include "base/text.h"
#include "cli/verbs.h"
#include "state/logs.h"

enum {
    READ_LIMIT = 16 << 20,   /* four times what the helper writes */
    SUGGESTION_LIMIT = 1000, /* well within a policy's limits */
};

static const char *text_or_empty(const json_t *line, const char *name)
{
    const char *text = json_field(line, name);
    return text ? text : "";
}

/* A line that a full disk cut short is passed over. */
static json_t *parse_lines(struct pool *pool, const char *path, const char *text)
{
    json_t *parsed = allocated(json_array());
    strings lines = text_split(pool, text, '\n');
    vec_each (line, &lines) {
        json_auto_t *object = json_loads(*line, 0, NULL);
        if (json_is_object(object))
            json_array_append(parsed, object);
        else
            report_warning("%s:%td: the line is damaged, and left out", path,
                           line - lines.items + 1);
    }
    return parsed;
}

static void print_entry(const json_t *line)
{
    AUTO_POOL struct pool pool = {0};
    json_int_t count = json_integer_value(json_object_get(line, "count"));
    uint16_t port = (uint16_t)json_integer_value(json_object_get(line, "port"));
    const char *host = json_field(line, "host");
    const char *what = host    ? host_format(&pool, &(struct host){HOST_NAME, host, .port = port})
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

static void print_suggestions(struct pool *pool, const json_t *lines)
{
    size_t count, i;
    json_auto_t *groups = gather_suggestions(pool, lines, &count);
    const char *reason;
    json_t *entries, *entry;
    if (!count) {
        print_line("# Nothing was refused that an allow entry would admit.");
        return;
    }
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
}

/* With neither a run nor a repo named, the current folder's repo comes before the others. */
static int choose_log(const struct invocation *in, struct log_name *name, const char **path,
                      struct error *err)
{
    struct host_facts facts;
    const char *run = in->operands.count ? in->operands.items[0] : NULL;
    if (run && run[strspn(run, LETTERS DIGITS "-")])
        return fail(err, "'%s' is not a run's ID; give its $CREWRT_RUN, or none for the latest",
                    run);
    if (host_facts_gather(in->pool, in->caller, &in->request, &facts, err) < 0)
        return -1;
    *name = run ? (struct log_name){.run = run} : (struct log_name){facts.repo, in->request.agent};
    if (log_find(in->pool, facts.state, name, path, err) < 0)
        return -1;
    if (!*path && name->repo && !in->request.repo) {
        name->repo = NULL;
        if (log_find(in->pool, facts.state, name, path, err) < 0)
            return -1;
    }
    if (*path)
        return 0;
    return fail(err,
                "no log of %s in %s; only a run that uses the network has one, and --repo, "
                "--agent and --data-root must be the run's",
                run ? run : "such a run", facts.data_root.path);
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

int verb_log(const struct invocation *in, struct error *err)
{
    struct log_name name;
    const char *path;
    buffer text;
    if (in->operands.count > 1)
        return fail(err, "log takes one run's ID, but got '%s' too", in->operands.items[1]);
    if (in->json && in->suggest)
        return fail(err, "--suggest prints a policy, not JSON; give one of --json and --suggest");
    if (choose_log(in, &name, &path, err) < 0)
        return -1;
    AUTO_FD int fd = open_direct(AT_FDCWD, path, O_RDONLY);
    if (fd < 0 || fd_read_all(in->pool, fd, READ_LIMIT, &text) < 0)
        return fail(err, "cannot read %s: %m", path);
    report_step("reading %s", path);
    json_auto_t *lines = parse_lines(in->pool, path, buffer_text(&text));
    if (!in->json)
        print_line("# Run %s: repo %s, agent %s", name.run, name.repo, name.agent);
    if (!in->suggest)
        return print_lines(lines, in->json, err);
    print_suggestions(in->pool, lines);
    return 0;
}
