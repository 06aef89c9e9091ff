/* explain --path and --host: what the plan says of one thing, and the line that would change it. */
#include "base/fd.h"
#include "base/folders.h"
#include "base/path.h"
#include "base/text.h"
#include "cli/explain.h"
#include "learn/suggest.h"
#include "net/network.h"
#include "net/routes.h"
#include "policy/lock.h"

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

static enum key key_to_change(const struct mount *mount, enum access access)
{
    if (mount->kind == MOUNT_DEV)
        return KEY_DEVICE;
    if (mount->kind == MOUNT_DEVICE || mount->kind == MOUNT_TEXT)
        return KEY_DENY;
    if (access == ACCESS_WRITE)
        return KEY_PROTECT;
    return access == ACCESS_READ ? KEY_WRITE : KEY_READ;
}

/* Under a lock on its key, a line of the admin's is not the user's to remove. */
static const char *removal_advice(struct pool *pool, const struct plan *plan, enum key key,
                                  const struct origin *origin)
{
    const struct setting *lock = plan->facts->policy.locks[key];
    if (origin->layer == LAYER_BUILT_IN)
        return NULL;
    return lock && origin->layer == LAYER_ADMIN
               ? lock_advice(pool, lock, key)
               : pool_printf(pool, "remove %s", origin_text(pool, origin));
}

static const char *path_line(struct pool *pool, const struct plan *plan, enum key key,
                             const char *path)
{
    const struct setting *lock = lock_against(&plan->facts->policy, plan, key, path);
    return lock ? lock_advice(pool, lock, key)
                : pool_printf(pool, "[filesystem] %s = %s", key_table[key].name,
                              path_as_value(pool, path));
}

static const char *path_change(struct pool *pool, const struct plan *plan,
                               const struct mount *mount, enum access access, const char *path)
{
    const struct origin *origin = &mount->rule->origin;
    bool here = same(mount->path, path), theirs = origin->layer != LAYER_BUILT_IN;
    if (mount->rule->flags & RULE_GIT)
        return policy_advice(pool, &plan->facts->policy, KEY_GIT_PROTECT, "no",
                             "[git] protect = no");
    if (is_fixed(mount, path))
        return NULL;
    /* On its own path, no other rule beats a protect or a deny that is not built in. */
    if (here && (mount->kind == MOUNT_PROTECT || (mount->kind == MOUNT_HIDE && theirs)))
        return removal_advice(pool, plan, mount->kind == MOUNT_HIDE ? KEY_DENY : KEY_PROTECT,
                              origin);
    return path_line(pool, plan, key_to_change(mount, access), path);
}

int describe_path(struct pool *pool, const struct plan *plan, const char *path, json_t *answers,
                  struct error *err)
{
    const char *cwd = plan->facts->caller->cwd,
               *full = path_join(pool, cwd ? cwd : plan->cwd, path);
    const struct mount *mount;
    struct resolved at;
    if (path_resolve(pool, full, &at, err) < 0)
        return -1;
    enum access access = layout_access(&plan->layout, &at, &mount);
    const struct rule *deny = deliberate_rule(&plan->layout, at.path, false);
    const struct mount denied = {MOUNT_HIDE, deny ? deny->at.path : NULL, .rule = deny};
    if (deny && deny->origin.layer != LAYER_BUILT_IN && mount->kind == MOUNT_HIDE &&
        path_below(denied.path, mount->path))
        mount = &denied;
    /* Where only a link is hidden, a rule must name the link too. */
    const char *named = path_below(at.path, mount->path) ? at.path : full;
    /* A missing path in a read-only folder can only be made, and a write rule must name what
     * exists. */
    bool is_new = at.presence == PATH_MISSING &&
                  (mount->kind == MOUNT_READ || (mount->rule->flags & RULE_LEADING));
    struct stat st;
    while (is_new && stat(named, &st) < 0 && !same(named, "/"))
        named = path_parent(pool, named);
    const char *change = is_new ? path_line(pool, plan, KEY_WRITE, named)
                                : path_change(pool, plan, mount, access, named);
    /* Only built-in rules get a caution, since a rule's author knows why it is there. */
    bool opens = change && access != ACCESS_WRITE && (at.presence == PATH_FOUND || is_new) &&
                 mount->rule->origin.layer == LAYER_BUILT_IN && !(mount->rule->flags & RULE_GIT);
    const char *caution = opens ? caution_about(pool, plan->facts, is_new ? named : at.path,
                                                is_new || access == ACCESS_READ)
                                : NULL;
    add_row(answers, "{so so ss ss so so so so}", "path", json_text(path), "real_path",
            json_text(at.path), "access", access_name(access), "kind",
            mount_kind_name(mount->kind, mount->text), "rule_path", json_text(mount->path),
            "origin", origin_json(pool, &mount->rule->origin), "change", json_text(change),
            "caution", json_text(caution));
    return 0;
}

static const struct origin *entry_origin(const struct plan *plan, const struct host *entry,
                                         bool *denies)
{
    const struct host_rules *rules = &network_of(plan)->rules;
    const settings *values = plan->facts->policy.values;
    *denies = false;
    vec_each (allowed, &rules->allow)
        if (allowed == entry)
            return &values[KEY_NET_ALLOW].items[allowed - rules->allow.items].origin;
    vec_each (denied, &rules->deny)
        if ((*denies = denied == entry))
            return &values[KEY_NET_DENY].items[denied - rules->deny.items].origin;
    return &network_of(plan)->mode_from;
}

/* Inside, tools connect to these addresses directly, without asking the proxy. */
static bool is_own_loopback(const struct plan *plan, const struct host *host)
{
    return network_of(plan)->rules.mode != NETWORK_HOST &&
           (same(host->name, "localhost") || same(host->name, "127.0.0.1") ||
            same(host->name, "::1") || same(host->name, "0.0.0.0"));
}

static const struct listener *forward_to(const struct plan *plan, const struct host *host)
{
    vec_each (listener, &network_of(plan)->listeners)
        if (listener->kind == LISTEN_FORWARD && listener->leads_to == host->port)
            return listener;
    return NULL;
}

/* A line of [network], and the mode that it needs unless that is NULL. */
static const char *network_change(struct pool *pool, const struct policy *policy, enum key key,
                                  const char *value, const char *mode)
{
    const char *line = pool_printf(pool, "[network] %s = %s", key_table[key].name, value);
    if (mode)
        line = policy_advice(pool, policy, KEY_NET_MODE, mode,
                             pool_printf(pool, "%s, and mode = %s", line, mode));
    return policy_advice(pool, policy, key, value, line);
}

static const char *host_change(struct pool *pool, const struct plan *plan, bool allowed,
                               const struct host *host)
{
    const struct policy *policy = &plan->facts->policy;
    const char *target = host_format(pool, host);
    enum network_mode mode = network_of(plan)->rules.mode;
    const char *opened = mode == NETWORK_NONE ? "allowlist" : NULL;
    if (is_own_loopback(plan, host))
        return network_change(pool, policy, KEY_NET_FORWARD, ports_format(pool, host->port, 0),
                              opened);
    if (allowed)
        return network_change(pool, policy, KEY_NET_DENY, target,
                              mode == NETWORK_HOST ? "public" : NULL);
    /* The entry alone would turn the default mode into allowlist. */
    bool by_default = mode == NETWORK_PUBLIC && !policy_get(policy, KEY_NET_MODE);
    return network_change(pool, policy, KEY_NET_ALLOW, target, by_default ? "public" : opened);
}

/* A name is not looked up, so the reason says where its address could still be refused. */
static struct host_verdict judge(struct pool *pool, const struct plan *plan,
                                 const struct host *host)
{
    const struct host_rules *rules = &network_of(plan)->rules;
    if (host->kind == HOST_ADDRESS) {
        AUTO_FD int routes = routes_open();
        return host_judge_address(rules, host, &host->address,
                                  routes_classify(routes, &host->address));
    }
    struct host_verdict verdict = host_judge(rules, host);
    if (verdict.allowed && network_is_proxied(network_of(plan)) &&
        (!verdict.entry || verdict.entry->kind != HOST_NAME))
        verdict.reason = pool_printf(pool, "%s, if its address is public", verdict.reason);
    return verdict;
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
    host.port = host.port ? host.port : HTTPS_PORT;

    const char *target = host_format(pool, &host);
    bool loopback = is_own_loopback(plan, &host);
    const struct listener *forward = loopback ? forward_to(plan, &host) : NULL;
    struct host_verdict verdict = judge(pool, plan, &host);
    if (loopback)
        verdict = (struct host_verdict){forward, "inside, that is the sandbox's own loopback"};
    const struct origin *origin = entry_origin(plan, verdict.entry, &denies);
    if (forward) {
        verdict.reason = forward->port == host.port
                             ? "the port is forwarded"
                             : pool_printf(pool, "the port is forwarded, to %u", forward->port);
        origin = &forward->origin;
    }
    const char *change =
        forward || denies
            ? removal_advice(pool, plan, denies ? KEY_NET_DENY : KEY_NET_FORWARD, origin)
            : host_change(pool, plan, verdict.allowed, &host);
    add_row(answers, "{so sb ss so so}", "host", json_text(target), "allowed", verdict.allowed,
            "reason", verdict.reason, "origin", origin_json(pool, origin), "change",
            json_text(change));
    return 0;
}
