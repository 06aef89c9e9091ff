/* crewrt check: lists every error, and then the likely mistakes, as a compiler would. */
#include <sys/stat.h>
#include <unistd.h>

#include "base/path.h"
#include "base/text.h"
#include "cache/cache.h"
#include "cli/verbs.h"

struct policy_check {
    const struct invocation *in;
    struct pool *pool;
    struct policy_files files;
    struct variables run; /* the variables of a run, as far as they are known */
    findings errors, warnings;
};

static int by_place(const void *a, const void *b)
{
    const struct finding *x = a, *y = b;
    int order = strcmp(x->at.file, y->at.file);
    if (!order)
        order = (x->at.line > y->at.line) - (x->at.line < y->at.line);
    return order ? order : strcmp(x->message, y->message);
}

/* A failure is only a warning, since a runner may have a variable that this shell lacks. */
static bool evaluates(struct policy_check *c, struct policy *policy, enum stage stage)
{
    size_t before = c->warnings.count;
    struct error err;
    array_each (values, policy->values)
        vec_each (setting, values)
            if (key_table[setting->key].stage == stage &&
                setting_evaluate(c->pool, setting, &policy->variables, &err) < 0)
                finding_add(c->pool, &c->warnings, setting->origin, "%s", err.text);
    return c->warnings.count == before;
}

/* Under a lock the user cannot choose another data root, so an unwritable one fails every run. */
static void check_data_root(struct policy_check *c, const struct host_facts *facts)
{
    const char *folder = facts->state;
    while (access(folder, F_OK) < 0 && !same(folder, "/"))
        folder = path_parent(c->pool, folder);
    if (c->in->caller->uid != geteuid() || !facts->policy.locks[KEY_DATA_ROOT] ||
        access(folder, W_OK | X_OK) == 0)
        return;
    finding_add(c->pool, facts->data_root.presence == PATH_FOUND ? &c->errors : &c->warnings,
                facts->data_root_from,
                "%s cannot write in %s, so every run fails; for a data root that users share, run "
                "install -d -m 1777 %s as root",
                c->in->caller->user, folder, facts->data_root.path);
}

/* Finds the errors that show only when layers are merged, for the selected repo and agent. */
static void check_layers(struct policy_check *c)
{
    struct request request = c->in->request;
    findings forbidden = {0};
    struct host_facts facts;
    struct error err;
    c->files.lock_errors = &forbidden;
    request.sources.loaded = &c->files;
    int result = host_facts_gather(c->pool, c->in->caller, &request, &facts, &err);
    if (result == 0) {
        struct cache_id cache = cache_of(c->pool, &facts);
        facts.policy.variables.cache = cache_path(c->pool, &cache);
        if (c->run.workspace)
            c->run = facts.policy.variables;
        check_data_root(c, &facts);
    }
    for (enum stage stage = STAGE_RULES;
         stage <= STAGE_FILES && result == 0 && evaluates(c, &facts.policy, stage); stage++)
        result = policy_resolve(c->pool, &facts.policy, stage, &err);
    vec_sort(&forbidden, by_place);
    vec_each (error, &forbidden)
        if (error == forbidden.items || by_place(error, error - 1) != 0)
            vec_push(c->pool, &c->errors, *error);
    if (result < 0)
        finding_add(c->pool, &c->warnings, (struct origin){0}, "%s", err.text);
}

static void read_named(struct policy_check *c, const strings *paths, enum layer layer)
{
    vec_each (path, paths) {
        vec_push(c->pool, &c->files.list, policy_read(c->pool, c->in->caller, *path, layer));
        vec_last(&c->files.list)->applies = true;
        vec_each (error, &vec_last(&c->files.list)->errors)
            vec_push(c->pool, &c->files.errors, *error);
    }
}

static int find_workspace(struct policy_check *c, struct error *err)
{
    const struct setting *flag = flag_given(c->in, KEY_WORKSPACE);
    struct resolved at;
    if (!flag || !flag->literal)
        return 0;
    if (path_resolve(c->pool, flag->raw, &at, err) < 0)
        return -1;
    c->run.workspace = at.path;
    return S_ISDIR(at.mode)
               ? 0
               : fail(err, "the workspace %s is not a folder; name another", flag->raw);
}

/* Adds the findings to `all` for --json, and otherwise prints them. */
static void output_findings(const struct policy_check *c, const findings *list,
                            const char *severity, json_t *all)
{
    vec_each (finding, list)
        if (c->in->json)
            add_row(all, "{ss so so so}", "severity", severity, "file", json_text(finding->at.file),
                    "line", finding->at.line ? json_integer(finding->at.line) : json_null(),
                    "message", json_text(finding->message));
        else
            report_finding("%s: %s: %s",
                           finding->at.file ? origin_text(c->pool, &finding->at) : "crewrt",
                           severity, finding->message);
}

const char *counted(struct pool *pool, size_t count, const char *noun)
{
    return pool_printf(pool, "%zu %s%s", count, noun, count == 1 ? "" : "s");
}

static int print_result(const struct policy_check *c, const strings *checked, bool ok,
                        struct error *err)
{
    json_auto_t *all = allocated(json_array());
    output_findings(c, &c->errors, "error", all);
    if (c->in->verbosity != VERBOSITY_QUIET || c->in->strict || c->in->json)
        output_findings(c, &c->warnings, "warning", all);
    if (c->in->json)
        return print_json(
            json_pack("{sb so sO}", "ok", ok, "files", json_texts(checked), "findings", all), err);
    if (isatty(STDERR_FILENO))
        report_note("checked %s: %s, %s", counted(c->pool, checked->count, "file"),
                    counted(c->pool, c->errors.count, "error"),
                    counted(c->pool, c->warnings.count, "warning"));
    return 0;
}

int verb_check(const struct invocation *in, struct error *err)
{
    struct policy_check c = {in, in->pool,
                             .run = {in->caller, in->request.repo, in->request.agent}};
    strings checked = {0};
    if (find_workspace(&c, err) < 0)
        return -1;
    /* Named files are checked without the folders, as if they were the admin's. */
    read_named(&c, &in->operands, LAYER_ADMIN);
    if (in->operands.count)
        read_named(&c, &in->request.sources.files, LAYER_OPTION);
    else
        c.files = policy_load(in->pool, in->caller, &in->request.sources);
    vec_each (file, &c.files.list)
        if (file->layer != LAYER_BUILT_IN && file->layer != LAYER_FLAG) {
            report_step("checking %s", file->path);
            vec_push(in->pool, &checked, file->path);
        }
    c.errors = c.files.errors;
    if (!c.errors.count && !in->operands.count)
        check_layers(&c);
    find_mistakes(in->pool, &c.files, &c.run, &c.warnings);
    bool ok = !c.errors.count && !(in->strict && c.warnings.count);
    if (print_result(&c, &checked, ok, err) < 0)
        return -1;
    return ok ? 0 : EXIT_REFUSED;
}
