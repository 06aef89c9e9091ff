/* The network as a plan has it: the rules for the helper, and the ports on which it listens. */
#pragma once

#include "net/hosts.h"
#include "net/protocol.h"
#include "plan/planner.h"

extern const struct feature net_feature;

struct listener {
    enum listener_kind kind;
    bool inside;
    uint16_t port, leads_to;
    const char *credential; /* for a LISTEN_CREDENTIAL, the credential's name */
    struct origin origin;
};

struct network {
    struct host_rules rules;
    struct origin mode_from;
    VEC(struct listener) listeners;
    hosts lent_to; /* the servers of the keys that are lent at their real URLs */
    const char *upstream_http, *upstream_https, *no_proxy;
    const char *helper; /* its path, or NULL if it is not installed */
    strings helper_environment;
};

static inline struct network *network_of(const struct plan *plan)
{
    return plan_part(plan, &net_feature);
}

/* Whether the mode is allowlist or public, in which all traffic goes through the helper. */
bool network_is_proxied(const struct network *network);
struct port listener_port(const struct listener *listener);
/* The port that a socket has, or 0 with errno set. The socket may be -1, with errno set. */
uint16_t port_of(int fd);

/* Adds the listeners of one `forward` or `publish`. */
int plan_ports(struct planner *p, const struct setting *setting);
/* Adds a listener on a port that no other has. */
int listener_add_free(struct planner *p, enum listener_kind kind, struct origin origin);

/* Has the helper trust the authorities that this variable of the caller's names. */
int helper_trust(struct planner *p, const char *name);

/* The feature's steps. */
int plan_network(struct planner *p);
int plan_helper(struct planner *p);
int plan_proxy_variables(struct planner *p);
int decide_ports(struct planner *p);
