/* Lookups through evdns. */
#include "proxy/resolver.h"

#include <event2/dns.h>
#include <stdlib.h>

#include "proxy/proxy.h"

struct resolver {
    struct evdns_base *dns;
    size_t pending;
};

struct lookup {
    struct resolver *resolver;
    lookup_done *done; /* NULL once abandoned */
    void *context;
};

struct resolver *resolver_new(struct pool *pool, struct event_base *base)
{
    struct resolver *resolver = pool_alloc(pool, sizeof(*resolver));
    resolver->dns = allocated(evdns_base_new(base, 0));
    /* Some name servers do not repeat a name's letter case, and their answers would be dropped. */
    evdns_base_set_option(resolver->dns, "randomize-case", "0");
    evdns_base_set_option(resolver->dns, "max-inflight", "512");
    /* Without the file it falls back to 127.0.0.1, as libc does. */
    (void)evdns_base_resolv_conf_parse(resolver->dns, DNS_OPTIONS_ALL, "/etc/resolv.conf");
    return resolver;
}

/* Takes up to half the room, so that one family cannot crowd out the other. */
static void take_family(struct addresses *found, const struct addrinfo *list, int family)
{
    for (size_t taken = 0; list && taken < ADDRESS_LIMIT / 2; list = list->ai_next) {
        if (list->ai_family != family)
            continue;
        const void *address = list->ai_addr;
        found->items[found->count++] =
            family == AF_INET ? address_from_ipv4(&((const struct sockaddr_in *)address)->sin_addr)
                              : ((const struct sockaddr_in6 *)address)->sin6_addr;
        taken++;
    }
}

static void on_answer(int code, struct addrinfo *list, void *context)
{
    struct lookup lookup = *(struct lookup *)context;
    struct addresses found = {0};
    free(context);
    lookup.resolver->pending--;
    take_family(&found, list, AF_INET);
    take_family(&found, list, AF_INET6);
    if (list)
        evutil_freeaddrinfo(list);
    const char *problem =
        code == EVUTIL_EAI_NONAME ? "the name does not exist" : "the name could not be looked up";
    if (lookup.done)
        lookup.done(lookup.context, &found, found.count ? NULL : problem);
}

struct lookup *lookup_start(struct resolver *resolver, const struct host *host, lookup_done *done,
                            void *context)
{
    struct addresses known = {.items = {host->address}, .count = 1};
    if (!host_needs_lookup(host)) {
        if (host->kind == HOST_NAME)
            known = (struct addresses){
                {address_from_ipv4((uint8_t[]){127, 0, 0, 1}), in6addr_loopback}, 2};
        done(context, &known, NULL);
        return NULL;
    }
    if (resolver->pending >= CONNECTION_LIMIT) {
        done(context, &(struct addresses){0}, "too many lookups are under way");
        return NULL;
    }
    struct lookup *lookup = allocated(malloc(sizeof(*lookup)));
    *lookup = (struct lookup){resolver, done, context};
    resolver->pending++;
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_protocol = IPPROTO_TCP};
    bool waiting = evdns_getaddrinfo(resolver->dns, host->name, NULL, &hints, on_answer, lookup);
    return waiting ? lookup : NULL;
}

/* The query runs on to its end: a cancelled one would still call back. */
void lookup_abandon(struct lookup *lookup)
{
    lookup->done = NULL;
}
