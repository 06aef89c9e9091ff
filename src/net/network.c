/* Plans the network: its mode, its entries, its listeners and the proxy variables. */
#include "net/network.h"

#include <sys/socket.h>
#include <sys/utsname.h>

#include "base/fd.h"
#include "base/text.h"
#include "net/inside.h"
#include "net/values.h"
#include "policy/lock.h"

enum {
    FIRST_FREE_PORT = 61080 /* above the range that the kernel hands out */
};

static const struct listener *listener_on(const struct network *net, enum listener_kind kind,
                                          uint16_t port)
{
    vec_each (listener, &net->listeners)
        if (listener->kind == kind && listener->port == port)
            return listener;
    return NULL;
}

/* A forward and a publish that lead to each other would hand every connection round for ever. The
 * walk ends, since any circle must pass through the listener that was just added. */
static int refuse_circle(struct planner *p, const struct listener *added)
{
    const struct listener *next = added, *last;
    do {
        last = next;
        next = listener_on(network_of(p->plan), next->inside ? LISTEN_PUBLISH : LISTEN_FORWARD,
                           next->leads_to);
    } while (next && next != added);
    if (!next)
        return 0;
    return fail(p->err, "%s: port %u is both published and forwarded, with %s; keep one",
                origin_text(p->pool, &added->origin), added->port,
                origin_text(p->pool, &last->origin));
}

static int add_port(struct planner *p, struct listener listener)
{
    struct network *net = network_of(p->plan);
    const char *origin = origin_text(p->pool, &listener.origin);
    size_t count = 0;
    vec_each (other, &net->listeners) {
        count += other->kind == LISTEN_FORWARD || other->kind == LISTEN_PUBLISH;
        if (other->kind != listener.kind || other->port != listener.port)
            continue;
        if (other->leads_to == listener.leads_to)
            return 0;
        if (listener.port)
            return fail(p->err, "%s: %s port %u is already %s by %s; choose another", origin,
                        listener.inside ? "the inner" : "the host's", listener.port,
                        listener.inside ? "forwarded" : "published",
                        origin_text(p->pool, &other->origin));
    }
    if (count == PORT_LIMIT)
        return fail(p->err, "%s: more than %d different ports; remove some", origin, PORT_LIMIT);
    vec_push(p->pool, &net->listeners, listener);
    return refuse_circle(p, vec_last(&net->listeners));
}

int plan_ports(struct planner *p, const struct setting *setting)
{
    struct port_map map = port_map_of(setting);
    for (unsigned i = 0; i <= map.more; i++) {
        uint16_t inner = (uint16_t)(map.inner + i),
                 outer = map.outer ? (uint16_t)(map.outer + i) : 0;
        struct listener listener = setting->key == KEY_NET_FORWARD
                                       ? (struct listener){LISTEN_FORWARD, true, inner, outer}
                                       : (struct listener){LISTEN_PUBLISH, false, outer, inner};
        listener.origin = setting->origin;
        if (add_port(p, listener) < 0)
            return -1;
    }
    return 0;
}

static bool is_taken(const struct network *net, uint16_t port)
{
    vec_each (listener, &net->listeners)
        if (listener->port == port || listener->leads_to == port)
            return true;
    return false;
}

uint16_t port_of(int fd)
{
    struct sockaddr_in address = {0};
    if (fd >= 0)
        (void)getsockname(fd, (struct sockaddr *)&address, &(socklen_t){sizeof(address)});
    return ntohs(address.sin_port);
}

/* In host mode the kernel picks the port. If another program takes it before the run does, the run
 * is refused. */
int listener_add_free(struct planner *p, enum listener_kind kind, struct origin origin)
{
    struct network *net = network_of(p->plan);
    bool inside = net->rules.mode != NETWORK_HOST;
    uint16_t port = FIRST_FREE_PORT;
    do {
        AUTO_FD int spare = inside ? -1 : port_open(&(struct port){0});
        if (!(port = inside ? (uint16_t)(port + 1) : port_of(spare)))
            return fail(p->err, "cannot find a free port on the loopback: %m");
    } while (is_taken(net, port));
    vec_push(p->pool, &net->listeners, (struct listener){kind, inside, port, .origin = origin});
    return 0;
}

static int add_entries(struct planner *p, enum key key, hosts *entries)
{
    setting_each (setting, p->policy, key) {
        struct host host;
        if (host_parse_entry(p->pool, setting->text, &host, p->err) < 0)
            return -1;
        vec_push(p->pool, entries, host);
    }
    return 0;
}

static int add_ports(struct planner *p, enum key key)
{
    const struct network *net = network_of(p->plan);
    setting_each (setting, p->policy, key) {
        if (net->rules.mode == NETWORK_NONE && setting->origin.layer == LAYER_FLAG)
            planner_warn(p, "%s %s is off, because the network mode is none; %s",
                         setting->origin.file, setting->raw,
                         policy_advice(p->pool, p->policy, KEY_NET_MODE, "allowlist",
                                       "use --network allowlist"));
        struct port_map map = port_map_of(setting);
        if (net->rules.mode == NETWORK_HOST && setting->origin.layer == LAYER_FLAG &&
            map.outer != map.inner)
            planner_warn(p,
                         "%s %s is off, because in host mode each port is the host's own; use "
                         "--network public",
                         setting->origin.file, setting->raw);
        if (network_is_proxied(net) && plan_ports(p, setting) < 0)
            return -1;
    }
    return 0;
}

bool network_is_proxied(const struct network *net)
{
    return net->rules.mode == NETWORK_ALLOWLIST || net->rules.mode == NETWORK_PUBLIC;
}

/* An allowed 127.0.0.2 means the host's, which only the proxy reaches, so no_proxy omits it. */
static const char *network_no_proxy(const struct network *net)
{
    vec_each (entry, &net->rules.allow)
        if (address_within(&entry->address, "127.0.0.0/8") &&
            (entry->kind == HOST_RANGE || !address_within(&entry->address, "127.0.0.1")))
            return "localhost,127.0.0.1,::1,0.0.0.0,::";
    return "localhost,127.0.0.1,::1,0.0.0.0,::,127.0.0.0/8";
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
    struct network *net = network_of(p->plan);
    const strings *environment = &p->facts->caller->environment;
    const struct setting *upstream = policy_get(p->policy, KEY_NET_UPSTREAM);
    const char *any = first_set(environment, "all_proxy", "ALL_PROXY");
    if (upstream && strcasecmp(upstream->text, "environment") == 0)
        upstream = NULL;
    if (upstream) {
        net->upstream_http = net->upstream_https = upstream->number ? upstream->text : NULL;
    } else {
        const char *http = first_set(environment, "http_proxy", "HTTP_PROXY");
        const char *https = first_set(environment, "https_proxy", "HTTPS_PROXY");
        net->upstream_http = http ? http : any;
        net->upstream_https = https ? https : any;
    }
    /* The caller must not step round a proxy that the admin locked. */
    if (!upstream || !policy_forbids(p->policy, KEY_NET_UPSTREAM, NULL))
        net->no_proxy = first_set(environment, "no_proxy", "NO_PROXY");
}

/* Sends name lookups to the helper. Without these files, the C library asks 127.0.0.1 anyway. */
static int plan_resolver(struct planner *p)
{
    struct utsname machine = {0};
    (void)uname(&machine);
    const struct {
        const char *path, *text;
    } files[] = {
        {"/etc/resolv.conf", "nameserver 127.0.0.1\n"},
        {"/etc/hosts",
         pool_printf(p->pool, "127.0.0.1 localhost %s\n::1 localhost\n", machine.nodename)},
    };
    array_each (file, files) {
        struct resolved at;
        if (path_resolve(p->pool, file->path, &at, p->err) < 0)
            return -1;
        if (S_ISREG(at.mode))
            rule_add(p, MOUNT_TEXT, 0, &at, BY_DEFAULT)->text = file->text;
    }
    return 0;
}

int plan_network(struct planner *p)
{
    struct network *net = network_of(p->plan);
    const struct setting *decided_by;
    net->rules.mode = policy_network_mode(p->policy, LAYER_FLAG, &decided_by);
    net->mode_from = decided_by ? decided_by->origin : BY_DEFAULT;
    net->rules.audit = policy_number(p->policy, KEY_NET_AUDIT);
    choose_upstream(p);
    if (plan_helper(p) < 0 || add_entries(p, KEY_NET_ALLOW, &net->rules.allow) < 0 ||
        add_entries(p, KEY_NET_DENY, &net->rules.deny) < 0 || add_ports(p, KEY_NET_FORWARD) < 0 ||
        add_ports(p, KEY_NET_PUBLISH) < 0)
        return -1;
    if (p->facts->purpose == PURPOSE_PROBE)
        vec_push(p->pool, &net->rules.deny, (struct host){HOST_ANY, "*"});
    const struct setting *deny = policy_get(p->policy, KEY_NET_DENY);
    if (net->rules.mode == NETWORK_HOST && deny && deny->origin.layer != LAYER_BUILT_IN)
        planner_warn(p, "%s: network.deny has no effect in host mode; use --network public",
                     origin_text(p->pool, &deny->origin));
    if (net->rules.audit && !network_is_proxied(net))
        planner_warn(p, "%s: network.audit has no effect in this mode; %s",
                     origin_text(p->pool, &policy_get(p->policy, KEY_NET_AUDIT)->origin),
                     policy_advice(p->pool, p->policy, KEY_NET_MODE, "allowlist",
                                   "use --network allowlist"));
    if (!network_is_proxied(net))
        return 0;
    if (listener_add_free(p, LISTEN_PROXY, BY_DEFAULT) < 0)
        return -1;
    vec_push(p->pool, &net->listeners,
             (struct listener){LISTEN_RESOLVER, true, 53, .origin = BY_DEFAULT});
    return plan_resolver(p);
}

/* Sets the variable, unless the policy's environment.set does. */
static void put_default(struct planner *p, const char *name, const char *value)
{
    setting_each (set, p->policy, KEY_ENV_SET)
        if (after_prefix(set->text, name) && set->text[strlen(name)] == '=')
            return;
    variable_put(p, name, value, BY_DEFAULT);
}

int plan_proxy_variables(struct planner *p)
{
    static const char *const proxies[] = {"http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"};
    vec_each (listener, &network_of(p->plan)->listeners) {
        if (listener->kind != LISTEN_PROXY)
            continue;
        array_each (name, proxies)
            put_default(p, *name, pool_printf(p->pool, "http://127.0.0.1:%u", listener->port));
        put_default(p, "no_proxy", network_no_proxy(network_of(p->plan)));
        put_default(p, "NO_PROXY", network_no_proxy(network_of(p->plan)));
    }
    return 0;
}

/* A forward and a listener on every address may share a port, so both use SO_REUSEPORT. */
struct port listener_port(const struct listener *listener)
{
    bool everywhere = listener->kind == LISTEN_BY_NAME && listener->port;
    return (struct port){listener->port, listener->kind == LISTEN_RESOLVER, everywhere,
                         everywhere || listener->kind == LISTEN_FORWARD};
}

int decide_ports(struct planner *p)
{
    vec_each (listener, &network_of(p->plan)->listeners)
        if (listener->inside)
            vec_push(p->pool, &p->plan->ports, listener_port(listener));
    if (network_is_proxied(network_of(p->plan)))
        vec_push(p->pool, &p->plan->ports, (struct port){.resets = true});
    return 0;
}
