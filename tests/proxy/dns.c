/* The name server inside, and the host's hosts file. */
#include <arpa/inet.h>
#include <criterion/criterion.h>
#include <resolv.h>

#include "base/text.h"
#include "proxy/names.h"
#include "proxy/resolver.h"

static void begin(void)
{
    vec_push(&proxy.pool, &proxy.rules.allow,
             (struct host){HOST_SUFFIX, "example.com", .port = 22});
    vec_push(&proxy.pool, &proxy.rules.deny, (struct host){HOST_NAME, "no.example.com"});
    proxy.rules.mode = NETWORK_ALLOWLIST;
}

TestSuite(names, .init = begin);

static size_t query(struct dns_packet *packet, const char *name, int type)
{
    int size = res_mkquery(ns_o_query, name, ns_c_in, type, NULL, 0, NULL, (unsigned char *)packet,
                           sizeof(*packet));
    cr_assert_gt(size, 0);
    return (size_t)size;
}

/* The address, "none", or "no such name". */
static const char *ask(const char *name, int type)
{
    struct dns_packet packet;
    ns_msg reply;
    ns_rr record;
    size_t size = names_reply(&packet, query(&packet, name, type));
    cr_assert_eq(ns_initparse((unsigned char *)&packet, (int)size, &reply), 0);
    if (ns_parserr(&reply, ns_s_an, 0, &record) < 0)
        return packet.header.rcode == ns_r_nxdomain ? "no such name" : "none";
    struct in6_addr address = address_from_ipv4(ns_rr_rdata(record));
    return address_format(&proxy.pool, &address);
}

static const char *name_at(const char *address)
{
    const char *name = names_find((struct in_addr){inet_addr(address)});
    return name ? name : "";
}

Test(names, get_an_address_only_if_some_port_is_allowed)
{
    cr_expect_str_eq(ask("A.Example.com", ns_t_a), "127.64.0.1");
    cr_expect_str_eq(ask("b.example.com", ns_t_a), "127.64.0.2");
    cr_expect_str_eq(ask("a.example.com.", ns_t_a), "127.64.0.1");
    cr_expect_str_eq(ask("a.example.com", ns_t_aaaa), "none");
    cr_expect_str_eq(ask("a.example.com", ns_t_txt), "none");
    cr_expect_str_eq(ask("no.example.com", ns_t_a), "no such name");
    cr_expect_str_eq(ask("example.org", ns_t_a), "no such name");
    cr_expect_str_eq(ask("*.example.com", ns_t_a), "no such name");
    cr_expect_str_eq(name_at("127.64.0.1"), "a.example.com");
    cr_expect_str_eq(name_at("127.64.0.3"), "");
    cr_expect_str_eq(name_at("127.0.0.1"), "");
}

Test(names, of_the_greatest_length_are_kept_whole)
{
    const char *name = pool_printf(&proxy.pool, "%063d.%063d.%063d.%049d.example.com", 0, 0, 0, 0);
    cr_expect_str_eq(name_at(ask(name, ns_t_a)), name);
}

Test(names, are_not_read_from_a_query_that_is_cut_short)
{
    struct dns_packet packet;
    size_t whole = query(&packet, "a.example.com", ns_t_a);
    for (size_t size = 0; size < whole; size++)
        cr_expect_eq(names_reply(&packet, size), 0);
    size_t reply = names_reply(&packet, whole);
    cr_expect_gt(reply, whole);
    cr_expect_eq(names_reply(&packet, reply), 0, "a reply was answered");
}

Test(hosts_file, gives_whole_names_with_ipv4_first_and_room_for_both_families)
{
    static const char text[] = "# 192.0.2.9 a\n2001:db8::1\tb A\r\n192.0.2.8 aa b.a # a\nbad a\n"
                               "  192.0.2.1 a\n192.0.2.2 a#\n192.0.2.3 a\n192.0.2.4 a\n"
                               "192.0.2.5 a\n2001:db8::2 a";
    struct addresses found = hosts_file_find(text, "a");
    strings texts = {0};
    for (size_t i = 0; i < found.count; i++)
        vec_push(&proxy.pool, &texts, address_format(&proxy.pool, &found.items[i]));
    cr_expect_str_eq(text_join(&proxy.pool, &texts, " "),
                     "192.0.2.1 192.0.2.2 192.0.2.3 192.0.2.4 2001:db8::1 2001:db8::2");
    cr_expect_eq(hosts_file_find(text, "bad").count, 0);
}
