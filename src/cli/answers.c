/* explain --path and --host: what the plan says of one thing, and the line that would change it. */
#include "base/path.h"
#include "base/text.h"
#include "cli/explain.h"

/* As a policy's value: nothing in it is taken for a variable, a pattern or a comment. */
static const char *as_value(struct pool *pool, const char *path)
{
    buffer value = {0};
    for (const char *c = path; *c; c++)
        buffer_add(pool, &value, *c == '$' ? "$$" : c, *c == '$' ? 2 : 1);
    return strpbrk(path, ";#") || has_suffix(path, " ")
               ? pool_printf(pool, "\"%s\"", buffer_text(&value))
               : buffer_text(&value);
}

static const char *path_change(struct pool *pool, const struct mount *mount, enum access access,
                               const char *path)
{
    const struct rule *rule = mount->rule;
    bool here = same(mount->path, path), theirs = rule->origin.layer != LAYER_BUILT_IN;
    const char *below = path_below(path, mount->path);
    if (mount->kind == MOUNT_PROC || mount->kind == MOUNT_PTS ||
        ((rule->flags & RULE_ROOT) && (here || (below && is_bookkeeping(below)))))
        return NULL;
    if (mount->kind == MOUNT_DEV)
        return here ? NULL : pool_printf(pool, "[filesystem] device = %s", as_value(pool, path));
    if (access == ACCESS_WRITE)
        return pool_printf(pool, "[filesystem] protect = %s", as_value(pool, path));
    if (mount->kind == MOUNT_PROTECT && same(rule->origin.file, "git.protect"))
        return "[git] protect = no";
    if (here && (mount->kind == MOUNT_PROTECT || (mount->kind == MOUNT_HIDE && theirs)))
        return theirs ? pool_printf(pool, "remove %s", origin_text(pool, &rule->origin)) : NULL;
    return pool_printf(pool, "[filesystem] %s = %s", access == ACCESS_READ ? "write" : "read",
                       as_value(pool, path));
}

int describe_path(struct pool *pool, const struct plan *plan, const char *path, json_t *answers,
                  struct error *err)
{
    const char *cwd = plan->site->caller->cwd;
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
    const settings *values = plan->site->policy.values;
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

int describe_host(struct pool *pool, const struct plan *plan, const char *text, json_t *answers,
                  struct error *err)
{
    enum network_mode mode = plan->network.rules.mode;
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
    const char *change =
        pool_printf(pool, "[network] %s = %s", verdict.allowed ? "deny" : "allow", target);
    if (forward) {
        verdict = (struct host_verdict){true, "the port is forwarded"};
        origin = &forward->origin;
    }
    if (forward || denies)
        change = pool_printf(pool, "remove %s", origin_text(pool, origin));
    if (mode == NETWORK_NONE || mode == NETWORK_HOST)
        change =
            pool_printf(pool, "[network] mode = allowlist%s%s",
                        verdict.allowed ? "" : ", and allow = ", verdict.allowed ? "" : target);
    json_array_append_new(answers,
                          json_pack("{so sb ss so so}", "host", json_text(target), "allowed",
                                    verdict.allowed, "reason", verdict.reason, "origin",
                                    origin_json(pool, origin), "change", json_text(change)));
    return 0;
}
