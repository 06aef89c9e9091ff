/* What `locked = yes` leaves to the layers after the admin's. The planner checks where the
 * workspace lies, since that takes resolved paths. */
#include "policy/lock.h"

#include <stdlib.h>

#include "base/path.h"
#include "base/text.h"

static const char *identity(struct pool *pool, const struct setting *setting)
{
    return pool_printf(pool, "%s\n%s\n%s", setting->group ? setting->group : "",
                       setting->text ? setting->text : "",
                       setting->pattern ? setting->pattern : "");
}

/* The values that a later layer may restate, sorted. */
static strings standing_values(struct pool *pool, const struct policy *policy, enum key key)
{
    strings values = {0};
    setting_each (setting, policy, key)
        if (setting->origin.layer <= LAYER_ADMIN &&
            ((key_table[key].flags & KEY_REPEATS) ||
             setting == policy_find(policy, key, setting->group, LAYER_ADMIN)))
            vec_push(pool, &values, identity(pool, setting));
    vec_sort(&values, compare_strings);
    return values;
}

static bool workspace_is_fixed(const struct policy *policy)
{
    vec_each (file, &policy->files.list)
        if (file->applies && file->layer == LAYER_ADMIN && policy_file_lock(file))
            vec_each (setting, &file->settings)
                if (setting->key == KEY_WORKSPACE)
                    return true;
    return false;
}

static bool narrows(const struct policy *policy, const struct setting *setting)
{
    if (setting->key == KEY_WORKSPACE)
        return !workspace_is_fixed(policy);
    if (setting->key == KEY_NET_MODE)
        return setting->number <= policy_network_mode(policy, LAYER_ADMIN, NULL);
    enum narrowing way = key_table[setting->key].narrowing;
    if (way == NARROW_ALWAYS || way == NARROW_NEVER)
        return way == NARROW_ALWAYS;
    uint64_t locked = policy_find(policy, setting->key, NULL, LAYER_ADMIN)->number;
    return way == NARROW_DOWN ? setting->number <= locked : setting->number >= locked;
}

static int check_key(struct pool *pool, const struct policy *policy, enum key key,
                     struct error *err)
{
    strings standing = standing_values(pool, policy, key);
    setting_each (setting, policy, key) {
        if (setting->origin.layer <= LAYER_ADMIN || narrows(policy, setting))
            continue;
        const char *value = identity(pool, setting);
        if (!standing.count ||
            !bsearch(&value, standing.items, standing.count, sizeof(value), compare_strings))
            return fail(err,
                        "%s: %s.%s is locked by %s, and may only be narrowed or restated; "
                        "remove this, or ask the admin",
                        origin_text(pool, &setting->origin), key_table[key].section,
                        key_table[key].name, origin_text(pool, &policy->lock->origin));
    }
    return 0;
}

static int check_replacements(struct pool *pool, const struct policy *policy, struct error *err)
{
    for (const struct built_in_policy *built_in = built_in_policies; built_in->name; built_in++)
        vec_each (file, &policy->files.list)
            if (file->layer > LAYER_ADMIN && same(path_name(file->path), built_in->name))
                return fail(err,
                            "%s: the built-in policy of this name is locked by %s and cannot "
                            "be replaced; rename the file",
                            file->path, origin_text(pool, &policy->lock->origin));
    return 0;
}

int policy_check_lock(struct pool *pool, const struct policy *policy, enum stage stage,
                      struct error *err)
{
    if (!policy->lock)
        return 0;
    for (enum key key = KEY_DATA_ROOT; key < KEY_COUNT; key++)
        if (key_table[key].stage == stage && check_key(pool, policy, key, err) < 0)
            return -1;
    return stage == STAGE_DATA_ROOT ? check_replacements(pool, policy, err) : 0;
}
