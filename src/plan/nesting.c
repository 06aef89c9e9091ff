/* process.nesting-if: an agent gets nesting only while it uses a sandbox of its own, and only
 * input that no run could have written decides that. */
#include "plan/planner.h"

#include <fcntl.h>

#include "base/fd.h"
#include "base/json.h"
#include "base/path.h"
#include "base/text.h"

enum {
    SETTINGS_LIMIT = 1 << 20
};

struct inquiry {
    struct planner *p;
    const char *member;
    enum {
        UNDECIDED,
        OFF,
        ON
    } trusted;             /* by the first trusted source that has the member */
    const char *untrusted; /* a file that a run could have written, and that says on */
};

static void read_settings(struct inquiry *q, const char *text, const char *untrusted_file)
{
    json_auto_t *root =
        text ? json_loads(after_prefix(text, "\ufeff") ? text + 3 : text, 0, NULL) : NULL;
    const json_t *value = root;
    strings names = text_split(q->p->pool, q->member, '.');
    vec_each (name, &names)
        value = json_object_get(value, *name);
    if (untrusted_file && json_is_true(value))
        q->untrusted = untrusted_file;
    else if (!untrusted_file && json_is_boolean(value) && q->trusted == UNDECIDED)
        q->trusted = json_is_true(value) ? ON : OFF;
}

/* The agent reads the private home's file of that name, which may differ from the host's. */
static void ask_file(struct inquiry *q, const char *path)
{
    struct planner *p = q->p;
    const char *text = read_file(p->pool, AT_FDCWD, path, SETTINGS_LIMIT);
    const char *in_home = path_below(path, p->plan->home);
    if (text)
        read_settings(q, text, run_could_write(p->pool, p->facts, path) ? path : NULL);
    if (in_home && p->plan->home_source) {
        path = path_join(p->pool, p->plan->home_source, in_home);
        read_settings(q, read_file(p->pool, AT_FDCWD, path, SETTINGS_LIMIT), path);
    }
}

/* In a folder, the last of the JSON files counts first. */
static void ask_path(struct inquiry *q, const char *path)
{
    strings names = {0};
    if (!has_suffix(path, "/"))
        ask_file(q, path);
    else if (dir_list(q->p->pool, AT_FDCWD, path, &names) == 0)
        while (names.count-- > 0)
            if (has_suffix(names.items[names.count], ".json"))
                ask_file(q, path_join(q->p->pool, path, names.items[names.count]));
}

/* An option's value is JSON or a file's name, and the last one counts first. */
static void ask_option(struct inquiry *q, const char *option)
{
    const strings *words = &q->p->plan->command;
    for (size_t i = words->count; i-- > 1;) {
        const char *rest = after_prefix(words->items[i], option);
        const char *value = rest && *rest == '='                ? rest + 1
                            : same(words->items[i - 1], option) ? words->items[i]
                                                                : NULL;
        if (value && value[strspn(value, " \t\n")] == '{')
            read_settings(q, value, NULL);
        else if (value)
            ask_file(q, path_join(q->p->pool, q->p->plan->cwd, value));
    }
}

static void ask(struct inquiry *q, const struct setting *condition)
{
    const char *source = strchr(condition->text, '=');
    if (!source) {
        const char *value = environment_get(&q->p->plan->environment, condition->text);
        if (value && *value && !same(value, "0") && !same(value, "false"))
            q->trusted = ON;
        return;
    }
    q->member = pool_strndup(q->p->pool, condition->text, (size_t)(source++ - condition->text));
    (*source == '-' ? ask_option : ask_path)(q, source);
}

int plan_nesting(struct planner *p)
{
    struct plan *plan = p->plan;
    const struct setting *stated = policy_get(p->policy, KEY_NESTING);
    struct inquiry q = {p};
    plan->nesting = (enum nesting)stated->number;
    plan->nesting_from = stated->origin;
    setting_each (condition, p->policy, KEY_NESTING_IF) {
        if (plan->nesting == NESTING_YES)
            return 0;
        ask(&q, condition);
        if (q.trusted == ON && stated->origin.layer == LAYER_BUILT_IN) {
            plan->nesting = NESTING_YES;
            plan->nesting_from = condition->origin;
        }
    }
    if (plan->nesting == NESTING_YES)
        return 0;
    plan->nesting_refused = q.trusted != ON && q.untrusted;
    if (q.trusted == ON)
        planner_warn(p,
                     "the agent is set to use its own sandbox, which cannot start, because %s sets "
                     "process.nesting = %s; switch that sandbox off",
                     origin_text(p->pool, &stated->origin), stated->text);
    else if (q.untrusted)
        planner_warn(p,
                     "the agent's own sandbox is off, because only %s asks for it, and a run could "
                     "have written that; to use it, set process.nesting = yes",
                     q.untrusted);
    return 0;
}
