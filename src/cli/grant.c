/* crewrt grant. The run's launcher decides, by the policy that it started with. */
#include "steer/grant.h"
#include "base/fd.h"
#include "base/text.h"
#include "cli/verbs.h"
#include "records/control.h"

#define FLAGS "--allow-host, --forward, --publish, --read or --write"
#define USAGE "as in crewrt grant RUN --allow-host example.com"

/* Only flags grant. A setting from -o, which is not literal, only helps to find the run. */
static int gather_flags(const struct invocation *in, json_t *list, struct error *err)
{
    vec_each (flag, &in->request.sources.flags) {
        const char *key = grant_flag(flag->key) ? key_name(in->pool, flag->key) : NULL;
        if (key && !flag->literal)
            report_warning("-o %s grants nothing; use " FLAGS, key);
        if (!key || !flag->literal)
            continue;
        if (!same(text_as_utf8(in->pool, flag->raw), flag->raw))
            return fail(err, "%s %s is not UTF-8; name the folder above it", flag->origin.file,
                        flag->raw);
        add_row(list, "{ss ss}", "key", key, "value", flag->raw);
    }
    if (!json_array_size(list))
        return fail(err, "grant needs " FLAGS ", " USAGE);
    return 0;
}

/* Standard output has the addresses alone, so that a script can take them. */
static void print_answer(const json_t *answer)
{
    json_t *item;
    size_t i;
    json_array_foreach (json_object_get(answer, "granted"), i, item)
        report_note("granted %s = %s", json_field(item, "key"), json_field(item, "value"));
    json_array_foreach (json_object_get(answer, "ports"), i, item)
        print_line("%s", json_field(item, "address"));
}

int verb_grant(const struct invocation *in, struct error *err)
{
    struct run run;
    runs running = {0};
    AUTO_FD int connection = -1;
    json_auto_t *flags = allocated(json_array());
    if (in->operands.count > 1)
        return fail(err, "grant takes one run that crewrt ps lists, " USAGE);
    if (gather_flags(in, flags, err) < 0 ||
        runs_list(in->pool, in->facts->state, LIST_RUNNING, NULL, &running, err) < 0)
        return -1;
    if (in->operands.count ? runs_pick_running(in->pool, in->facts->state, &running,
                                               in->operands.items[0], &run, err)
                           : find_only_run(in, &running, USAGE, &run, err))
        return -1;
    json_auto_t *answer = control_ask(
        &run, json_pack("{ss sO}", "request", "grant", "flags", flags), &connection, err);
    if (!answer)
        return -1;
    json_t *warning;
    size_t i;
    json_array_foreach (json_object_get(answer, "warnings"), i, warning)
        report_warning("%s", json_string_value(warning));
    if (in->json)
        return print_json(json_incref(answer), err);
    print_answer(answer);
    return 0;
}
