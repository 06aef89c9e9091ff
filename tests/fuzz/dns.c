/* Datagrams to the name server inside, and the same bytes as a hosts file. */
#include <resolv.h>

#include "fuzz.h"
#include "proxy/names.h"
#include "proxy/resolver.h"

/* A reply parses, repeats the query's ID, and has an address only for a name that is allowed. */
static void require_sound(const struct dns_packet *reply, size_t size, const uint8_t *query)
{
    ns_msg message;
    ns_rr record;
    struct in_addr address;
    REQUIRE(size <= sizeof(*reply) && reply->header.qr && memcmp(reply, query, NS_INT16SZ) == 0);
    REQUIRE(ns_initparse((const unsigned char *)reply, (int)size, &message) == 0);
    if (!ns_msg_count(message, ns_s_an))
        return;
    REQUIRE(ns_parserr(&message, ns_s_an, 0, &record) == 0 &&
            ns_rr_rdlen(record) == sizeof(address));
    memcpy(&address, ns_rr_rdata(record), sizeof(address));
    const char *name = names_find(address);
    REQUIRE(name && has_suffix(name, ".a") && !same(name, "b.a"));
    REQUIRE(!name[strspn(name, "abcdefghijklmnopqrstuvwxyz" DIGITS "-_.")]);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
    static struct host allowed = {HOST_SUFFIX, "a"}, denied = {HOST_NAME, "b.a"};
    AUTO_POOL struct pool pool = {0};
    struct dns_packet packet = {0};
    size_t size = length < sizeof(packet) ? length : sizeof(packet);
    proxy.rules = (struct host_rules){NETWORK_ALLOWLIST, {&allowed, 1}, {&denied, 1}};
    memcpy(&packet, bytes, size);
    if ((size = names_reply(&packet, size)))
        require_sound(&packet, size, bytes);
    REQUIRE(hosts_file_find(input_text(&pool, bytes, length), "a").count <= ADDRESS_LIMIT);
    return 0;
}
