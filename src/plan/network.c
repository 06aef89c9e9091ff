/* The network part of the plan: the rules for the helper, and the ports on which it listens. */
#include "plan/planner.h"

#include <sys/socket.h>

#include "base/text.h"

enum {
    FIRST_FREE_PORT = 61080, /* above the range that the kernel hands out */
    LISTENER_LIMIT = 256,
};

static const struct listener *listener_on(const struct network *net, bool inside, uint16_t port,
                                          bool by_name)
{
    vec_each (listener, &net->listeners)
        if (listener->inside == inside && listener->port == port &&
            listener->kind != LISTEN_RESOLVER && (listener->kind == LISTEN_BY_NAME) == by_name)
            return listener;
    return NULL;
}

static int listener_add(struct planner *p, struct listener listener)
{
    struct network *net = &p->plan->network;
    const struct listener *other =
        listener_on(net, listener.inside, listener.port, listener.kind == LISTEN_BY_NAME);
    const char *origin = origin_text(p->pool, &listener.origin);
    if (other && other->leads_to != listener.leads_to)
        return fail(p->err, "%s: the host's port %u is already published by %s; choose another",
                    origin, listener.port, origin_text(p->pool, &other->origin));
    if (!other && net->listeners.count == LISTENER_LIMIT)
        return fail(p->err, "%s: more than %d different ports; remove some", origin,
                    LISTENER_LIMIT);
    if (!other)
        vec_push(p->pool, &net->listeners, listener);
    return 0;
}

static bool is_taken(const struct network *net, uint16_t port)
{
    vec_each (listener, &net->listeners)
        if (listener->port == port || listener->leads_to == port)
            return true;
    return false;
}

int listener_add_free(struct planner *p, enum listener_kind kind, struct origin origin)
{
    struct network *net = &p->plan->network;
    bool inside = net->rules.mode != NETWORK_HOST;
    uint16_t port = FIRST_FREE_PORT;
    do
        port++;
    while (is_taken(net, port));
    if (!inside)
        port = p->facts->spare_ports.items[net->listeners.count];
    return listener_add(p, (struct listener){kind, inside, port, .origin = origin});
}

static int add_entries(struct planner *p, enum key key, hosts *entries)
{
    setting_each (setting, p->policy, key) {
        struct host host;
        if (host_parse(p->pool, setting->text, &host, p->err) < 0)
            return -1;
        vec_push(p->pool, entries, host);
    }
    return 0;
}

static int add_by_name(struct planner *p)
{
    static const uint16_t always[] = {22, 80, 443};
    const hosts *allow = &p->plan->network.rules.allow;
    array_each (port, always)
        (void)listener_add(
            p, (struct listener){LISTEN_BY_NAME, true, *port, *port, .origin = BY_DEFAULT});
    for (size_t i = 0; i < allow->count; i++) {
        const struct host *entry = &allow->items[i];
        bool named =
            entry->kind == HOST_SUFFIX || entry->kind == HOST_ANY || host_needs_lookup(entry);
        if (named && entry->port &&
            listener_add(
                p, (struct listener){LISTEN_BY_NAME, true, entry->port, entry->port,
                                     .origin = p->policy->values[KEY_NET_ALLOW].items[i].origin}))
            return -1;
    }
    return 0;
}

static int add_grants(struct planner *p, enum key key, enum listener_kind kind)
{
    enum network_mode mode = p->plan->network.rules.mode;
    setting_each (setting, p->policy, key) {
        uint16_t inner = (uint16_t)setting->number, outer = (uint16_t)(setting->number >> 16);
        if (mode == NETWORK_NONE && setting->origin.layer == LAYER_FLAG)
            planner_warn(p, "%s %s is off, because the network mode is none; use allowlist",
                         setting->origin.file, setting->raw);
        if ((mode == NETWORK_ALLOWLIST || mode == NETWORK_PUBLIC) &&
            listener_add(p, (struct listener){kind, kind == LISTEN_FORWARD, outer ? outer : inner,
                                              inner, .origin = setting->origin}) < 0)
            return -1;
    }
    return 0;
}

static const char *first_set(const strings *environment, const char *lower, const char *upper)
{
    const char *value = environment_get(environment, lower);
    if (!value || !*value)
        value = environment_get(environment, upper);
    return value && *value ? value : NULL;
}

static void choose_upstream(struct planner *p)
{
    struct network *net = &p->plan->network;
    const strings *environment = &p->facts->caller->environment;
    const struct setting *upstream = policy_get(p->policy, KEY_NET_UPSTREAM);
    const char *any = first_set(environment, "all_proxy", "ALL_PROXY");
    if (upstream) {
        net->upstream_http = net->upstream_https = upstream->number ? upstream->text : NULL;
    } else {
        const char *http = first_set(environment, "http_proxy", "HTTP_PROXY");
        const char *https = first_set(environment, "https_proxy", "HTTPS_PROXY");
        net->upstream_http = http ? http : any;
        net->upstream_https = https ? https : any;
    }
    /* The caller must not step round a proxy that the admin locked. */
    if (!upstream || !p->policy->lock)
        net->no_proxy = first_set(environment, "no_proxy", "NO_PROXY");
}

/* The two would hand every connection back and forth. */
static int refuse_circles(struct planner *p)
{
    const struct network *net = &p->plan->network;
    vec_each (published, &net->listeners) {
        const struct listener *forward = listener_on(net, true, published->port, false);
        if (published->kind == LISTEN_PUBLISH && published->leads_to == published->port && forward)
            return fail(p->err, "%s: port %u is both published and, by %s, forwarded; keep one",
                        origin_text(p->pool, &published->origin), published->port,
                        origin_text(p->pool, &forward->origin));
    }
    return 0;
}

int plan_network(struct planner *p)
{
    struct network *net = &p->plan->network;
    const struct setting *decided_by;
    net->rules.mode = policy_network_mode(p->policy, LAYER_FLAG, &decided_by);
    net->mode_from = decided_by ? decided_by->origin : BY_DEFAULT;
    choose_upstream(p);
    if (add_entries(p, KEY_NET_ALLOW, &net->rules.allow) < 0 ||
        add_entries(p, KEY_NET_DENY, &net->rules.deny) < 0 ||
        add_grants(p, KEY_NET_FORWARD, LISTEN_FORWARD) < 0 ||
        add_grants(p, KEY_NET_PUBLISH, LISTEN_PUBLISH) < 0 || refuse_circles(p) < 0)
        return -1;
    if (p->facts->purpose == PURPOSE_PROBE)
        vec_push(p->pool, &net->rules.deny, (struct host){HOST_ANY, "*"});
    const struct setting *deny = policy_get(p->policy, KEY_NET_DENY);
    if (net->rules.mode == NETWORK_HOST && deny && deny->origin.layer != LAYER_BUILT_IN)
        planner_warn(p, "%s: network.deny has no effect in host mode; use public",
                     origin_text(p->pool, &deny->origin));
    if (net->rules.mode == NETWORK_NONE || net->rules.mode == NETWORK_HOST)
        return 0;
    if (add_by_name(p) < 0 || listener_add_free(p, LISTEN_PROXY, BY_DEFAULT) < 0)
        return -1;
    vec_push(p->pool, &net->listeners,
             (struct listener){LISTEN_RESOLVER, true, 53, .origin = BY_DEFAULT});
    return 0;
}
