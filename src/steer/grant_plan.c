/* Plans a grant, by widening the policy and the network in a copy of the run's plan. */
#include "steer/grant.h"

#include "base/text.h"
#include "net/network.h"
#include "policy/lock.h"

static int widen_policy(struct pool *pool, struct policy *policy, const settings *flags,
                        struct error *err)
{
    array_each (values, policy->values)
        vec_detach(pool, values);
    vec_each (flag, flags) {
        if (setting_resolve(pool, flag, &policy->variables, err) < 0)
            return -1;
        vec_push(pool, &policy->values[flag->key], *flag);
    }
    return policy_refine(pool, policy, err);
}

static int check_mode(struct planner *p, const struct setting *flag)
{
    const struct network *net = network_of(p->plan);
    if (network_is_proxied(net))
        return 0;
    if (net->rules.mode == NETWORK_HOST)
        return fail(p->err,
                    "%s: the run has the host's network, where every host and port is open "
                    "already; leave this out",
                    flag->origin.file);
    return fail(p->err, "%s: the run's network mode is none, which a grant cannot change; %s",
                flag->origin.file,
                policy_advice(p->pool, p->policy, KEY_NET_MODE, "allowlist",
                              "start it again with --network allowlist"));
}

/* A deny wins, so such a grant would be reported as given and open nothing. */
static int refuse_denied(struct planner *p, const struct setting *flag)
{
    const struct host_rules *rules = &network_of(p->plan)->rules;
    struct host host;
    struct error ignored;
    if (host_parse(p->pool, flag->text, &host, &ignored) < 0 ||
        (host.kind != HOST_NAME && host.kind != HOST_ADDRESS))
        return 0;
    uint16_t port = host.port;
    host.port = port ? port : HTTP_PORT;
    struct host_verdict verdict = host_judge(rules, &host);
    host.port = port ? port : HTTPS_PORT;
    if (verdict.allowed || host_judge(rules, &host).allowed)
        return 0;
    vec_each (entry, &rules->deny)
        if (entry == verdict.entry) {
            const struct setting *deny =
                &p->policy->values[KEY_NET_DENY].items[entry - rules->deny.items];
            return fail(p->err,
                        "%s %s: %s denies it, and a deny wins; start the run without that line",
                        flag->origin.file, flag->text, origin_text(p->pool, &deny->origin));
        }
    return 0;
}

static int add_entry(struct planner *p, const struct setting *setting)
{
    struct host host;
    if (host_parse_entry(p->pool, setting->text, &host, p->err) < 0)
        return -1;
    vec_push(p->pool, &network_of(p->plan)->rules.allow, host);
    return 0;
}

/* A flag that only restates a locked value has been dropped from the policy by now. */
static int widen_network(struct planner *p, const struct policy *before)
{
    static const enum key keys[] = {KEY_NET_ALLOW, KEY_NET_FORWARD, KEY_NET_PUBLISH};
    array_each (key, keys)
        for (size_t i = before->values[*key].count; i < p->policy->values[*key].count; i++) {
            const struct setting *added = &p->policy->values[*key].items[i];
            if ((*key == KEY_NET_ALLOW ? add_entry(p, added) : plan_ports(p, added)) < 0)
                return -1;
        }
    return 0;
}

struct plan plan_copy(struct pool *pool, const struct plan *plan)
{
    struct plan copy = *plan;
    copy.parts = parts_new(pool, plan_part);
    feature_each (feature)
        if ((*feature)->plan_part.size)
            memcpy(plan_part(&copy, *feature), plan_part(plan, *feature),
                   (*feature)->plan_part.size);
    vec_detach(pool, &network_of(&copy)->rules.allow);
    vec_detach(pool, &network_of(&copy)->listeners);
    return copy;
}

int plan_grant(struct pool *pool, const struct plan *plan, const settings *flags,
               struct plan *wider, struct error *err)
{
    struct host_facts *facts = pool_alloc(pool, sizeof(*facts));
    struct planner p = {pool, facts, &facts->policy, wider, err};
    *facts = *plan->facts;
    *wider = plan_copy(pool, plan);
    wider->facts = facts;
    wider->warnings = (strings){0};
    if (widen_policy(pool, &facts->policy, flags, err) < 0 ||
        widen_network(&p, &plan->facts->policy) < 0)
        return -1;
    settings paths = {0};
    vec_each (flag, flags)
        if (flag->key == KEY_READ || flag->key == KEY_WRITE)
            vec_push(pool, &paths, *flag);
        else if (check_mode(&p, flag) < 0 ||
                 (flag->key == KEY_NET_ALLOW && refuse_denied(&p, flag) < 0))
            return -1;
    return paths.count ? plan_grant_paths(&p, &paths) : 0;
}
