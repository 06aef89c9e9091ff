/* The classes of addresses. Nothing here is dialled. */
#include <criterion/criterion.h>

#include "base/text.h"
#include "net/address.h"

static struct in6_addr address_of(const char *text)
{
    struct in6_addr address;
    cr_assert(address_parse(text, &address), "%s", text);
    return address;
}

static void expect_class(enum address_class class, const char *list)
{
    AUTO_POOL struct pool pool = {0};
    strings texts = text_split(&pool, list, ' ');
    vec_each (text, &texts) {
        struct in6_addr address = address_of(*text);
        cr_expect_eq(address_classify(&address), class, "%s", *text);
    }
}

Test(addresses, next_to_each_range_are_public)
{
    expect_class(ADDRESS_PUBLIC, "1.0.0.0 9.255.255.255 11.0.0.0 100.63.255.255 100.128.0.0 "
                                 "126.255.255.255 128.0.0.0 169.253.255.255 169.255.0.0 "
                                 "172.15.255.255 172.32.0.0 192.167.255.255 192.169.0.0 "
                                 "198.17.255.255 198.20.0.0 223.255.255.255 2000:: 2001:db8::1");
}

Test(addresses, in_special_ranges_are_not)
{
    expect_class(ADDRESS_PRIVATE, "10.0.0.0 10.255.255.255 100.64.0.0 100.127.255.255 172.16.0.0 "
                                  "172.31.255.255 192.168.0.1 198.19.0.1 fc00:: fdff::1 fec0::1");
    expect_class(ADDRESS_LOOPBACK, "127.0.0.1 127.255.255.255 0.0.0.0 :: ::1");
    expect_class(ADDRESS_LINK_LOCAL, "169.254.0.0 169.254.170.2 fe80::1 febf::1");
    expect_class(ADDRESS_METADATA, "169.254.169.254 100.100.100.200 168.63.129.16 192.0.0.192 "
                                   "fd00:ec2::254 fd20:ce::254");
    expect_class(ADDRESS_RESERVED, "0.1.2.3 224.0.0.1 240.0.0.1 255.255.255.255 ff02::1 4000::");
}

Test(addresses, inside_ipv6_count_as_themselves)
{
    expect_class(ADDRESS_LOOPBACK, "::ffff:127.0.0.1 64:ff9b::127.0.0.1 2002:7f00:1::");
    expect_class(ADDRESS_PRIVATE, "::ffff:10.0.0.1 2002:c0a8:1::1 2001:0:1:2:3:4:f5ff:fffe");
    expect_class(ADDRESS_METADATA, "::ffff:169.254.169.254 64:ff9b::a9fe:a9fe");
    expect_class(ADDRESS_PUBLIC, "::ffff:203.0.113.1 64:ff9b::203.0.113.1 2002:cb00:7101::");
    expect_class(ADDRESS_RESERVED, "::127.0.0.1 ::ffff:0:127.0.0.1 64:ff9b:1::10.0.0.1");
}

Test(addresses, lie_only_within_ranges_that_make_sense)
{
    struct in6_addr address = address_of("192.0.2.130");
    cr_expect(address_within(&address, "192.0.2.128/25"));
    cr_expect(address_within(&address, "192.0.2.130"));
    cr_expect_not(address_within(&address, "192.0.2.0/25"));
    cr_expect_not(address_within(&address, "192.0.2.130/33"));
    cr_expect_not(address_within(&address, "192.0.2.130/"));
    cr_expect_not(address_within(&address, "example.com/0"));
}
