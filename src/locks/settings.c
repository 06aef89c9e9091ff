/* What a lock leaves to the layers after the admin's. What depends on the layout of paths,
 * such as where the workspace lies, is for paths.c to check. */
#include "locks/locks.h"

#include <ctype.h>
#include <limits.h>
#include <stdlib.h>

#include "base/text.h"
#include "policy/lock.h"
#include "policy/values.h"

/* A text that is equal for all spellings of one value. */
static const char *canonical_value(struct pool *pool, const struct setting *setting)
{
    char real[PATH_MAX];
    const char *text = setting->pattern ? setting->pattern : setting->text;
    if (text && !setting->pattern && key_table[setting->key].parse == parse_path &&
        realpath(text, real))
        text = real;
    return pool_printf(pool, "%s\n%d%s", setting->group ? setting->group : "",
                       setting->pattern != NULL, text ? text : "");
}

/* Whether a later setting only repeats a value of the admin's. `known` caches the admin's values at
 * the first call, which most runs never make. */
static bool restates(struct pool *pool, const struct policy *policy, const struct setting *later,
                     strings *known)
{
    if (!(key_table[later->key].flags & KEY_REPEATS)) {
        const struct setting *last = policy_find(policy, later->key, later->group, LAYER_ADMIN);
        return last && same(canonical_value(pool, last), canonical_value(pool, later));
    }
    if (!known->count) {
        setting_each (setting, policy, later->key)
            if (setting->origin.layer <= LAYER_ADMIN)
                vec_push(pool, known, canonical_value(pool, setting));
        vec_sort(known, compare_strings);
    }
    return sorted_contain(known, canonical_value(pool, later));
}

/* The policy without what the later layers added. */
static struct policy as_the_admin_left_it(const struct policy *policy)
{
    struct policy admin = *policy;
    array_each (values, admin.values)
        while (values->count && vec_last(values)->origin.layer > LAYER_ADMIN)
            values->count--;
    return admin;
}

bool policy_file_sets(const struct policy_file *file, enum key key)
{
    vec_each (setting, &file->settings)
        if (setting->key == key)
            return true;
    return false;
}

/* `locked = yes` leaves the user the environment, and the workspace unless a locked file sets it.
 */
static bool is_free(const struct policy *admin, enum key key)
{
    if (key == KEY_DRAFT) /* A draft is narrower than none, but not than another draft. */
        return !policy_get(admin, key);
    if (key_table[key].narrowing == NARROW_ALWAYS)
        return admin->locks[key]->key == KEY_LOCKED || (key != KEY_ENV_KEEP && key != KEY_ENV_SET);
    if (key != KEY_WORKSPACE || admin->locks[key]->key == KEY_LOCK)
        return false;
    vec_each (file, &admin->files.list)
        if (file->applies && file->layer == LAYER_ADMIN && policy_file_lock(file) &&
            policy_file_sets(file, key))
            return false;
    return true;
}

/* The locked key that a later setting breaks, or KEY_COUNT. The caller checks for a restatement. */
static enum key offended_key(const struct policy *admin, const struct setting *setting)
{
    if (setting_is_stricter(admin, setting, LAYER_ADMIN))
        return KEY_COUNT;
    if (admin->locks[setting->key] && !is_free(admin, setting->key))
        return setting->key;
    return bypassed_key(admin, setting);
}

/* Fails, unless the caller collects such errors and goes on. */
static int refuse(struct pool *pool, const struct policy *policy, struct origin at,
                  const char *message, struct error *err)
{
    if (!policy->files.lock_errors)
        return fail(err, "%s: %s", origin_text(pool, &at), message);
    finding_add(pool, policy->files.lock_errors, at, "%s", message);
    return 0;
}

static const char *describe_offence(struct pool *pool, const struct policy *admin, enum key key,
                                    enum key offended)
{
    const char *bypass =
        offended == key ? ""
                        : pool_printf(pool, " would get round %s, which", key_name(pool, offended));
    return pool_printf(
        pool,
        "%s%s is locked by %s, and may only be narrowed or restated; remove this, or "
        "ask the admin",
        key_name(pool, key), bypass, origin_text(pool, &admin->locks[offended]->origin));
}

/* A restated value gives way to the admin's own, so that it gains nothing from its layer, nor from
 * a link that changes later. */
static int check_key(struct pool *pool, struct policy *policy, const struct policy *admin,
                     enum key key, struct error *err)
{
    strings known = {0};
    settings kept = {0};
    setting_each (setting, policy, key) {
        enum key offended =
            setting->origin.layer <= LAYER_ADMIN ? KEY_COUNT : offended_key(admin, setting);
        if (offended == KEY_COUNT) {
            vec_push(pool, &kept, *setting);
        } else if (restates(pool, admin, setting, &known)) {
            if (!(key_table[key].flags & KEY_REPEATS))
                vec_push(pool, &kept, *policy_find(admin, key, setting->group, LAYER_ADMIN));
        } else if (refuse(pool, policy, setting->origin,
                          describe_offence(pool, admin, key, offended), err) < 0) {
            return -1;
        }
    }
    policy->values[key] = kept;
    return 0;
}

static const struct setting *lock_on_file(const struct policy *policy,
                                          const struct policy_file *file)
{
    vec_each (setting, &file->settings) {
        if (policy->locks[setting->key] && key_table[setting->key].stage != STAGE_MATCH)
            return policy->locks[setting->key];
        /* A deny of @NAME would lose the members that the file gives the list. */
        if (setting->key == KEY_LIST_HOST && policy->locks[KEY_NET_DENY])
            return policy->locks[KEY_NET_DENY];
        /* Without the built-in words a secret would come through scrubbing. */
        const struct setting *lock =
            setting->key == KEY_NAMES_KIND ? policy_forbids(policy, KEY_NAMES_KIND, NULL) : NULL;
        if (lock)
            return lock;
    }
    return policy->lock;
}

static int check_replacements(struct pool *pool, const struct policy *policy, struct error *err)
{
    vec_each (file, &policy->files.list) {
        const struct setting *lock = file->replaced_late ? lock_on_file(policy, file) : NULL;
        if (!lock)
            continue;
        const char *message = pool_printf(pool,
                                          "the built-in policy of this name is locked by %s and "
                                          "cannot be replaced; rename the file",
                                          origin_text(pool, &lock->origin));
        if (refuse(pool, policy, (struct origin){file->replaced_late, LAYER_USER, 1}, message,
                   err) < 0)
            return -1;
    }
    return 0;
}

static bool has_locks(const struct policy *policy)
{
    array_each (lock, policy->locks)
        if (*lock)
            return true;
    return false;
}

/* Refuses what the layers after a lock do, with the keys of one stage, that is not narrowing. */
static int check_stage(struct pool *pool, struct policy *policy, struct error *err)
{
    enum stage stage = policy->stage;
    if (!has_locks(policy))
        return 0;
    if (stage == STAGE_RULES)
        drop_agent_hosts(pool, policy);
    struct policy admin = as_the_admin_left_it(policy);
    for (enum key key = KEY_LOCKED; key < KEY_COUNT; key++)
        if (key_table[key].stage == stage && policy_get(policy, key) &&
            check_key(pool, policy, &admin, key, err) < 0)
            return -1;
    return stage == STAGE_DATA_ROOT ? check_replacements(pool, policy, err) : 0;
}

/* Resolves the values, on copies, since a verb that plans no run has skipped some stages. */
static void resolve_copies(struct pool *pool, struct policy *policy)
{
    struct error ignored;
    array_each (values, policy->values) {
        settings copies = {0};
        vec_each (setting, values) {
            vec_push(pool, &copies, *setting);
            if (!setting->text && key_table[setting->key].stage <= STAGE_RULES)
                (void)setting_resolve(pool, vec_last(&copies), &policy->variables, &ignored);
        }
        *values = copies;
    }
}

static const struct setting *forbids(const struct policy *policy, const struct plan *plan,
                                     const struct setting *wish)
{
    if (!has_locks(policy))
        return NULL;
    AUTO_POOL struct pool scratch = {0};
    struct policy admin = as_the_admin_left_it(policy);
    struct setting setting = *wish;
    struct error ignored;
    if (wish->raw)
        resolve_copies(&scratch, &admin);
    if (wish->raw && setting_resolve(&scratch, &setting, &admin.variables, &ignored) < 0)
        setting.text = NULL;
    enum key offended = offended_key(&admin, &setting);
    if (offended == KEY_COUNT ||
        (setting.text && restates(&scratch, &admin, &setting, &(strings){0})))
        return plan && wish->raw ? lock_on_path(plan, wish->key, wish->raw) : NULL;
    return policy->locks[offended];
}

static const char *lock_pattern(struct pool *pool, const char *typed)
{
    char *pattern = pool_strdup(pool, typed);
    for (char *c = pattern; *c; c++)
        *c = (char)(*c == '_' ? '-' : tolower((unsigned char)*c));
    return pattern;
}

/* A lock is read as it was typed, since the caller could steer a variable. A lock that named no key
 * would leave open what the admin takes for closed. */
static int parse_lock(struct pool *pool, struct setting *setting, struct error *err)
{
    strings names = {0};
    if (setting->key != KEY_LOCK)
        return 0;
    setting->text = lock_pattern(pool, setting->raw);
    for (enum key key = KEY_LOCKED; key < KEY_COUNT; key++) {
        if (key_is_named(key, setting->text))
            return 0;
        vec_push(pool, &names, key_name(pool, key));
        vec_push(pool, &names, pool_printf(pool, "%s.*", key_table[key].section));
    }
    const char *nearest = text_nearest(setting->text, &names);
    if (nearest)
        return fail(err, "it names no key; did you mean %s?", nearest);
    return fail(err, "it names no key; write one SECTION.KEY a line, or a pattern such as "
                     "network.*");
}

/* Records each key's lock. Messages cite a `lock` line, else the last locked file that sets it. */
static void take_locks(struct pool *pool, struct policy *policy, const struct policy_file *file)
{
    const struct setting *whole = policy_file_lock(file);
    if (whole && whole->key == KEY_LOCKED) {
        policy->lock = policy->lock ? policy->lock : whole;
        for (enum key key = 0; key < KEY_COUNT; key++)
            if (!policy->locks[key] ||
                (policy->locks[key]->key == KEY_LOCKED && policy_file_sets(file, key)))
                policy->locks[key] = whole;
    }
    vec_each (setting, &file->settings)
        for (enum key key = 0; setting->key == KEY_LOCK && key < KEY_COUNT; key++)
            if (key_is_named(key, lock_pattern(pool, setting->raw)))
                policy->locks[key] = setting;
}

bool policy_file_locks(const struct policy_file *file, enum key key)
{
    AUTO_POOL struct pool scratch = {0};
    struct policy alone = {0};
    take_locks(&scratch, &alone, file);
    return alone.locks[key];
}

/* The admin's locked deny and protect under ~ hold for the account's home, wherever HOME is. */
static void cover_account_home(struct pool *pool, struct policy *policy, enum key key)
{
    const struct caller *caller = policy->variables.caller;
    if (!policy->locks[key] || !caller->passwd_home || same(caller->passwd_home, caller->home))
        return;
    settings stated = policy->values[key];
    vec_each (setting, &stated) {
        struct setting twin = *setting;
        twin.account_home = true;
        if (setting->origin.layer == LAYER_ADMIN && setting_uses(setting, USES_HOME))
            vec_push(pool, &policy->values[key], twin);
    }
}

static int refine(struct pool *pool, struct policy *policy, struct error *err)
{
    if (policy->stage != STAGE_MATCH)
        return check_stage(pool, policy, err);
    vec_each (file, &policy->files.list)
        if (file->applies && file->layer == LAYER_ADMIN)
            take_locks(pool, policy, file);
    cover_account_home(pool, policy, KEY_DENY);
    cover_account_home(pool, policy, KEY_PROTECT);
    if (has_locks(policy))
        close_defaults(pool, policy);
    return 0;
}

static int check_places(struct planner *p)
{
    return locks_check_paths(p) < 0 ? -1 : keep_other_repos_out(p);
}

const struct feature locks_feature = {
    .parse = parse_lock,
    .refine = refine,
    .forbids = forbids,
    .plan = {[PLAN_WANT] = check_places, [PLAN_REVIEW] = withhold_steered_rules},
};
