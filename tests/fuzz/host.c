/* Host entries and URLs. Nothing here touches the network. */
#include <arpa/inet.h>

#include "fuzz.h"
#include "net/hosts.h"

static void require_normal(struct pool *pool, const struct host *host)
{
    struct host again;
    struct error err;
    struct in_addr disguised;
    REQUIRE(host_parse_entry(pool, host_format(pool, host), &again, &err) == 0);
    REQUIRE(again.kind == host->kind && again.port == host->port && same(again.name, host->name));
    REQUIRE(again.more_ports == host->more_ports && host->port + host->more_ports <= UINT16_MAX);
    REQUIRE(host->kind != HOST_RANGE || again.bits == host->bits);
    REQUIRE(IN6_ARE_ADDR_EQUAL(&again.address, &host->address));
    if (host->kind == HOST_NAME) {
        REQUIRE(!host->name[strspn(host->name, "abcdefghijklmnopqrstuvwxyz" DIGITS "-_.")]);
        REQUIRE(!inet_aton(host->name, &disguised));
    }
}

/* Nothing is allowed without an entry, the remedy admits it, and a denial wins. */
static void require_judged(struct pool *pool, struct host target)
{
    struct host_rules rules = {NETWORK_ALLOWLIST};
    struct host remedy;
    struct error err;
    target.port = target.port ? target.port : 443;
    REQUIRE(!host_judge(&rules, &target).allowed);
    REQUIRE(host_parse(pool, host_remedy(pool, &target, NULL), &remedy, &err) == 0);
    vec_push(pool, &rules.allow, remedy);
    REQUIRE(host_judge(&rules, &target).allowed);
    vec_push(pool, &rules.deny, remedy);
    REQUIRE(!host_judge(&rules, &target).allowed);
}

/* No part of it can break a request's line. */
static void require_sendable(struct pool *pool, const struct url *url)
{
    REQUIRE(url->server.kind == HOST_NAME || url->server.kind == HOST_ADDRESS);
    REQUIRE(url->server.port && strchr("/?", *url->path));
    REQUIRE(!strpbrk(url->path, " \t\r\n#") && !(url->login && strpbrk(url->login, " \t\r\n/")));
    require_normal(pool, &url->server);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
    AUTO_POOL struct pool pool = {0};
    const char *text = input_text(&pool, bytes, length);
    struct host host;
    struct url url;
    struct error err;
    if (host_parse(&pool, text, &host, &err) == 0) {
        require_normal(&pool, &host);
        if (host.kind == HOST_NAME || host.kind == HOST_ADDRESS)
            require_judged(&pool, host);
    }
    if (host_parse_entry(&pool, text, &host, &err) == 0)
        require_normal(&pool, &host);
    if (url_parse(&pool, text, &url, &err) == 0)
        require_sendable(&pool, &url);
    if (url_parse_upstream(&pool, text, &url, &err) == 0) {
        require_sendable(&pool, &url);
        REQUIRE(!url.tls);
    }
    return 0;
}
