/* crewrt ps */
#include <sys/param.h>

#include "base/text.h"
#include "cli/verbs.h"
#include "records/runs.h"

enum {
    LIST_WIDTH = 60 /* of the ports, and of the command */
};

static const char *state_of(struct run *run)
{
    if (run->launcher)
        return "running";
    return json_object_get(run_members(run), "ended") ? "ended" : "killed";
}

/* Every row has every member, whatever a full disk left of the record. */
static json_t *row_json(struct run *run)
{
    json_t *row = allocated(json_pack(
        "{so sn so so sn sn s[] sn sn s[] ss sn sn}", "run", json_text(run->id), "name", "repo",
        json_text(run->repo), "agent", json_text(run->agent), "workspace", "draft", "command",
        "started", "pid", "ports", "state", state_of(run), "status", "ended"));
    json_object_update_existing(row, run_members(run));
    return row;
}

static const char *cell(struct pool *pool, const json_t *value, const char *separator)
{
    strings words = {0};
    json_t *item;
    size_t i;
    if (json_is_integer(value))
        return pool_printf(pool, "%" JSON_INTEGER_FORMAT, json_integer_value(value));
    if (json_is_string(value))
        return text_printable(pool, json_string_value(value));
    if (json_is_object(value)) /* a published port */
        return pool_printf(pool, "%s->%s", cell(pool, json_object_get(value, "address"), ""),
                           cell(pool, json_object_get(value, "port"), ""));
    json_array_foreach (value, i, item)
        vec_push(pool, &words, cell(pool, item, separator));
    return words.count ? text_join(pool, &words, separator) : "-";
}

static const char *shorten(struct pool *pool, const char *text)
{
    int length = LIST_WIDTH - 3;
    if (strlen(text) <= LIST_WIDTH)
        return text;
    while ((text[length] & 0xc0) == 0x80) /* not in the middle of a character */
        length--;
    return pool_printf(pool, "%.*s...", length, text);
}

static void print_table(struct pool *pool, const json_t *rows)
{
    static const struct column {
        const char *heading, *member, *separator;
    } columns[] = {
        {"RUN", "run"},          {"NAME", "name"},           {"REPO", "repo"}, {"AGENT", "agent"},
        {"DRAFT", "draft"},      {"STARTED", "started"},     {"PID", "pid"},   {"STATUS", "status"},
        {"PORTS", "ports", ","}, {"COMMAND", "command", " "}};
    int widths[LENGTH(columns)] = {0};
    strings cells = {0};
    json_t *row;
    size_t i;
    array_each (column, columns)
        vec_push(pool, &cells, column->heading);
    json_array_foreach (rows, i, row)
        array_each (column, columns) {
            const json_t *value = json_object_get(row, column->member);
            if (same(column->member, "status") && json_is_null(value))
                value = json_object_get(row, "state");
            const char *text = cell(pool, value, column->separator);
            vec_push(pool, &cells, column->separator ? shorten(pool, text) : text);
        }
    for (i = 0; i < cells.count; i++)
        widths[i % LENGTH(columns)] = MAX(widths[i % LENGTH(columns)], (int)strlen(cells.items[i]));
    for (i = 0; i < cells.count; i += LENGTH(columns)) {
        AUTO_POOL struct pool scratch = {0};
        const char *line = "";
        for (size_t j = 0; j < LENGTH(columns) - 1; j++)
            line = pool_printf(&scratch, "%s%-*s  ", line, widths[j], cells.items[i + j]);
        print_line("%s%s", line, cells.items[i + LENGTH(columns) - 1]);
    }
}

int verb_ps(const struct invocation *in, struct error *err)
{
    struct host_facts facts;
    runs all = {0}, shown = {0};
    if (host_facts_gather(in->pool, in->caller, &in->request, &facts, err) < 0 ||
        runs_list_live(in->pool, facts.state, &all, err) < 0 ||
        (in->all && runs_list_ended(in->pool, facts.state, in->request.repo, &all, err) < 0))
        return -1;
    vec_each (run, &all)
        if ((in->all || run->launcher) && run_is_of(run, in->request.repo, in->request.agent) &&
            run_members(run))
            vec_push(in->pool, &shown, *run);
    vec_sort(&shown, runs_compare);
    json_auto_t *rows = allocated(json_array());
    vec_each (run, &shown)
        json_array_append_new(rows, row_json(run));
    if (in->json)
        return print_json(json_incref(rows), err);
    print_table(in->pool, rows);
    return 0;
}
