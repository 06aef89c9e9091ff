/* explain --path and --host: what the plan says of one thing, and the line that would change it. */
#include "base/path.h"
#include "base/text.h"
#include "cli/explain.h"

/* As a policy's value: nothing in it is taken for a variable, a pattern or a comment. */
static const char *as_value(struct pool *pool, const char *path)
{
    bool globs = strpbrk(path, "*?[");
    buffer value = {0};
    for (const char *c = path; *c; c++) {
        if (*c == '$' || (globs && strchr("*?[\\", *c)))
            buffer_add(pool, &value, *c == '$' ? "$" : "\\", 1);
        buffer_add(pool, &value, c, 1);
    }
    if (!strpbrk(path, " ,"))
        return buffer_text(&value);
    char quote = strchr(path, '"') ? '\'' : '"';
    return pool_printf(pool, "%c%s%c", quote, buffer_text(&value), quote);
}

static bool is_fixed(const struct mount *mount, const char *path)
{
    const struct rule *rule = mount->rule;
    const char *below = path_below(path, mount->path);
    if (rule->flags & RULE_ROOT)
        return below && (!*below || is_bookkeeping(below));
    return mount->kind == MOUNT_PROC || mount->kind == MOUNT_PTS || same(path, "/dev") ||
           (mount->kind == MOUNT_TEXT && !rule->origin.line) ||
           (mount->kind == MOUNT_PROTECT && (rule->flags & RULE_PLUMBING));
}

static const char *key_to_change(const struct mount *mount, enum access access)
{
    if (mount->kind == MOUNT_DEV)
        return "device";
    if (mount->kind == MOUNT_DEVICE || mount->kind == MOUNT_TEXT)
        return "deny";
    if (access == ACCESS_WRITE)
        return "protect";
    return access == ACCESS_READ ? "write" : "read";
}

static const char *path_change(struct pool *pool, const struct mount *mount, enum access access,
                               const char *path)
{
    const struct origin *origin = &mount->rule->origin;
    bool here = same(mount->path, path), theirs = origin->layer != LAYER_BUILT_IN;
    if (mount->kind == MOUNT_PROTECT && (mount->rule->flags & RULE_GIT))
        return "[git] protect = no";
    if (is_fixed(mount, path))
        return NULL;
    /* On its own path, no other rule beats these. */
    if (here && (mount->kind == MOUNT_PROTECT || (mount->kind == MOUNT_HIDE && theirs)))
        return theirs ? pool_printf(pool, "remove %s", origin_text(pool, origin)) : NULL;
    return pool_printf(pool, "[filesystem] %s = %s", key_to_change(mount, access),
                       as_value(pool, path));
}

int describe_path(struct pool *pool, const struct plan *plan, const char *path, json_t *answers,
                  struct error *err)
{
    const char *cwd = plan->facts->caller->cwd;
    const struct mount *mount;
    struct resolved at;
    if (path_resolve(pool, path_join(pool, cwd ? cwd : plan->cwd, path), &at, err) < 0)
        return -1;
    enum access access = layout_access(&plan->layout, &at, &mount);
    /* Where only a link is hidden, a rule must name the link too. */
    const char *named =
        path_below(at.path, mount->path) ? at.path : path_join(pool, cwd ? cwd : plan->cwd, path);
    json_array_append_new(
        answers, json_pack("{so so ss ss so so so}", "path", json_text(path), "real_path",
                           json_text(at.path), "access", access_name(access), "kind",
                           mount_kind_name(mount->kind), "rule_path", json_text(mount->path),
                           "origin", origin_json(pool, &mount->rule->origin), "change",
                           json_text(path_change(pool, mount, access, named))));
    return 0;
}

static const struct origin *entry_origin(const struct plan *plan, const struct host *entry,
                                         bool *denies)
{
    const struct host_rules *rules = &plan->network.rules;
    const settings *values = plan->facts->policy.values;
    *denies = false;
    vec_each (allowed, &rules->allow)
        if (allowed == entry)
            return &values[KEY_NET_ALLOW].items[allowed - rules->allow.items].origin;
    vec_each (denied, &rules->deny)
        if ((*denies = denied == entry))
            return &values[KEY_NET_DENY].items[denied - rules->deny.items].origin;
    return &plan->network.mode_from;
}

static const struct listener *forward_to(const struct plan *plan, const struct host *host)
{
    vec_each (listener, &plan->network.listeners)
        if (listener->kind == LISTEN_FORWARD && listener->port == host->port &&
            (same(host->name, "localhost") || same(host->name, "127.0.0.1")))
            return listener;
    return NULL;
}

static const char *host_change(struct pool *pool, const struct plan *plan, bool allowed,
                               const char *target)
{
    enum network_mode mode = plan->network.rules.mode;
    if (mode == NETWORK_HOST)
        return pool_printf(pool, "[network] deny = %s, and mode = public", target);
    if (allowed)
        return pool_printf(pool, "[network] deny = %s", target);
    if (mode == NETWORK_NONE)
        return pool_printf(pool, "[network] allow = %s, and mode = allowlist", target);
    /* The entry alone would turn the default mode into allowlist. */
    bool by_default = mode == NETWORK_PUBLIC && !policy_get(&plan->facts->policy, KEY_NET_MODE);
    return pool_printf(pool, "[network] allow = %s%s", target,
                       by_default ? ", and mode = public" : "");
}

int describe_host(struct pool *pool, const struct plan *plan, const char *text, json_t *answers,
                  struct error *err)
{
    struct host host;
    bool denies;
    if (host_parse(pool, text, &host, err) < 0)
        return fail_within(err, "--host %s: ", text);
    if (host.kind != HOST_NAME && host.kind != HOST_ADDRESS)
        return fail(err, "--host %s: name one host, not a pattern", text);
    host.port = host.port ? host.port : 443;

    const char *target = host_format(pool, &host);
    const struct listener *forward = forward_to(plan, &host);
    struct host_verdict verdict = host_judge(&plan->network.rules, &host);
    const struct origin *origin = entry_origin(plan, verdict.entry, &denies);
    if (forward) {
        verdict = (struct host_verdict){true, "the port is forwarded"};
        origin = &forward->origin;
    }
    const char *change = forward || denies
                             ? pool_printf(pool, "remove %s", origin_text(pool, origin))
                             : host_change(pool, plan, verdict.allowed, target);
    json_array_append_new(answers,
                          json_pack("{so sb ss so so}", "host", json_text(target), "allowed",
                                    verdict.allowed, "reason", verdict.reason, "origin",
                                    origin_json(pool, origin), "change", json_text(change)));
    return 0;
}
