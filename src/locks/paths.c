/* Enforces locks on real paths. Nothing that the caller chooses may lead into what a locked deny,
 * protect or copy covers: not a deeper rule, the workspace, HOME, a link in HOME, or a variable
 * such as PATH. */
#include "locks/locks.h"

#include "base/path.h"
#include "base/text.h"
#include "policy/values.h"
#include "scrub/places.h"

enum {
    WARNING_LIMIT = 5 /* explain lists all that was skipped */
};

/* Whether the deny of the whole tree leaves the path alone. */
static bool lies_in_system(const struct layout *layout, const char *path)
{
    vec_each (rule, &layout->rules)
        if (((rule->flags & RULE_SYSTEM) || (rule->kind == MOUNT_TEMP && !rule->text) ||
             rule->kind == MOUNT_DEV || rule->kind == MOUNT_PROC) &&
            path_below(path, rule->at.path))
            return true;
    return false;
}

/* Whether a lock holds this rule in place. Built-in denies count, except in the account's home. */
static bool is_locked_rule(const struct plan *plan, const struct rule *rule, enum key key,
                           const char *path)
{
    const char *home = plan->facts->caller->passwd_home;
    if (rule->origin.layer != LAYER_BUILT_IN || key == KEY_WORKSPACE)
        return rule->origin.layer == LAYER_ADMIN;
    return rule->kind == MOUNT_HIDE && rule->origin.line && !(rule->flags & RULE_HOST_CACHE) &&
           !(home && path_below(path, home)) &&
           !(same(rule->at.path, "/") && lies_in_system(&plan->layout, path));
}

/* The deny or protect that `key = path` would lift, unless a deeper grant of the admin's has lifted
 * it already. A copy takes along all that lies in it, whatever is mounted there inside. */
static const struct rule *cover_lifted(const struct plan *plan, enum mount_kind kind, enum key key,
                                       const char *path)
{
    bool writes = key == KEY_WRITE || key == KEY_WORKSPACE;
    bool copies = key == KEY_COPY || key == KEY_HOME_SKELETON || key == KEY_IMPORT_FROM;
    const struct rule *cover = NULL;
    size_t granted = 0;
    if (kind == MOUNT_PROTECT && !writes)
        return NULL;
    vec_each (rule, &plan->layout.rules) {
        bool covers = rule->kind == kind && !(rule->flags & RULE_ROOT) &&
                      is_locked_rule(plan, rule, key, path);
        size_t depth = strlen(rule->at.path);
        if (covers && copies && path_below(rule->at.path, path))
            return rule;
        if (!path_below(path, rule->at.path))
            continue;
        /* A protect wins on its own path. */
        if (covers && (kind == MOUNT_HIDE || !same(path, rule->at.path)) &&
            (!cover || depth > strlen(cover->at.path)))
            cover = rule;
        if (rule->origin.layer == LAYER_ADMIN && depth > granted &&
            !(rule->flags & RULE_WITHHELD) &&
            (rule->kind == MOUNT_WRITE || (rule->kind == MOUNT_READ && !writes)))
            granted = depth;
    }
    return cover && granted <= strlen(cover->at.path) ? cover : NULL;
}

static bool is_hidden_by_admin(const struct layout *layout, const char *path)
{
    vec_each (rule, &layout->rules)
        if (rule->kind == MOUNT_HIDE && rule->origin.layer == LAYER_ADMIN &&
            path_below(path, rule->at.path))
            return true;
    return false;
}

static bool has_link_in(const struct resolved *at, const char *folder)
{
    vec_each (link, &at->links)
        if (path_below(link->path, folder))
            return true;
    return false;
}

/* Whether the caller has no say in the rule's path, as in the built-in `read = /etc/resolv.conf`.
 */
static bool names_fixed_path(const struct policy *policy, const struct rule *rule)
{
    setting_each (line, policy, KEY_READ)
        if (line->origin.file == rule->origin.file && line->origin.line == rule->origin.line)
            return *line->raw == '/' && !strchr(line->raw, '$');
    return rule->flags & RULE_SYSTEM;
}

/* A rule such as `read = ~/bin` follows HOME and its links, and others follow PATH or a tool's
 * variable. What the caller may not show by a flag does not show in that way either. */
static bool is_steered_past_lock(const struct planner *p, const struct rule *rule, const char *path)
{
    const struct host_facts *facts = p->facts;
    const struct layout *layout = &p->plan->layout;
    const char *home = facts->home.path, *account = facts->caller->passwd_home;
    bool in_home = path_below(path, home);
    if (has_link_in(&rule->at, home) ? is_hidden_by_admin(layout, path)
                                     : in_home && is_hidden_by_admin(layout, home) &&
                                           !(account && same(path_real(p->pool, account), home)))
        return true;
    return rule->origin.layer == LAYER_BUILT_IN &&
           !(in_home && facts->home.owner == facts->caller->uid) &&
           !path_below(path, facts->workspace.path) && !path_below(path, p->plan->cache) &&
           !names_fixed_path(p->policy, rule) && cover_lifted(p->plan, MOUNT_HIDE, KEY_READ, path);
}

/* The lines whose paths depend on one of the caller's variables. */
static settings lines_led_by_variables(struct planner *p)
{
    settings led = {0};
    for (enum key key = 0; key < KEY_COUNT; key++)
        setting_each (line, p->policy, key) {
            bool is_led = key == KEY_ENV_KEEP_PATH || key == KEY_PROGRAMS ||
                          same(key_table[key].section, "toolchain");
            if (line->text && line->origin.layer == LAYER_BUILT_IN && strstr(line->raw, "${env:")) {
                const char *usual = text_without_variables(p, line, NULL);
                is_led |= !usual || !same(usual, line->text);
            }
            if (is_led)
                vec_push(p->pool, &led, *line);
        }
    return led;
}

/* The host's path that a rule shows, or NULL. */
static const char *shown_by(const struct rule *rule)
{
    if (rule->flags & RULE_WITHHELD)
        return NULL;
    if (rule->kind == MOUNT_PRIVATE)
        return rule->text;
    return rule->kind == MOUNT_READ || rule->kind == MOUNT_WRITE ? rule->at.path : NULL;
}

/* Whether a variable leads the rule to secrets or another repository in the home. A rule within
 * what is shown anyway does not count: it gives nothing more, and may be the one that scrubs. */
static bool opens_the_home(struct planner *p, const settings *led, strings *secrets,
                           const struct rule *rule, const char *path)
{
    const char *home = p->facts->home.path, *account = p->facts->caller->passwd_home;
    const struct setting *by = NULL;
    vec_each (line, led)
        if (line->origin.file == rule->origin.file && line->origin.line == rule->origin.line)
            by = line;
    if (by && account && !path_below(path, home))
        home = path_real(p->pool, account);
    if (!by || !path_below(path, home) || path_below(path, p->plan->cache))
        return false;
    vec_each (other, &p->plan->layout.rules) {
        const char *around = shown_by(other);
        if (around && path_below(around, home) && path_below(path, around) &&
            (other < rule || !same(path, around)))
            return false;
    }
    /* Below a fixed subfolder, such as an agent's plugins, clones are expected. */
    return (secret_place_at(p, secrets, path) && !is_certificate(p->pool, path)) ||
           touches_other_repository(p, home, path, !strstr(by->raw, "}/"));
}

int withhold_steered_rules(struct planner *p)
{
    const struct setting *lock = p->policy->locks[KEY_DENY];
    struct layout *layout = &p->plan->layout;
    settings led = lock ? lines_led_by_variables(p) : (settings){0};
    strings secrets = {0};
    size_t count = 0;
    for (size_t i = 0; lock && i < layout->rules.count; i++) {
        struct rule *rule = &layout->rules.items[i];
        const char *path = shown_by(rule);
        if (!path || !rule->origin.line ||
            (rule->at.presence != PATH_FOUND && !(rule->flags & RULE_MADE)) ||
            !(is_steered_past_lock(p, rule, path) || opens_the_home(p, &led, &secrets, rule, path)))
            continue;
        rule->flags |= RULE_WITHHELD;
        rule->skipped = "a variable, or a link in HOME, leads to what a locked policy hides";
        if (++count <= WARNING_LIMIT)
            planner_warn(p, "%s: %s stays hidden: %s (%s); ask the admin for a rule that names it",
                         origin_text(p->pool, &rule->origin), rule->at.path, rule->skipped,
                         origin_text(p->pool, &lock->origin));
    }
    if (count && layout->decided)
        layout_decide(p->pool, layout);
    return count ? withhold_steered_rules(p) : 0; /* again, for the rules inside those */
}

/* The private or scrubbed copy behind which `key = path` would reach the host's own file. A copy
 * that stands in a link's place does not cover the far end. */
static const struct rule *copy_lifted(const struct plan *plan, bool scrubbed, enum key key,
                                      const char *path)
{
    if (scrubbed ? key == KEY_SCRUBBED : key != KEY_WRITE && key != KEY_WORKSPACE)
        return NULL;
    vec_each (rule, &plan->layout.rules) {
        if (rule->kind != MOUNT_PRIVATE || !rule->text || rule->at.presence != PATH_FOUND ||
            !(rule->flags & RULE_SCRUBBED) == scrubbed || rule->origin.layer > LAYER_ADMIN ||
            (key == KEY_WORKSPACE && rule->origin.layer != LAYER_ADMIN))
            continue;
        bool uncovered = key == KEY_COPY || key == KEY_HOME_SKELETON || key == KEY_IMPORT_FROM ||
                         !same(rule->at.path, rule->text);
        if (path_below(path, rule->text) || (uncovered && path_below(rule->text, path)))
            return rule;
    }
    return NULL;
}

struct offence {
    const struct setting *lock;
    const struct rule *cover;
    const char *state; /* what the cover makes of the path, for the message */
};

/* `locked = yes` lets the caller choose a workspace below a protect. */
static struct offence find_offence(const struct plan *plan, enum key key, const char *path)
{
    const struct setting *const *locks = plan->facts->policy.locks;
    const struct rule *cover;
    if (locks[KEY_DENY] && (cover = cover_lifted(plan, MOUNT_HIDE, key, path)))
        return (struct offence){locks[KEY_DENY], cover, "denied"};
    if (locks[KEY_PROTECT] && locks[KEY_PROTECT]->key == KEY_LOCK &&
        (cover = cover_lifted(plan, MOUNT_PROTECT, key, path)))
        return (struct offence){locks[KEY_PROTECT], cover, "protected"};
    if (locks[KEY_PRIVATE] && (cover = copy_lifted(plan, false, key, path)))
        return (struct offence){locks[KEY_PRIVATE], cover, "kept private"};
    if (locks[KEY_SCRUBBED] && (cover = copy_lifted(plan, true, key, path)))
        return (struct offence){locks[KEY_SCRUBBED], cover, "scrubbed"};
    return (struct offence){0};
}

static int refuse_lifting(struct planner *p, enum key key, const char *what, const char *path)
{
    struct offence found = find_offence(p->plan, key, path);
    if (!found.lock)
        return 0;
    return fail(
        p->err, "%s %s is %s by %s, and %s locks the policy; %s", what, path, found.state,
        origin_text(p->pool, &found.cover->origin), origin_text(p->pool, &found.lock->origin),
        key == KEY_WORKSPACE ? "choose another workspace" : "remove this, or ask the admin");
}

static bool shows_a_path(enum key key)
{
    const struct key_info *info = &key_table[key];
    return (info->parse == parse_path || info->parse == parse_device) &&
           info->stage == STAGE_RULES && info->narrowing != NARROW_ALWAYS;
}

static int check_setting(struct planner *p, const struct setting *setting)
{
    const char *origin = origin_text(p->pool, &setting->origin);
    strings paths;
    if (setting_paths(p, setting, false, &paths) < 0)
        return -1;
    vec_each (path, &paths)
        if (refuse_lifting(p, setting->key, "the path", path_real(p->pool, *path)) < 0)
            return fail_within(p->err, "%s: ", origin);
    return 0;
}

int locks_check_paths(struct planner *p)
{
    const struct host_facts *facts = p->facts;
    if (!p->policy->locks[KEY_DENY] && !p->policy->locks[KEY_PROTECT] &&
        !p->policy->locks[KEY_PRIVATE] && !p->policy->locks[KEY_SCRUBBED])
        return 0;
    withhold_steered_rules(p);
    for (enum key key = 0; key < KEY_COUNT; key++)
        setting_each (setting, p->policy, key)
            if (setting->origin.layer > LAYER_ADMIN && shows_a_path(key) &&
                check_setting(p, setting) < 0)
                return -1;
    if (refuse_lifting(p, KEY_WORKSPACE, "the workspace", facts->workspace.path) < 0)
        return -1;
    if (!facts->git.vouched || facts->workspace_from.layer == LAYER_ADMIN)
        return 0;
    return refuse_lifting(p, KEY_WORKSPACE, "the git folder", facts->git.common);
}

const struct setting *lock_on_path(const struct plan *plan, enum key key, const char *path)
{
    AUTO_POOL struct pool scratch = {0};
    return shows_a_path(key) ? find_offence(plan, key, path_real(&scratch, path)).lock : NULL;
}
