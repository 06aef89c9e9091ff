/* Handles what the scrubbed settings mention and would miss inside: files of certificate
 * authorities, and the variables that hold tokens. It also applies filesystem.prepend. */
#include "base/path.h"
#include "base/text.h"
#include "plan/layout.h"
#include "policy/lock.h"
#include "scrub/scrubber.h"
#include "tools/names.h"

/* Each format has its own key for authorities, so any value with a certificate's suffix counts. */
static void expose_authorities(struct exposure *e, struct rule copy)
{
    struct planner *p = e->p;
    for (const char *rest = copy.contents; *rest; rest += *rest ? 1 : 0) {
        size_t length = strcspn(rest, "=:\"'<>\n");
        const char *path = text_trim(pool_strndup(p->pool, rest, length));
        struct resolved at;
        rest += length;
        if (!has_suffix(path, ".pem") && !has_suffix(path, ".crt") && !has_suffix(path, ".cer"))
            continue;
        if (*path == '~')
            path = path_named(p->pool, p->facts, "/", path);
        if (is_trusted(e, copy.text) && follow_trusted(e, path, &at) &&
            !is_shown(&p->plan->layout, &at) && is_certificate(p->pool, at.path))
            expose(e, &at, copy.origin);
    }
}

static bool stays_outside(const struct planner *p, const char *variable)
{
    return environment_get(&p->facts->caller->environment, variable) &&
           !variable_inside(p, variable);
}

void warn_not_passed(struct planner *p, const char *file, const char *variable)
{
    planner_warn(p, "%s uses %s, which is not passed; if it is no secret, %s", file, variable,
                 policy_advice(p->pool, p->policy, KEY_ENV_KEEP, variable,
                               pool_printf(p->pool, "add --env %s", variable)));
}

/* Whether the text between the line's start and a variable gives that variable as a login. */
static bool is_login(struct planner *p, const char *group, const char *text, const char *variable)
{
    const char *start = memrchr(text, '\n', (size_t)(variable - text));
    start = start ? start : text;
    setting_each (word, p->policy, KEY_NAMES_LOGIN)
        if (same(word->group, group) &&
            memmem(start, (size_t)(variable - start), word->text, strlen(word->text)))
            return true;
    return false;
}

/* Some tools stop at a ${NAME} that is not set, and others ignore the whole file. So a login that
 * stays outside is left empty. Any other variable may name the registry, and is reported. */
static const char *without_lost_logins(struct planner *p, const char *group,
                                       const struct rule *rule)
{
    buffer out = {0};
    const char *copied = rule->contents;
    for (const char *at = copied; (at = strstr(at, "${")); at += 2) {
        const char *name = pool_strndup(p->pool, at + 2, strspn(at + 2, LETTERS DIGITS "_"));
        const char *end = at + 2 + strlen(name);
        if (!stays_outside(p, name))
            continue;
        if (!is_login(p, group, rule->contents, at)) {
            warn_not_passed(p, rule->at.path, name);
        } else if (*end == '}') {
            buffer_add(p->pool, &out, copied, (size_t)(at - copied));
            copied = end + 1;
        }
    }
    return pool_printf(p->pool, "%s%s", buffer_text(&out), copied);
}

struct mention_search {
    struct planner *p;
    const char *group, *file;
};

static void check_variable(void *context, const strings *names, const char *value)
{
    const struct mention_search *search = context;
    if (stays_outside(search->p, value) &&
        group_matches(search->p, KEY_NAMES_VARIABLE, search->group,
                      text_join(search->p->pool, names, ".")))
        warn_not_passed(search->p, search->file, value);
}

/* A header with a secret's name is expected to stay outside, where a credential may lend it. */
static void warn_of_losses(struct planner *p, const char *group, const struct rule *rule)
{
    struct mention_search search = {p, group, rule->at.path};
    vec_each (name, &rule->removed) {
        const char *last = strrchr(*name, '.') ? strrchr(*name, '.') + 1 : *name;
        if (group_matches(p, KEY_NAMES_HEADER, group, *name) && !variable_inside(p, last) &&
            !name_traits(p->policy, last, NAME_SECRET))
            planner_warn(p,
                         "%s loses %s inside, because a header may hold a secret; to keep it, see "
                         "crewrt-keys(7)",
                         search.file, *name);
    }
    if (policy_find(p->policy, KEY_NAMES_VARIABLE, group, LAYER_FLAG))
        (void)settings_visit(p->pool, p->policy, search.file, rule->contents, check_variable,
                             &search);
}

/* Puts the line first, outside any section, and removes the file's own line for that key. */
static const char *with_line(struct pool *pool, const char *text, const char *line)
{
    size_t length = strcspn(line, " =");
    strings own = text_split(pool, text, '\n'), lines = {0};
    bool in_section = false;
    vec_push(pool, &lines, line);
    vec_each (old, &own) {
        in_section |= **old == '[';
        if (in_section || strcspn(*old, " =") != length || strncmp(*old, line, length) != 0)
            vec_push(pool, &lines, *old);
    }
    return pool_printf(pool, "%s\n", text_join(pool, &lines, "\n"));
}

static void prepend_lines(struct planner *p, struct rule *rule)
{
    setting_each (setting, p->policy, KEY_PREPEND) {
        const char *arrow = strstr(setting->text, " -> ");
        const char *file = path_clean(
            p->pool, pool_strndup(p->pool, setting->text, (size_t)(arrow - setting->text)));
        if (same(path_name(file), path_name(rule->at.path)) &&
            same(path_real(p->pool, file), rule->text))
            rule->contents = with_line(p->pool, rule->contents, arrow + strlen(" -> "));
    }
}

int plan_mentions(struct planner *p)
{
    struct layout *layout = &p->plan->layout;
    struct exposure e = exposure_begin(p);
    if (follow_names(&e) < 0)
        return -1;
    setting_each (header, p->policy, KEY_NAMES_HEADER)
        if (stays_outside(p, header->text))
            warn_not_passed(p, header->group, header->text);
    /* Rules are added on the way, which moves the list. */
    for (size_t i = 0, count = layout->rules.count; i < count; i++) {
        struct rule *rule = &layout->rules.items[i];
        if (!rule->contents)
            continue;
        setting_each (file, p->policy, KEY_NAMES_FILE) {
            if (!names_file(file, rule->at.path))
                continue;
            if (policy_find(p->policy, KEY_NAMES_LOGIN, file->group, LAYER_FLAG))
                rule->contents = without_lost_logins(p, file->group, rule);
            warn_of_losses(p, file->group, rule);
        }
        prepend_lines(p, rule);
        expose_authorities(&e, *rule);
    }
    return 0;
}
