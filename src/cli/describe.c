/* Describes a plan as JSON. crewrt(1) documents the fields, and none is ever removed. */
#include "base/text.h"
#include "cli/explain.h"
#include "keys/credential.h"
#include "net/network.h"

const char *access_name(enum access access)
{
    static const char *const names[] = {"none", "read", "private", "write"};
    return names[access];
}

json_t *origin_json(struct pool *pool, const struct origin *origin)
{
    return json_text(origin_text(pool, origin));
}

static json_t *describe_policies(const struct plan *plan)
{
    static const char *const layers[] = {"built-in", "admin", "user", "option"};
    json_t *list = allocated(json_array());
    vec_each (file, &plan->facts->policy.files.list)
        if (file->applies && file->layer != LAYER_FLAG)
            add_row(list, "{so ss sb}", "file", json_text(file->path), "layer", layers[file->layer],
                    "locked", file->layer == LAYER_ADMIN && policy_file_lock(file));
    return list;
}

static json_t *describe_unused(const struct plan *plan, bool everything)
{
    json_t *list = allocated(json_array());
    vec_each (file, &plan->facts->policy.files.list)
        if (everything && !file->applies)
            add_row(list, "{so ss}", "file", json_text(file->path), "reason",
                    file->replaced ? "a later file has its name" : "its [match] does not fit");
    return list;
}

static json_t *describe_mounts(struct pool *pool, const struct layout *layout, bool everything)
{
    json_t *list = allocated(json_array());
    vec_each (mount, &layout->mounts) {
        bool plumbing = (mount->rule->flags & RULE_PLUMBING) && !mount->guarded;
        bool is_covered = mount + 1 < layout->mounts.items + layout->mounts.count &&
                          same(mount->path, "/") && same(mount[1].path, "/");
        if (is_covered || (plumbing && !everything))
            continue;
        const struct mount *in =
            mount->kind < MOUNT_LINK ? mount : &layout->mounts.items[mount->parent];
        add_row(list, "{so ss ss so}", "path", json_text(mount->path), "access",
                access_name(mount_access(in)), "kind", mount_kind_name(mount->kind, mount->text),
                "origin", origin_json(pool, &mount->rule->origin));
    }
    return list;
}

/* A built-in rule that names nothing here, or whose path has a row of its own anyway. */
static bool is_idle(const struct layout *layout, const struct rule *rule)
{
    return rule->origin.layer == LAYER_BUILT_IN &&
           (rule->at.presence != PATH_FOUND || !rule->origin.line ||
            same(layout_mount_at(layout, rule->at.path)->path, rule->at.path));
}

static json_t *describe_skipped(struct pool *pool, const struct layout *layout, bool everything)
{
    json_t *list = allocated(json_array());
    vec_each (rule, &layout->rules) {
        if (rule->skipped && !(rule->flags & RULE_PLUMBING) &&
            (everything || !((rule->flags & RULE_ROOT) || is_idle(layout, rule))))
            add_row(list, "{so ss so so}", "path", json_text(rule->at.path), "kind",
                    mount_kind_name(rule->kind, rule->text), "origin",
                    origin_json(pool, &rule->origin), "reason", json_text(rule->skipped));
    }
    return list;
}

static json_t *describe_scrubbed(const struct layout *layout)
{
    json_t *list = allocated(json_array());
    vec_each (mount, &layout->mounts)
        if (mount->rule->removed.count)
            add_row(list, "{so so}", "path", json_text(mount->path), "removed",
                    json_texts(&mount->rule->removed));
    return list;
}

/* A policy file may hold a key in the clear, and any URL a login or a token. */
static bool looks_secret(const struct variable *variable)
{
    static const char *const words[] = {"KEY",  "TOKEN",  "SECRET",  "PASS",    "PWD",
                                        "AUTH", "COOKIE", "SESSION", "PRIVATE", "CREDENTIAL"};
    const char *url = strstr(variable->value, "://");
    if (url && strpbrk(url, "@?"))
        return true;
    array_each (word, words)
        if (variable->origin.layer != LAYER_BUILT_IN && strcasestr(variable->name, *word))
            return true;
    return false;
}

static json_t *describe_environment(struct pool *pool, const struct plan *plan)
{
    json_t *list = allocated(json_array());
    vec_each (variable, &plan->variables) {
        bool shown = !variable->confidential && !looks_secret(variable) &&
                     !same(variable->name, "CREWRT_RUN");
        add_row(list, "{so so so}", "name", json_text(variable->name), "value",
                json_text(shown ? variable->value : NULL), "origin",
                origin_json(pool, &variable->origin));
    }
    return list;
}

static json_t *describe_not_passed(struct pool *pool, const struct plan *plan)
{
    strings names = {0};
    vec_each (entry, &plan->facts->caller->environment) {
        const char *name = pool_strndup(pool, *entry, strcspn(*entry, "="));
        if (strchr(*entry, '=') && !environment_get(&plan->environment, name))
            vec_push(pool, &names, name);
    }
    vec_sort(&names, compare_strings);
    return json_texts(&names);
}

static json_t *describe_entries(struct pool *pool, const struct plan *plan, enum key key)
{
    json_t *list = allocated(json_array());
    setting_each (setting, &plan->facts->policy, key)
        if (network_is_proxied(network_of(plan)))
            add_row(list, "{so so}", "value", json_text(setting->text), "origin",
                    origin_json(pool, &setting->origin));
    return list;
}

/* Only the server is shown, since the URL may hold a password. */
static json_t *describe_proxy(struct pool *pool, const char *text)
{
    struct url url;
    struct error ignored;
    if (!text)
        return json_null();
    return json_text(url_parse_upstream(pool, text, &url, &ignored) < 0
                         ? "invalid"
                         : host_format(pool, &url.server));
}

static json_t *describe_network(struct pool *pool, const struct plan *plan)
{
    static const char *const modes[] = {"none", "allowlist", "public", "host"};
    static const char *const sources[] = {"variable", "stored", "file",    "pipe",
                                          "command",  "login",  "settings"};
    const struct network *net = network_of(plan);
    json_t *credentials = allocated(json_array());
    vec_each (c, &lending_of(plan)->credentials)
        for (size_t i = 0; c->lent && i < c->urls.count; i++)
            add_row(credentials, "{ss so ss so so ss}", "name", c->name, "url",
                    json_text(c->urls.items[i]), "header", c->header, "base_url_env",
                    json_text(c->base_url_env), "origin", origin_json(pool, &c->origin), "source",
                    sources[c->source]);
    return json_pack("{ss so so so so so s{so so} so}", "mode", modes[net->rules.mode], "origin",
                     origin_json(pool, &net->mode_from), "allow",
                     describe_entries(pool, plan, KEY_NET_ALLOW), "deny",
                     describe_entries(pool, plan, KEY_NET_DENY), "forward",
                     describe_entries(pool, plan, KEY_NET_FORWARD), "publish",
                     describe_entries(pool, plan, KEY_NET_PUBLISH), "upstream", "http",
                     describe_proxy(pool, net->upstream_http), "https",
                     describe_proxy(pool, net->upstream_https), "credentials", credentials);
}

static json_t *limit_json(uint64_t limit)
{
    return limit == NO_LIMIT ? json_null() : json_integer((json_int_t)limit);
}

static json_t *cpus_json(uint64_t hundredths)
{
    return hundredths == NO_LIMIT ? json_null() : json_real((double)hundredths / 100);
}

static json_t *describe_process(const struct plan *plan)
{
    return json_pack(
        "{sb so so so so so so so so so}", "nesting", plan->nesting == NESTING_YES, "timeout",
        limit_json(plan->timeout), "kill_after", limit_json(plan->kill_after), "max_memory",
        limit_json(policy_number(&plan->facts->policy, KEY_MAX_MEMORY)), "max_cpu",
        cpus_json(policy_number(&plan->facts->policy, KEY_MAX_CPU)), "max_processes",
        limit_json(plan->max_processes), "max_open_files", limit_json(plan->max_open_files),
        "tmp_size", limit_json(plan->tmp_size), "allow_syscall",
        json_texts(&plan->allowed_syscalls), "deny_syscall", json_texts(&plan->denied_syscalls));
}

/* The keys that no other part of the description shows with their origin, in this order. */
enum listed {
    LISTED_PLAIN,
    LISTED_CREDENTIAL,
    LISTED_NAMES, /* Its built-in lines are many, and are shown only as origins. */
    NOT_LISTED,
};

static enum listed listed_as(enum key key)
{
    const struct key_info *info = &key_table[key];
    if (info->preset || same(info->section, "process") || key == KEY_HOME_SKELETON ||
        key == KEY_DRAFT || key == KEY_EXCEPT)
        return LISTED_PLAIN;
    if (key >= KEY_NAMES_FILE && key <= KEY_AGENT_PROGRAM)
        return LISTED_NAMES;
    if (key == KEY_HOME_LOGIN || key == KEY_FROM_COMMAND || key == KEY_USER ||
        key == KEY_PLACEHOLDER)
        return LISTED_CREDENTIAL;
    if ((info->flags & KEY_SECRET) || key == KEY_BASE_URL_ENV || key == KEY_PLACEHOLDER_ENV)
        return NOT_LISTED;
    return same(info->section, "credential") || same(info->section, "login") ? LISTED_CREDENTIAL
                                                                             : NOT_LISTED;
}

static void add_setting(struct pool *pool, const struct plan *plan, const struct setting *setting,
                        json_t *list)
{
    struct setting shown = *setting;
    enum key key = setting->key;
    if (listed_as(key) == LISTED_NAMES)
        shown = (struct setting){key, .text = setting->raw, .origin = setting->origin};
    if ((listed_as(key) == LISTED_NAMES && shown.origin.layer == LAYER_BUILT_IN) ||
        (listed_as(key) == LISTED_CREDENTIAL && !shown.text) ||
        (!(key_table[key].flags & KEY_REPEATS) &&
         setting != policy_find(&plan->facts->policy, key, setting->group, LAYER_FLAG)))
        return;
    if (key == KEY_FROM_COMMAND) /* The arguments could hold a secret. */
        shown.text = pool_strndup(pool, shown.text, strcspn(shown.text, " \t"));
    if (key == KEY_NESTING && plan->nesting == NESTING_YES) /* A nesting-if may have set it. */
        shown = (struct setting){key, .text = "yes", .origin = plan->nesting_from};
    add_row(list, "{ss so so}", "key", setting_name(pool, &shown), "value", json_text(shown.text),
            "origin", origin_json(pool, &shown.origin));
}

static json_t *describe_settings(struct pool *pool, const struct plan *plan)
{
    json_t *list = allocated(json_array());
    for (enum listed turn = 0; turn < NOT_LISTED; turn++)
        array_each (values, plan->facts->policy.values)
            vec_each (setting, values)
                if (listed_as(setting->key) == turn)
                    add_setting(pool, plan, setting, list);
    return list;
}

json_t *describe_plan(struct pool *pool, const struct plan *plan, bool everything)
{
    const struct host_facts *facts = plan->facts;
    const struct {
        const char *name;
        json_t *value;
    } fields[] = {
        {"repo", json_text(facts->repo)},
        {"agent", json_text(facts->agent)},
        {"command", json_text(plan->command.count ? plan->command.items[0] : NULL)},
        {"workspace", json_text(facts->workspace.path)},
        {"cwd", json_text(plan->cwd)},
        {"data_root", json_text(facts->data_root.path)},
        {"cache_root", json_text(facts->cache_root.path)},
        {"cache", json_text(plan->cache)},
        {"home", json_text(plan->home_source)},
        {"policies", describe_policies(plan)},
        {"unused_policies", describe_unused(plan, everything)},
        {"mounts", describe_mounts(pool, &plan->layout, everything)},
        {"skipped", describe_skipped(pool, &plan->layout, everything)},
        {"kept_missing", json_texts(&plan->layout.absent)},
        {"scrubbed", describe_scrubbed(&plan->layout)},
        {"environment", describe_environment(pool, plan)},
        {"not_passed", describe_not_passed(pool, plan)},
        {"network", describe_network(pool, plan)},
        {"process", describe_process(plan)},
        {"settings", describe_settings(pool, plan)},
        {"warnings", json_texts(&plan->warnings)},
    };
    json_t *object = allocated(json_object());
    array_each (field, fields)
        json_object_set_new(object, field->name, allocated(field->value));
    return object;
}
