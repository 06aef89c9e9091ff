/* The caller can change the built-in defaults, through proxy variables and an agent's name. Under a
 * lock, those defaults give only what the admin has admitted. */
#include "locks/locks.h"

#include "base/text.h"
#include "net/hosts.h"
#include "policy/lock.h"

/* Gives a key the value that the admin is taken to mean, unless the admin has stated one. */
static bool imply_admin_value(struct pool *pool, struct policy *policy, const struct setting *lock,
                              enum key key, const char *value)
{
    const struct setting *stated = policy_find(policy, key, NULL, LAYER_ADMIN);
    settings *values = &policy->values[key];
    if (!lock || (stated && stated->origin.layer == LAYER_ADMIN))
        return false;
    size_t at = stated ? (size_t)(stated - values->items) + 1 : 0;
    vec_push(pool, values, (struct setting){0});
    memmove(values->items + at + 1, values->items + at, (values->count - 1 - at) * sizeof(*stated));
    values->items[at] = (struct setting){key, .raw = value, .origin = lock->origin};
    return true;
}

/* Whether the admin wrote allow = @NAME for an agent that the file is about. */
static bool is_admitted(const struct policy *policy, const struct policy_file *file)
{
    vec_each (match, &file->settings)
        setting_each (allow, policy, KEY_NET_ALLOW)
            if (match->key == KEY_MATCH_COMMAND && allow->origin.layer == LAYER_ADMIN &&
                *allow->raw == '@' && same(allow->raw + 1, match->raw))
                return true;
    return false;
}

static const char *proxy_variable(const struct caller *caller)
{
    static const char *const names[] = {"https_proxy", "HTTPS_PROXY", "http_proxy",
                                        "HTTP_PROXY",  "all_proxy",   "ALL_PROXY"};
    array_each (name, names) {
        const char *value = environment_get(&caller->environment, *name);
        if (value && *value)
            return *name;
    }
    return NULL;
}

void close_defaults(struct pool *pool, struct policy *policy)
{
    const struct setting *lock = policy_forbids(policy, KEY_NET_UPSTREAM, NULL);
    const char *proxy = proxy_variable(policy->variables.caller);
    if (imply_admin_value(pool, policy, lock, KEY_NET_UPSTREAM, "none") && proxy)
        vec_push(pool, &policy->warnings,
                 pool_printf(pool, "%s is not used; for upstream = environment, %s", proxy,
                             lock_advice(pool, lock, KEY_NET_UPSTREAM)));
    vec_each (file, &policy->files.list)
        if (file->applies && file->layer == LAYER_BUILT_IN &&
            (policy_file_sets(file, KEY_NESTING) || policy_file_sets(file, KEY_NESTING_IF)) &&
            !is_admitted(policy, file))
            imply_admin_value(pool, policy, policy->locks[KEY_NESTING], KEY_NESTING, "no");
}

static bool is_of_credential(enum key key)
{
    return same(key_table[key].section, "credential");
}

/* A line of the admin's about a built-in credential admits it. */
static bool is_admins_credential(const struct policy *policy, const char *name)
{
    for (enum key key = 0; key < KEY_COUNT; key++) {
        const struct setting *last =
            is_of_credential(key) ? policy_find(policy, key, name, LAYER_ADMIN) : NULL;
        if (last && last->origin.layer == LAYER_ADMIN)
            return true;
    }
    return false;
}

/* A lent key opens the way to its URL, so a built-in one stays only if the admin allows the URL. */
static bool line_stays(struct pool *pool, const struct policy *policy,
                       const struct host_rules *list, const struct setting *line)
{
    struct url url;
    struct error ignored;
    if (line->origin.layer != LAYER_BUILT_IN)
        return true;
    if (line->key == KEY_NET_ALLOW)
        return false;
    if (line->key != KEY_URL)
        return policy_find(policy, KEY_URL, line->group, LAYER_FLAG);
    return is_admins_credential(policy, line->group) ||
           (url_parse(pool, line->text, &url, &ignored) == 0 &&
            host_judge(list, &url.server).allowed);
}

static void filter_key(struct pool *pool, struct policy *policy, const struct host_rules *list,
                       enum key key)
{
    settings kept = {0};
    setting_each (line, policy, key) {
        if (line_stays(pool, policy, list, line))
            vec_push(pool, &kept, *line);
        else if (key == KEY_FROM_ENV && !is_admins_credential(policy, NULL) &&
                 environment_get(&policy->variables.caller->environment, line->text))
            vec_push(pool, &policy->warnings,
                     pool_printf(pool, "%s is not lent, as its host is not allowed; %s", line->text,
                                 lock_advice(pool, policy->locks[KEY_NET_ALLOW], KEY_NET_ALLOW)));
    }
    policy->values[key] = kept;
}

void drop_agent_hosts(struct pool *pool, struct policy *policy)
{
    struct host_rules list = {policy_network_mode(policy, LAYER_ADMIN, NULL)};
    struct host host;
    struct error ignored;
    if (!policy->locks[KEY_NET_ALLOW] || list.mode != NETWORK_ALLOWLIST ||
        policy_find(policy, KEY_NET_AUDIT, NULL, LAYER_ADMIN)->number)
        return;
    setting_each (allow, policy, KEY_NET_ALLOW)
        if (allow->origin.layer == LAYER_ADMIN &&
            host_parse_entry(pool, allow->text, &host, &ignored) == 0)
            vec_push(pool, &list.allow, host);
    filter_key(pool, policy, &list, KEY_NET_ALLOW);
    filter_key(pool, policy, &list, KEY_URL);
    for (enum key key = 0; key < KEY_COUNT; key++)
        if (is_of_credential(key) && key != KEY_URL)
            filter_key(pool, policy, &list, key);
}
