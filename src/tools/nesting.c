/* process.nesting-if: an agent gets nesting only while it uses a sandbox of its own, and only
 * input that no run could have written decides that. */
#include "tools/tools.h"

#include <fcntl.h>

#include "base/fd.h"
#include "base/json.h"
#include "base/path.h"
#include "base/text.h"
#include "plan/writable.h"
#include "policy/lock.h"

enum {
    SETTINGS_LIMIT = 2 << 20
};

enum answer {
    UNSAID,
    OFF,
    ON
};

/* What the sources say about one member. They are asked in order of precedence. */
struct inquiry {
    struct planner *p;
    const char *member;
    enum answer trusted;   /* from the first trusted source that has the member */
    enum answer untrusted; /* from the first other source, unless a trusted one came before it */
    const char *file;      /* the one that gave the untrusted answer */
};

static enum answer answer_of_word(const char *word)
{
    if (!word || !*word)
        return UNSAID;
    return same(word, "0") || same(word, "false") ? OFF : ON;
}

static enum answer answer_of_json(const struct inquiry *q, const char *text)
{
    if (!text)
        return UNSAID;
    json_auto_t *root =
        json_loads(after_prefix(text, "\ufeff") ? text + 3 : text, JSON_ALLOW_NUL, NULL);
    const json_t *value = root;
    strings names = text_split(q->p->pool, q->member, '.');
    vec_each (name, &names)
        value = json_object_get(value, *name);
    if (json_is_boolean(value))
        return json_is_true(value) ? ON : OFF;
    return answer_of_word(json_string_value(value));
}

static enum answer answer_of_file(const struct inquiry *q, const char *path)
{
    return answer_of_json(q, read_file(q->p->pool, AT_FDCWD, path, SETTINGS_LIMIT));
}

static void set_trusted_answer(struct inquiry *q, enum answer answer)
{
    if (q->trusted == UNSAID)
        q->trusted = answer;
}

/* Where the copy is kept that the agent would read in place of the host's file, or NULL. */
static const char *copy_of(const struct planner *p, const char *path)
{
    const struct plan *plan = p->plan;
    const struct mount *in = layout_mount_at(&plan->layout, path);
    const char *in_home = path_below(path, plan->home);
    if (mount_access(in) != ACCESS_PRIVATE)
        return NULL;
    if (in_home && plan->home_source)
        return path_join(p->pool, plan->home_source, in_home);
    return pool_printf(p->pool, "%s/files%s", plan->private, path);
}

/* A draft that is yet to be made will hold what the checkout does. */
static const char *draft_of(const struct planner *p, const char *path)
{
    const struct drafted *in = plan_drafted(p->plan, path);
    return in && in->source ? path_join(p->pool, in->source, path_below(path, in->path)) : NULL;
}

/* The run may be about to renew the copy, so ON in either the copy or the host's file counts. */
static void ask_file(struct inquiry *q, const char *path)
{
    const char *copy = copy_of(q->p, path), *drafted = draft_of(q->p, path);
    enum answer host = answer_of_file(q, drafted ? drafted : path);
    enum answer own = copy ? answer_of_file(q, copy) : UNSAID;
    bool is_trusted = host != UNSAID && !drafted && !run_could_write(q->p->pool, q->p->facts, path);
    if (q->trusted == UNSAID && q->untrusted == UNSAID) {
        bool by_host = !is_trusted && host >= own;
        q->untrusted = by_host ? host : own;
        q->file = by_host ? path : copy;
    }
    if (is_trusted)
        set_trusted_answer(q, host);
}

/* In a folder, the JSON file whose name sorts last has precedence. */
static void ask_path(struct inquiry *q, const char *source)
{
    const char *path = path_join(q->p->pool, planned_cwd(q->p), source);
    strings names = {0};
    if (!has_suffix(source, "/"))
        ask_file(q, path);
    else if (dir_list(q->p->pool, AT_FDCWD, path, &names) == 0)
        while (names.count-- > 0)
            if (has_suffix(names.items[names.count], ".json"))
                ask_file(q, path_join(q->p->pool, path, names.items[names.count]));
}

/* An option's value is JSON or a file's name, and the last one counts. */
static void ask_option(struct inquiry *q, const char *option)
{
    const strings *words = &q->p->policy->variables.arguments;
    const char *value = NULL;
    for (size_t i = 0; i < words->count; i++) {
        const char *rest = after_prefix(words->items[i], option);
        if (rest && *rest == '=')
            value = rest + 1;
        else if (rest && !*rest && i + 1 < words->count)
            value = words->items[++i];
    }
    if (value && value[strspn(value, " \t\r\n")] == '{')
        set_trusted_answer(q, answer_of_json(q, value));
    else if (value)
        ask_file(q, path_join(q->p->pool, planned_cwd(q->p), value));
}

static void ask(struct inquiry *q, const char *condition)
{
    size_t length = strcspn(condition, "=");
    const char *member = pool_strndup(q->p->pool, condition, length);
    if (!q->member || !same(q->member, member))
        *q = (struct inquiry){q->p, member};
    if (!condition[length])
        set_trusted_answer(q, answer_of_word(variable_inside(q->p, member)));
    else if (condition[length + 1] == '-')
        ask_option(q, condition + length + 1);
    else
        ask_path(q, condition + length + 1);
}

static void warn_of_overruling(struct planner *p, const struct setting *stated)
{
    planner_warn(p,
                 "the agent is set to use its own sandbox, in which its commands will fail, "
                 "because %s sets process.nesting = %s; switch that sandbox off as "
                 "crewrt-agents(7) shows, or %s",
                 origin_text(p->pool, &stated->origin), stated->text,
                 policy_advice(p->pool, p->policy, KEY_NESTING, "yes", "set that to yes"));
}

static void warn_of_refusal(struct planner *p, const char *file)
{
    planner_warn(
        p,
        "the agent's own sandbox is off, because only %s asks for it, and a run could "
        "have written that; to use it, %s",
        file, policy_advice(p->pool, p->policy, KEY_NESTING, "yes", "set process.nesting = yes"));
}

int plan_nesting(struct planner *p)
{
    struct plan *plan = p->plan;
    const struct setting *stated = policy_get(p->policy, KEY_NESTING);
    bool wanted = policy_find(p->policy, KEY_NESTING, NULL, LAYER_BUILT_IN)->number == NESTING_YES;
    const char *untrusted = NULL;
    struct inquiry q = {p};
    setting_each (condition, p->policy, KEY_NESTING_IF) {
        if (plan->nesting == NESTING_YES)
            break;
        ask(&q, condition->text);
        wanted |= q.trusted == ON;
        untrusted = q.untrusted == ON ? q.file : untrusted;
        if (q.trusted == ON && condition->origin.layer >= stated->origin.layer) {
            plan->nesting = NESTING_YES;
            plan->nesting_from = condition->origin;
        }
    }
    if (plan->nesting == NESTING_YES)
        return 0;
    plan->nesting_refused = untrusted && !wanted;
    if (wanted)
        warn_of_overruling(p, stated);
    else if (untrusted)
        warn_of_refusal(p, untrusted);
    return 0;
}
