/* Answers DNS queries from the sandbox, through evdns. */
#include "proxy/names.h"

#include <event2/dns.h>
#include <event2/dns_struct.h>
#include <stdlib.h>

#include "base/text.h"
#include "proxy/dial.h"

enum {
    FIRST_ADDRESS = 0x7f400001, /* in 127.64.0.0/10 */
    ADDRESS_COUNT = (1 << 22) - NAME_TABLE_SIZE,
    TTL_SECONDS = 60,
};

/* The table forgets its oldest name, but addresses go on counting: a client that kept a forgotten
 * one is refused, where it would otherwise reach another host. */
struct names {
    struct proxy *proxy;
    const struct listener *listener;
    uint32_t next;
    struct slot {
        char *name;
        uint32_t serial;
    } slots[NAME_TABLE_SIZE];
};

static uint32_t address_for(struct names *names, const char *name)
{
    for (size_t i = 0; i < NAME_TABLE_SIZE && names->slots[i].name; i++)
        if (same(names->slots[i].name, name))
            return htonl(FIRST_ADDRESS + names->slots[i].serial);
    struct slot *slot = &names->slots[names->next % NAME_TABLE_SIZE];
    free(slot->name);
    *slot = (struct slot){allocated(strdup(name)), names->next};
    names->next = (names->next + 1) % ADDRESS_COUNT;
    return htonl(FIRST_ADDRESS + slot->serial);
}

const char *names_find(const struct names *names, struct in_addr address)
{
    uint32_t serial = ntohl(address.s_addr) - FIRST_ADDRESS;
    const struct slot *slot = names ? &names->slots[serial % NAME_TABLE_SIZE] : NULL;
    return slot && slot->serial == serial ? slot->name : NULL;
}

static void record_refusal(const struct names *names, const struct host *host,
                           struct host_verdict verdict)
{
    struct record record = record_for(names->listener, VERDICT_DENIED, verdict.reason);
    record.target = host;
    record.entry = verdict.entry;
    record.remedy = verdict.entry ? NULL : host->name;
    journal_record(names->proxy->journal, &record);
}

/* Returns the reply's code. A name that may be reached has an IPv4 address and no other record. */
static int answer(struct names *names, struct evdns_server_request *request,
                  const struct evdns_server_question *question)
{
    AUTO_POOL struct pool pool = {0};
    struct host host;
    struct error err;
    if (host_parse(&pool, question->name, &host, &err) < 0 || host.kind != HOST_NAME || host.port ||
        !host_needs_lookup(&host))
        return DNS_ERR_NOTEXIST;
    struct host_verdict verdict = host_judge_lookup(&names->proxy->config.rules, &host);
    bool wants_address = question->type == EVDNS_TYPE_A;
    if (!verdict.allowed) {
        if (wants_address)
            record_refusal(names, &host, verdict);
        return DNS_ERR_NOTEXIST;
    }
    if (!wants_address)
        return DNS_ERR_NONE;
    uint32_t address = address_for(names, host.name);
    return evdns_server_request_add_a_reply(request, question->name, 1, &address, TTL_SECONDS) < 0
               ? DNS_ERR_SERVERFAILED
               : DNS_ERR_NONE;
}

static void on_query(struct evdns_server_request *request, void *context)
{
    /* libc takes an empty answer without these flags for a referral, and tries again. */
    evdns_server_request_set_flags(request, EVDNS_FLAGS_AA | EVDNS_FLAGS_RD);
    int code =
        request->nquestions == 1 ? answer(context, request, request->questions[0]) : DNS_ERR_FORMAT;
    if (evdns_server_request_respond(request, code) < 0)
        evdns_server_request_drop(request);
}

struct names *names_serve(struct proxy *proxy, const struct listener *listener)
{
    struct names *names = pool_alloc(&proxy->pool, sizeof(*names));
    names->proxy = proxy;
    names->listener = listener;
    allocated(evdns_add_server_port_with_base(proxy->base, listener->fd, 0, on_query, names));
    return names;
}
