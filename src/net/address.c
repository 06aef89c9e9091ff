/* Classifies addresses, after IANA's special-purpose registries. */
#include "net/address.h"

#include <arpa/inet.h>

#include "base/text.h"

enum {
    IPV4_AT = 12
};

/* The first row that holds an address decides. */
static const struct {
    const char *range;
    enum address_class class;
} ranges[] = {
    {"169.254.169.254", ADDRESS_METADATA},
    {"100.100.100.200", ADDRESS_METADATA}, /* Alibaba */
    {"168.63.129.16", ADDRESS_METADATA},   /* Azure */
    {"192.0.0.192", ADDRESS_METADATA},     /* Oracle */
    {"fd00:ec2::/32", ADDRESS_METADATA},   /* Amazon */
    {"fd20:ce::254", ADDRESS_METADATA},    /* Google */
    {"127.0.0.0/8", ADDRESS_LOOPBACK},
    {"0.0.0.0", ADDRESS_LOOPBACK}, /* connecting to no address reaches loopback */
    {"::/127", ADDRESS_LOOPBACK},
    {"169.254.0.0/16", ADDRESS_LINK_LOCAL},
    {"fe80::/10", ADDRESS_LINK_LOCAL},
    {"10.0.0.0/8", ADDRESS_PRIVATE},
    {"100.64.0.0/10", ADDRESS_PRIVATE},
    {"172.16.0.0/12", ADDRESS_PRIVATE},
    {"192.168.0.0/16", ADDRESS_PRIVATE},
    {"198.18.0.0/15", ADDRESS_PRIVATE},
    {"fc00::/7", ADDRESS_PRIVATE},
    {"fec0::/10", ADDRESS_PRIVATE},
    {"0.0.0.0/8", ADDRESS_RESERVED},
    {"192.0.0.0/24", ADDRESS_RESERVED},
    {"224.0.0.0/3", ADDRESS_RESERVED},
    {"2001:2::/48", ADDRESS_RESERVED},
    {"0.0.0.0/0", ADDRESS_PUBLIC},
    {"2000::/3", ADDRESS_PUBLIC},
};

struct in6_addr address_from_ipv4(const void *four_bytes)
{
    struct in6_addr address = {.s6_addr = {[10] = 0xff, [11] = 0xff}};
    memcpy(&address.s6_addr[IPV4_AT], four_bytes, 4);
    return address;
}

bool address_parse(const char *text, struct in6_addr *out)
{
    struct in_addr ipv4;
    if (inet_pton(AF_INET, text, &ipv4) != 1)
        return inet_pton(AF_INET6, text, out) == 1;
    *out = address_from_ipv4(&ipv4);
    return true;
}

const char *address_format(struct pool *pool, const struct in6_addr *address)
{
    char *text = pool_alloc(pool, INET6_ADDRSTRLEN);
    if (IN6_IS_ADDR_V4MAPPED(address))
        inet_ntop(AF_INET, &address->s6_addr[IPV4_AT], text, INET6_ADDRSTRLEN);
    else
        inet_ntop(AF_INET6, address, text, INET6_ADDRSTRLEN);
    return text;
}

struct in6_addr address_fill(const struct in6_addr *address, unsigned bits, bool ones)
{
    struct in6_addr filled = *address;
    for (unsigned i = bits / 8; i < sizeof(filled.s6_addr); i++) {
        unsigned open = i == bits / 8 ? 0xffU >> bits % 8 : 0xff;
        filled.s6_addr[i] = (uint8_t)(ones ? filled.s6_addr[i] | open : filled.s6_addr[i] & ~open);
    }
    return filled;
}

bool address_within(const struct in6_addr *address, const char *range)
{
    AUTO_POOL struct pool pool = {0};
    char *length = pool_strdup(&pool, range);
    const char *text = strsep(&length, "/");
    uint64_t width = strchr(text, ':') ? 128 : 32, bits = width;
    struct in6_addr first;
    if (!address_parse(text, &first) || (length && !parse_count(length, &bits)) || bits > width)
        return false;
    struct in6_addr start = address_fill(address, (unsigned)(bits + 128 - width), false);
    first = address_fill(&first, (unsigned)(bits + 128 - width), false);
    return IN6_ARE_ADDR_EQUAL(&start, &first);
}

struct in6_addr address_unwrap(const struct in6_addr *address)
{
    if (IN6_IS_ADDR_V4MAPPED(address))
        return *address;
    if (address_within(address, "64:ff9b::/96"))
        return address_from_ipv4(&address->s6_addr[IPV4_AT]);
    if (address_within(address, "2002::/16"))
        return address_from_ipv4(&address->s6_addr[2]);
    if (address_within(address, "2001::/32"))
        return address_from_ipv4(&(uint32_t){~address->s6_addr32[3]});
    return *address;
}

enum address_class address_classify(const struct in6_addr *address)
{
    struct in6_addr inner = address_unwrap(address);
    array_each (row, ranges)
        if (address_within(&inner, row->range))
            return row->class;
    return ADDRESS_RESERVED;
}
