/* crewrt ps: lists runs. The table printer that other verbs share is here too. */
#include <ctype.h>
#include <sys/param.h>

#include "base/child.h"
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

static const char *cell(struct pool *pool, const json_t *value)
{
    strings words = {0};
    json_t *item;
    size_t i;
    if (json_is_integer(value))
        return pool_printf(pool, "%" JSON_INTEGER_FORMAT, json_integer_value(value));
    if (json_is_boolean(value))
        return json_is_true(value) ? "yes" : "no";
    if (json_is_string(value))
        return text_printable(pool, json_string_value(value));
    if (json_is_object(value)) /* a published port */
        return pool_printf(pool, "%s->%s", cell(pool, json_object_get(value, "address")),
                           cell(pool, json_object_get(value, "port")));
    json_array_foreach (value, i, item)
        vec_push(pool, &words, cell(pool, item));
    return words.count
               ? text_join(pool, &words, json_is_object(json_array_get(value, 0)) ? "," : " ")
               : "-";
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

int print_rows(const struct invocation *in, json_t *rows, const char *const *members,
               struct error *err)
{
    if (in->json)
        return print_json(json_incref(rows), err);
    struct pool *pool = in->pool;
    size_t count = json_array_size(rows) + 1;
    const char **lines = pool_alloc(pool, count * sizeof(*lines));
    size_t width = 0;
    for (; *members; members++) {
        char *heading = pool_strdup(pool, *members);
        size_t start = width ? width + 2 : 0;
        for (char *c = heading; *c; c++)
            *c = (char)toupper(*c);
        for (size_t i = 0; i < count; i++) {
            const json_t *value = json_object_get(json_array_get(rows, i - 1), *members);
            const char *text = i ? cell(pool, value) : heading;
            lines[i] = pool_printf(pool, "%-*s%s", (int)start, start ? lines[i] : "",
                                   json_is_array(value) ? shorten(pool, text) : text);
            width = MAX(width, strlen(lines[i]));
        }
    }
    for (size_t i = 0; i < count; i++)
        print_line("%s", lines[i]);
    return 0;
}

int verb_ps(const struct invocation *in, struct error *err)
{
    runs all = {0}, shown = {0};
    if (runs_list(in->pool, in->facts->state, in->all ? LIST_ENDED : LIST_RUNNING, in->request.repo,
                  &all, err) < 0)
        return -1;
    vec_each (run, &all)
        if (run_is_of(run, NULL, in->request.agent) && run_members(run))
            vec_push(in->pool, &shown, *run);
    vec_sort(&shown, runs_compare);
    json_auto_t *rows = allocated(json_array());
    vec_each (run, &shown) {
        json_t *row = row_json(run);
        if (!in->json && json_is_null(json_object_get(row, "status")))
            json_object_set(row, "status", json_object_get(row, "state"));
        json_array_append_new(rows, row);
    }
    return print_rows(in, rows,
                      WORDS("run", "name", "repo", "agent", "draft", "started", "pid", "status",
                            "ports", "command"),
                      err);
}
