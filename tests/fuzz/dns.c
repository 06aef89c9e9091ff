/* Datagrams to the name server inside, and the same bytes as a hosts file. */
#include <resolv.h>

#include "fuzz.h"
#include "proxy/journal.h"
#include "proxy/names.h"
#include "proxy/resolver.h"

/* A reply parses, repeats the query's ID, and has an address only for a name that is allowed. */
static void require_sound(const struct names *names, const struct dns_packet *reply, size_t size,
                          const uint8_t *query)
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
    const char *name = names_find(names, address);
    REQUIRE(name && has_suffix(name, ".a") && !same(name, "b.a"));
    REQUIRE(!name[strspn(name, "abcdefghijklmnopqrstuvwxyz" DIGITS "-_.")]);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
    static const struct service listener = {LISTEN_RESOLVER};
    static const struct config config = {{NETWORK_ALLOWLIST}, .launcher = -1};
    static struct pool lasting;
    static struct journal *journal;
    struct proxy proxy = {.config = config};
    struct dns_packet packet = {0};
    size_t size = length < sizeof(packet) ? length : sizeof(packet);
    vec_push(&proxy.pool, &proxy.config.rules.allow, (struct host){HOST_SUFFIX, "a"});
    vec_push(&proxy.pool, &proxy.config.rules.deny, (struct host){HOST_NAME, "b.a"});
    proxy.journal = journal = journal ? journal : journal_new(&lasting, &config);
    struct names *names = names_new(&proxy, &listener);
    memcpy(&packet, bytes, size);
    if ((size = names_reply(names, &packet, size)))
        require_sound(names, &packet, size, bytes);
    REQUIRE(hosts_file_find(input_text(&proxy.pool, bytes, length), "a").count <= ADDRESS_LIMIT);
    pool_release(&proxy.pool);
    return 0;
}
