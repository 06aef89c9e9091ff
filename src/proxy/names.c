/* Answers DNS queries from the sandbox. libresolv parses the query, and the reply is the query
 * itself with its flags changed and at most one record added. libevent's name server is not used:
 * in 2.1.12 a datagram of a few bytes crashes it. */
#include "proxy/names.h"

#include <resolv.h>
#include <stdio.h>

#include "base/text.h"
#include "proxy/journal.h"
#include "proxy/lent_keys.h"
#include "proxy/listeners.h"

enum {
    FIRST_ADDRESS = NAMES_FIRST + 1,
    ADDRESS_COUNT = NAMES_LAST - NAMES_FIRST + 1 - NAME_TABLE_SIZE,
    TTL_SECONDS = 60,
};

/* The table forgets its oldest name, but addresses go on counting: a client that kept a forgotten
 * one is refused, where it would otherwise reach another host. */
static struct {
    struct event readable;
    bool open; /* whether the addresses lead anywhere yet */
    uint32_t next;
    struct slot {
        char *name; /* with room for the longest */
        uint32_t serial;
    } slots[NAME_TABLE_SIZE];
} names;

static uint32_t address_for(const char *name)
{
    for (size_t i = 0; i < NAME_TABLE_SIZE && names.slots[i].name; i++)
        if (same(names.slots[i].name, name))
            return FIRST_ADDRESS + names.slots[i].serial;
    struct slot *slot = &names.slots[names.next % NAME_TABLE_SIZE];
    if (!slot->name)
        slot->name = pool_alloc(&proxy.pool, NS_MAXCDNAME);
    (void)snprintf(slot->name, NS_MAXCDNAME, "%s", name);
    slot->serial = names.next;
    names.next = (names.next + 1) % ADDRESS_COUNT;
    return FIRST_ADDRESS + slot->serial;
}

const char *names_find(struct in_addr address)
{
    uint32_t serial = ntohl(address.s_addr) - FIRST_ADDRESS;
    const struct slot *slot = &names.slots[serial % NAME_TABLE_SIZE];
    return slot->serial == serial ? slot->name : NULL;
}

/* Returns the reply's code. A name that may be reached has an IPv4 address and no other record. */
static ns_rcode answer(const char *name, bool wants_address, uint32_t *address)
{
    AUTO_POOL struct pool pool = {0};
    struct host host;
    struct error err;
    if (host_parse(&pool, name, &host, &err) < 0 || host.kind != HOST_NAME || host.port ||
        !host_needs_lookup(&host))
        return ns_r_nxdomain;
    struct host_verdict verdict = host_judge_lookup(&proxy.rules, &host);
    verdict.allowed |= lent_keys_have_name(host.name);
    if (wants_address && verdict.allowed)
        *address = address_for(host.name);
    else if (wants_address)
        journal_record(&(struct log_record){&(struct service){LISTEN_RESOLVER}, VERDICT_DENIED,
                                            verdict.reason, &host, verdict.entry});
    return verdict.allowed ? ns_r_noerror : ns_r_nxdomain;
}

static unsigned char *add_record(unsigned char *at, uint32_t address)
{
    const struct __attribute__((packed)) {
        uint16_t name, type, class;
        uint32_t ttl;
        uint16_t length;
        uint32_t address;
    } record = {.name = htons(NS_CMPRSFLGS << 8 | NS_HFIXEDSZ), /* points at the question's */
                .type = htons(ns_t_a),
                .class = htons(ns_c_in),
                .ttl = htonl(TTL_SECONDS),
                .length = htons(sizeof(address)),
                .address = htonl(address)};
    return mempcpy(at, &record, sizeof(record));
}

size_t names_reply(struct dns_packet *packet, size_t size)
{
    unsigned char *start = (unsigned char *)packet, *at = packet->body;
    ns_msg query;
    ns_rr question;
    if (ns_initparse(start, (int)size, &query) < 0 || packet->header.qr ||
        packet->header.opcode != ns_o_query || ns_msg_count(query, ns_s_qd) != 1 ||
        ns_parserr(&query, ns_s_qd, 0, &question) < 0)
        return 0;
    int length = ns_skiprr(at, start + size, ns_s_qd, 1);
    /* The limit leaves room for the record. */
    if (length < 0 || length > NS_MAXCDNAME + NS_QFIXEDSZ)
        return 0;
    for (const unsigned char *label = at; *label; label += *label + 1) {
        if (*label & NS_CMPRSFLGS) /* A pointer could lead into the header, which is rewritten. */
            return 0;
        if (memchr(label + 1, '.', *label) || memchr(label + 1, 0, *label))
            *question.name = 0; /* musl does not escape these bytes, so the name is refused. */
    }
    at += length;
    uint32_t address = 0;
    bool wants_address = ns_rr_type(question) == ns_t_a && ns_rr_class(question) == ns_c_in;
    ns_rcode code = answer(ns_rr_name(question), wants_address, &address);
    packet->header = (HEADER){.id = packet->header.id,
                              .qr = 1,
                              .aa = 1,
                              .rd = packet->header.rd,
                              .ra = 1,
                              .rcode = code & 0xf,
                              .qdcount = htons(1),
                              .ancount = htons(address != 0)};
    if (address)
        at = add_record(at, address);
    return (size_t)(at - start);
}

static void on_query(int fd, short what, void *context)
{
    struct dns_packet packet;
    struct sockaddr_in client;
    socklen_t length = sizeof(client);
    ssize_t got = recvfrom(fd, &packet, sizeof(packet), 0, (struct sockaddr *)&client, &length);
    size_t size = got < 0 ? 0 : names_reply(&packet, (size_t)got);
    if (names.next && !names.open) {
        names.open = true;
        listeners_open_names();
    }
    if (size)
        (void)sendto(fd, &packet, size, 0, (struct sockaddr *)&client, length);
}

void names_serve(int fd)
{
    proxy_watch(&names.readable, fd, EV_READ | EV_PERSIST, on_query, NULL);
}
