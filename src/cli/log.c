/* crewrt log */
#include <unistd.h>

#include "base/fd.h"
#include "base/text.h"
#include "cli/verbs.h"
#include "state/logs.h"

enum {
    READ_LIMIT = 16 << 20 /* four times what the helper writes */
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

/* The command chose these names, so each is parsed again before it becomes a line of policy. */
static void print_suggestions(struct pool *pool, const json_t *lines)
{
    strings entries = {0};
    json_t *line;
    size_t i;
    json_array_foreach (lines, i, line) {
        struct host host;
        struct error ignored;
        if (host_parse(pool, text_or_empty(line, "suggest"), &host, &ignored) == 0)
            vec_push(pool, &entries, host_format(pool, &host));
    }
    if (!entries.count) {
        print_line("# Nothing was refused that an allow entry would admit.");
        return;
    }
    vec_sort(&entries, compare_strings);
    print_line("# The command asked for these hosts. Keep those that you trust.");
    print_line("# Any allow entry makes allowlist the default mode.");
    print_line("[network]");
    vec_each (entry, &entries)
        if (entry == entries.items || !same(*entry, entry[-1]))
            print_line("allow = %s", *entry);
}

int verb_log(const struct invocation *in, struct error *err)
{
    struct site site;
    const char *path;
    buffer text;
    if (in->operands.count > 1)
        return fail(err, "log takes one run's ID, but got '%s' too", in->operands.items[1]);
    if (in->json && in->suggest)
        return fail(err, "--suggest prints a policy, not JSON; give one of --json and --suggest");
    if (site_locate(in->pool, in->caller, &in->request, &site, err) < 0)
        return -1;
    AUTO_FD int fd = log_open(in->pool, site.state, in->request.repo,
                              in->operands.count ? in->operands.items[0] : NULL, &path, err);
    if (fd < 0)
        return -1;
    if (fd_read_all(in->pool, fd, READ_LIMIT, &text) < 0)
        return fail(err, "cannot read %s: %m", path);
    report_step("reading %s", path);

    json_auto_t *lines = parse_lines(in->pool, path, buffer_text(&text));
    json_t *line;
    size_t i;
    if (in->suggest) {
        print_suggestions(in->pool, lines);
        return 0;
    }
    json_array_foreach (lines, i, line) {
        if (!in->json)
            print_entry(line);
        else if (json_write(STDOUT_FILENO, json_incref(line), JSON_COMPACT) < 0)
            return fail(err, "cannot write the output: %m");
    }
    return 0;
}
