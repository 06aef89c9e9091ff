/* Chooses the policy files that match a run, and merges their settings. */
#include "policy/policy.h"

#include <fnmatch.h>

#include "base/account.h"
#include "base/feature.h"
#include "base/path.h"
#include "base/text.h"
#include "policy/pattern.h"

/* Each word of the pattern stands for one argument, and the arguments must be neighbours. */
static bool arguments_match(const char *pattern, const strings *arguments)
{
    AUTO_POOL struct pool pool = {0};
    strings words = text_split(&pool, pattern, ' ');
    for (size_t i = 0; i + words.count <= arguments->count; i++) {
        size_t fit = 0;
        while (fit < words.count && fnmatch(words.items[fit], arguments->items[i + fit], 0) == 0)
            fit++;
        if (fit == words.count)
            return true;
    }
    return false;
}

static bool value_matches(const struct setting *setting, const struct variables *variables)
{
    const char *pattern = setting->text;
    const char *command = variables->command.count ? path_name(variables->command.items[0]) : NULL;
    switch (setting->key) {
    case KEY_MATCH_REPO:
        return fnmatch(pattern, variables->repo, 0) == 0;
    case KEY_MATCH_WORKSPACE:
        return variables->workspace && pattern_holds_folder(setting, variables->workspace);
    case KEY_MATCH_ARGUMENT:
        return arguments_match(pattern, &variables->arguments);
    case KEY_MATCH_GROUP:
        return account_is_in_group(variables->caller, pattern);
    case KEY_MATCH_ENVIRONMENT:
        vec_each (entry, &variables->caller->environment)
            if (fnmatch(pattern, *entry, 0) == 0)
                return true;
        return false;
    case KEY_MATCH_USER:
        return fnmatch(pattern, variables->caller->user, 0) == 0;
    case KEY_MATCH_COMMAND:
        return (command && fnmatch(pattern, command, 0) == 0) ||
               (variables->fetched && fnmatch(pattern, variables->fetched, 0) == 0) ||
               fnmatch(pattern, variables->agent, 0) == 0;
    default:
        return fnmatch(pattern, variables->agent, 0) == 0;
    }
}

static int match_file(struct pool *pool, struct policy_file *file,
                      const struct variables *variables, struct error *err)
{
    unsigned given = 0, matched = 0;
    vec_each (setting, &file->settings) {
        if (setting->key > KEY_MATCH_USER)
            continue;
        if (setting_resolve(pool, setting, variables, err) < 0)
            return -1;
        given |= 1U << setting->key;
        matched |= value_matches(setting, variables) ? 1U << setting->key : 0;
    }
    file->applies = !file->replaced && given == matched;
    return 0;
}

static void merge_file(struct pool *pool, struct policy *policy, const struct policy_file *file)
{
    vec_each (setting, &file->settings)
        vec_push(pool, &policy->values[setting->key], *setting);
    const struct setting *lock = policy_file_lock(file);
    if (lock && file->layer != LAYER_ADMIN)
        vec_push(pool, &policy->warnings,
                 pool_printf(pool, "%s: %s counts only in the admin's folder; move it there",
                             origin_text(pool, &lock->origin), key_table[lock->key].name));
}

/* Gives each key its default and a vector of the exact size, since growing touches more pages. */
static void begin_values(struct pool *pool, struct policy *policy)
{
    vec_each (file, &policy->files.list)
        vec_each (setting, &file->settings)
            policy->values[setting->key].capacity += file->applies;
    for (enum key key = 0; key < KEY_COUNT; key++) {
        settings *values = &policy->values[key];
        const char *preset = key_table[key].preset;
        if ((values->capacity += preset != NULL))
            values->items = pool_alloc(pool, (values->capacity + 1) * sizeof(*values->items));
        if (preset)
            vec_push(pool, values, (struct setting){key, .raw = preset, .origin = BY_DEFAULT});
    }
}

int policy_select(struct pool *pool, const struct policy_files *files,
                  const struct variables *variables, struct policy *out, struct error *err)
{
    struct policy policy = {.files = *files, .variables = *variables};
    vec_each (file, &policy.files.list)
        if (match_file(pool, file, variables, err) < 0)
            return -1;
    begin_values(pool, &policy);
    vec_each (file, &policy.files.list)
        if (file->applies)
            merge_file(pool, &policy, file);
    *out = policy;
    return policy_refine(pool, out, err);
}

int policy_refine(struct pool *pool, struct policy *policy, struct error *err)
{
    feature_each (feature)
        if ((*feature)->refine && (*feature)->refine(pool, policy, err) < 0)
            return -1;
    return 0;
}

/* Lines that are left out are removed. So is a built-in one that the caller's environment spoils,
 * as the caller cannot mend it. The lines of a [file] stay, with no text. */
static int resolve_key(struct pool *pool, struct policy *policy, enum key key, struct error *err)
{
    settings *values = &policy->values[key];
    size_t kept = 0;
    vec_each (setting, values) {
        if (setting_resolve(pool, setting, &policy->variables, err) < 0) {
            if (setting->origin.layer != LAYER_BUILT_IN || !setting_uses(setting, USES_ENV))
                return -1;
        } else if (setting->text || key_table[key].stage == STAGE_FILES) {
            values->items[kept++] = *setting;
        }
    }
    values->count = kept;
    return 0;
}

int policy_resolve(struct pool *pool, struct policy *policy, enum stage stage, struct error *err)
{
    for (enum key key = 0; key < KEY_COUNT; key++)
        if (key_table[key].stage == stage && resolve_key(pool, policy, key, err) < 0)
            return -1;
    policy->stage = stage;
    return policy_refine(pool, policy, err);
}

const struct setting *policy_find(const struct policy *policy, enum key key, const char *group,
                                  enum layer last)
{
    for (size_t i = policy->values[key].count; i-- > 0;) {
        const struct setting *setting = &policy->values[key].items[i];
        if (setting->origin.layer <= last && (!group || same(setting->group, group)))
            return setting;
    }
    return NULL;
}

const struct setting *policy_get(const struct policy *policy, enum key key)
{
    return policy_find(policy, key, NULL, LAYER_FLAG);
}

uint64_t policy_number(const struct policy *policy, enum key key)
{
    const struct setting *setting = policy_get(policy, key);
    return setting ? setting->number : 0;
}

enum network_mode policy_network_mode(const struct policy *policy, enum layer last,
                                      const struct setting **decided_by)
{
    const struct setting *mode = policy_find(policy, KEY_NET_MODE, NULL, last);
    const struct setting *allow = policy_find(policy, KEY_NET_ALLOW, NULL, last);
    if (allow && allow->origin.layer == LAYER_BUILT_IN)
        allow = NULL;
    if (decided_by)
        *decided_by = mode ? mode : allow;
    if (mode)
        return (enum network_mode)mode->number;
    return allow ? NETWORK_ALLOWLIST : NETWORK_PUBLIC;
}
