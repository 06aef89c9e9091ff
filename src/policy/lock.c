/* What `locked = yes` leaves to the layers after the admin's. What depends on the layout of paths,
 * such as where the workspace lies, is the planner's to check. */
#include "policy/lock.h"

#include <limits.h>
#include <stdlib.h>

#include "base/path.h"
#include "base/text.h"
#include "policy/values.h"

/* A value that stands after the admin's layer, and so may be restated. */
struct standing {
    const char *identity;
    const struct setting *setting;
};

typedef VEC(struct standing) standings;

static const char *identity(struct pool *pool, const struct setting *setting)
{
    char real[PATH_MAX];
    const char *text = setting->pattern ? setting->pattern : setting->text;
    if (text && !setting->pattern && key_table[setting->key].parse == parse_path &&
        realpath(text, real))
        text = real;
    return pool_printf(pool, "%s\n%d%s", setting->group ? setting->group : "",
                       setting->pattern != NULL, text ? text : "");
}

static int by_identity(const void *a, const void *b)
{
    return strcmp(((const struct standing *)a)->identity, ((const struct standing *)b)->identity);
}

/* `known` is filled in at the first call, which most runs never make. */
static const struct setting *restated_by(struct pool *pool, const struct policy *policy,
                                         const struct setting *later, standings *known)
{
    struct standing wanted = {identity(pool, later)};
    if (!(key_table[later->key].flags & KEY_REPEATS)) {
        const struct setting *last = policy_find(policy, later->key, later->group, LAYER_ADMIN);
        return last && same(identity(pool, last), wanted.identity) ? last : NULL;
    }
    if (!known->count) {
        setting_each (setting, policy, later->key)
            if (setting->origin.layer <= LAYER_ADMIN)
                vec_push(pool, known, (struct standing){identity(pool, setting), setting});
        vec_sort(known, by_identity);
    }
    const struct standing *found =
        known->count ? bsearch(&wanted, known->items, known->count, sizeof(wanted), by_identity)
                     : NULL;
    return found ? found->setting : NULL;
}

/* The lock of the last locked file that sets the key, or NULL. */
static const struct setting *lock_on(const struct policy *policy, enum key key)
{
    const struct setting *found = NULL;
    vec_each (file, &policy->files.list) {
        const struct setting *lock =
            file->applies && file->layer == LAYER_ADMIN ? policy_file_lock(file) : NULL;
        vec_each (setting, &file->settings)
            if (lock && setting->key == key)
                found = lock;
    }
    return found;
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

static bool narrows(const struct policy *policy, const struct setting *setting, bool set_by_lock)
{
    if (setting->key == KEY_WORKSPACE)
        return !set_by_lock;
    if (setting->key == KEY_LOCKED)
        return setting->number;
    if (setting->key == KEY_NET_MODE)
        return setting->number <= policy_network_mode(policy, LAYER_ADMIN, NULL);
    enum narrowing way = key_table[setting->key].narrowing;
    if (way == NARROW_ALWAYS || way == NARROW_NEVER)
        return way == NARROW_ALWAYS;
    uint64_t locked = policy_find(policy, setting->key, NULL, LAYER_ADMIN)->number;
    return way == NARROW_DOWN ? setting->number <= locked : setting->number >= locked;
}

static bool has_later_values(const struct policy *policy, enum key key)
{
    setting_each (setting, policy, key)
        if (setting->origin.layer > LAYER_ADMIN)
            return true;
    return false;
}

/* Fails with the error that is set, unless the caller collects such errors and goes on. */
static int refuse(struct pool *pool, const struct policy *policy, const struct error *err)
{
    if (!policy->files.lock_errors)
        return -1;
    vec_push(pool, policy->files.lock_errors, pool_strdup(pool, err->text));
    return 0;
}

/* A restated value gives way to the admin's own, so that it gains nothing from its layer, nor from
 * a link that changes later. */
static int check_key(struct pool *pool, struct policy *policy, const struct policy *admin,
                     enum key key, struct error *err)
{
    const struct setting *lock = lock_on(policy, key), *restated;
    standings known = {0};
    settings kept = {0};
    setting_each (setting, policy, key) {
        if (setting->origin.layer <= LAYER_ADMIN || narrows(admin, setting, lock)) {
            vec_push(pool, &kept, *setting);
        } else if ((restated = restated_by(pool, admin, setting, &known))) {
            if (!(key_table[key].flags & KEY_REPEATS))
                vec_push(pool, &kept, *restated);
        } else {
            error_set(err,
                      "%s: %s.%s is locked by %s, and may only be narrowed or restated; remove "
                      "this, or ask the admin",
                      origin_text(pool, &setting->origin), key_table[key].section,
                      key_table[key].name,
                      origin_text(pool, &(lock ? lock : policy->lock)->origin));
            if (refuse(pool, policy, err) < 0)
                return -1;
        }
    }
    policy->values[key] = kept;
    return 0;
}

static int check_replacements(struct pool *pool, const struct policy *policy, struct error *err)
{
    for (const struct built_in_policy *built_in = built_in_policies; built_in->name; built_in++)
        vec_each (file, &policy->files.list) {
            if (file->layer <= LAYER_ADMIN || !same(path_name(file->path), built_in->name))
                continue;
            error_set(err,
                      "%s:1: the built-in policy of this name is locked by %s and cannot be "
                      "replaced; rename the file",
                      file->path, origin_text(pool, &policy->lock->origin));
            if (refuse(pool, policy, err) < 0)
                return -1;
        }
    return 0;
}

int policy_check_lock(struct pool *pool, struct policy *policy, enum stage stage, struct error *err)
{
    if (!policy->lock)
        return 0;
    struct policy admin = as_the_admin_left_it(policy);
    for (enum key key = KEY_LOCKED; key < KEY_COUNT; key++)
        if (key_table[key].stage == stage && has_later_values(policy, key) &&
            check_key(pool, policy, &admin, key, err) < 0)
            return -1;
    return stage == STAGE_DATA_ROOT ? check_replacements(pool, policy, err) : 0;
}

void policy_extend_lock(struct pool *pool, struct policy *policy)
{
    static const enum key keys[] = {KEY_DENY, KEY_PROTECT};
    const struct caller *caller = policy->variables.caller;
    if (!policy->lock || !caller->passwd_home || same(caller->passwd_home, caller->home))
        return;
    array_each (key, keys) {
        settings stated = policy->values[*key];
        vec_each (setting, &stated) {
            struct setting twin = *setting;
            twin.account_home = true;
            if (setting->origin.layer == LAYER_ADMIN && setting_uses(setting, USES_HOME))
                vec_push(pool, &policy->values[*key], twin);
        }
    }
}
