/* Judges hosts and addresses against a policy's entries. */
#include "net/hosts.h"

#include "base/text.h"

static bool is_localhost(const struct host *host)
{
    return host->kind == HOST_NAME && same(host->name, "localhost");
}

bool host_needs_lookup(const struct host *host)
{
    return host->kind != HOST_ADDRESS && !is_localhost(host);
}

static bool is_localhost_address(const struct in6_addr *address)
{
    return address_within(address, "127.0.0.1") || IN6_IS_ADDR_LOOPBACK(address);
}

/* IPv4 is held as a part of IPv6, but an IPv6 range such as ::/0 must not cover it. */
static bool range_holds(const struct host *range, const struct in6_addr *address)
{
    struct in6_addr first = address_fill(address, range->bits, false);
    return IN6_ARE_ADDR_EQUAL(&first, &range->address) &&
           IN6_IS_ADDR_V4MAPPED(&first) == IN6_IS_ADDR_V4MAPPED(address);
}

/* Whether the entry names this very address, or a range with it, leaving ports aside. */
static bool names_address(const struct host *entry, const struct in6_addr *address)
{
    if (entry->kind == HOST_RANGE)
        return range_holds(entry, address);
    if (entry->kind == HOST_ADDRESS)
        return IN6_ARE_ADDR_EQUAL(&entry->address, address);
    return is_localhost(entry) && is_localhost_address(address);
}

static bool names_host(const struct host *entry, const struct host *target)
{
    if (entry->kind == HOST_ANY)
        return true;
    if (target->kind == HOST_ADDRESS)
        return names_address(entry, &target->address);
    if (entry->kind == HOST_ADDRESS)
        return is_localhost(target) && is_localhost_address(&entry->address);
    if (entry->kind == HOST_RANGE)
        return false;
    if (entry->kind == HOST_NAME)
        return same(entry->name, target->name);
    size_t length = strlen(target->name), tail = strlen(entry->name);
    return length > tail && has_suffix(target->name, entry->name) &&
           target->name[length - tail - 1] == '.';
}

static bool names_port(const struct host *entry, uint16_t port)
{
    return port >= entry->port && port - entry->port <= entry->more_ports;
}

static bool allows_port(const struct host *entry, uint16_t port)
{
    return entry->port ? names_port(entry, port) : port == HTTP_PORT || port == HTTPS_PORT;
}

/* A denial also covers the other ways to write an address. */
static bool denies_address(const struct host *entry, const struct in6_addr *address)
{
    struct in6_addr inner = address_unwrap(address);
    if (is_localhost(entry))
        return address_classify(address) == ADDRESS_LOOPBACK;
    return names_address(entry, address) || names_address(entry, &inner);
}

static struct host_verdict allowed_by(const struct host *entry)
{
    return (struct host_verdict){true, "an allow entry covers it", entry};
}

static bool mode_uses_entries(const struct host_rules *rules)
{
    return rules->mode == NETWORK_ALLOWLIST || rules->mode == NETWORK_PUBLIC;
}

static struct host_verdict verdict_of_mode(const struct host_rules *rules)
{
    static const char *const reasons[] = {
        [NETWORK_NONE] = "the network mode is none",
        [NETWORK_ALLOWLIST] = "no allow entry covers it",
        [NETWORK_PUBLIC] = "the network mode is public",
        [NETWORK_HOST] = "the network mode is host",
    };
    if (rules->audit && mode_uses_entries(rules))
        return (struct host_verdict){true, "audit: no allow entry covers it", .audited = true};
    return (struct host_verdict){rules->mode >= NETWORK_PUBLIC, reasons[rules->mode]};
}

/* A wide range must not admit the loopback or a metadata service by accident. */
static bool range_is_of_class(const struct host *range, enum address_class class)
{
    struct in6_addr last = address_fill(&range->address, range->bits, true);
    return address_classify(&range->address) == class && address_classify(&last) == class;
}

/* The further an address is from public, the more exactly an entry has to name it. */
static bool admits(const struct host *entry, const struct host *target,
                   const struct in6_addr *address, enum address_class class)
{
    if (address && names_address(entry, address))
        return entry->kind != HOST_RANGE || class <= ADDRESS_OWN || range_is_of_class(entry, class);
    if (class == ADDRESS_PUBLIC)
        return names_host(entry, target);
    return class <= ADDRESS_OWN && entry->kind == HOST_NAME && names_host(entry, target);
}

struct host_verdict host_judge_address(const struct host_rules *rules, const struct host *target,
                                       const struct in6_addr *address, enum address_class class)
{
    static const char *const reasons[] = {
        [ADDRESS_PRIVATE] = "its address is private",
        [ADDRESS_ATTACHED] = "its address is on a network that this host is attached to",
        [ADDRESS_OWN] = "its address is this host's own",
        [ADDRESS_LOOPBACK] = "its address is the host's loopback",
        [ADDRESS_LINK_LOCAL] = "its address is link-local",
        [ADDRESS_METADATA] = "its address is a cloud's metadata service",
        [ADDRESS_RESERVED] = "its address is reserved",
    };
    if (!mode_uses_entries(rules))
        return verdict_of_mode(rules);
    vec_each (entry, &rules->deny)
        if ((!entry->port || names_port(entry, target->port)) &&
            (names_host(entry, target) || (address && denies_address(entry, address))))
            return (struct host_verdict){false, "a deny entry covers it", entry};
    vec_each (entry, &rules->allow)
        if (allows_port(entry, target->port) && admits(entry, target, address, class))
            return allowed_by(entry);
    if (class == ADDRESS_PUBLIC)
        return verdict_of_mode(rules);
    return (struct host_verdict){false, reasons[class], NULL};
}

static struct host_verdict judge_localhost(const struct host_rules *rules,
                                           const struct host *target)
{
    struct in6_addr ipv4 = address_from_ipv4((uint8_t[]){127, 0, 0, 1});
    struct host_verdict verdict = host_judge_address(rules, target, &ipv4, ADDRESS_LOOPBACK);
    if (verdict.allowed)
        return verdict;
    return host_judge_address(rules, target, &in6addr_loopback, ADDRESS_LOOPBACK);
}

struct host_verdict host_judge(const struct host_rules *rules, const struct host *target)
{
    if (!mode_uses_entries(rules))
        return verdict_of_mode(rules);
    if (target->kind == HOST_ADDRESS)
        return host_judge_address(rules, target, &target->address,
                                  address_classify(&target->address));
    if (target->kind != HOST_NAME)
        return (struct host_verdict){false, "a pattern is not a host", NULL};
    if (is_localhost(target))
        return judge_localhost(rules, target);
    return host_judge_address(rules, target, NULL, ADDRESS_PUBLIC);
}

struct host_verdict host_judge_lookup(const struct host_rules *rules, const struct host *name)
{
    struct host_verdict verdict = host_judge(rules, name);
    if (verdict.allowed || verdict.entry || !mode_uses_entries(rules))
        return verdict;
    vec_each (entry, &rules->allow)
        if (names_host(entry, name))
            return allowed_by(entry);
    return verdict;
}

const char *host_remedy(struct pool *pool, const struct host *target,
                        const struct in6_addr *address)
{
    struct host entry = *target;
    if (address && address_classify(address) > ADDRESS_OWN && !is_localhost(target))
        entry = (struct host){HOST_ADDRESS, address_format(pool, address), *address, target->port};
    if (entry.port == HTTP_PORT || entry.port == HTTPS_PORT)
        entry.port = 0;
    return host_format(pool, &entry);
}
