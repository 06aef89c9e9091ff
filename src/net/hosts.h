/* Host names, addresses and the allow and deny entries of a policy: what may be reached.
 * Shared by the launcher and the network helper; nothing here touches the network. */
#pragma once

#include <netinet/in.h>
#include <stdint.h>

#include "base/error.h"
#include "net/address.h"
#include "policy/keys.h"

enum {
    HTTP_PORT = 80,
    HTTPS_PORT = 443,
};

enum host_kind {
    HOST_NAME,
    HOST_ADDRESS,
    HOST_SUFFIX, /* *.name */
    HOST_ANY,    /* * */
    HOST_RANGE,  /* address/bits */
};

struct host {
    enum host_kind kind;
    const char *name;        /* normalised: lower case, no last dot, no "*.", no brackets */
    struct in6_addr address; /* of a HOST_ADDRESS; IPv4 is held as ::ffff:a.b.c.d */
    uint16_t port;           /* 0 if none was given */
    uint16_t more_ports;     /* how many follow `port`, in an entry with a range of them */
    uint8_t bits;            /* how many of the 128 a HOST_RANGE fixes */
};

typedef VEC(struct host) hosts;

struct host_rules {
    enum network_mode mode;
    hosts allow, deny;
    bool audit; /* a public host that no entry covers passes, and is marked */
};

/* Parses name, *.name, * or an address, each with an optional port. */
int host_parse(struct pool *pool, const char *text, struct host *out, struct error *err);
/* Like host_parse(), for `allow` and `deny`, which also take ranges of addresses and of ports. */
int host_parse_entry(struct pool *pool, const char *text, struct host *out, struct error *err);
/* PORT or FIRST-LAST. `more` is the number of ports after the first. */
bool ports_parse(const char *text, uint16_t *first, uint16_t *more);
const char *ports_format(struct pool *pool, uint16_t first, uint16_t more);
/* The text that host_parse_entry turns into the same host. */
const char *host_format(struct pool *pool, const struct host *host);
/* Whether the host needs a DNS lookup: it is neither an address nor localhost. */
bool host_needs_lookup(const struct host *host);

struct host_verdict {
    bool allowed;
    const char *reason;       /* a short phrase for people; static */
    const struct host *entry; /* the item of `allow` or `deny` that decided, or NULL */
    bool audited;             /* an allowlist would have refused it */
};

/* Judges a name or an address, with its port, before any lookup. For a name that it allows, the
 * addresses are still to be judged. */
struct host_verdict host_judge(const struct host_rules *rules, const struct host *target);
/* Judges an address, of the given class, that an allowed `target` turned out to have. With no
 * address, it judges the name alone. */
struct host_verdict host_judge_address(const struct host_rules *rules, const struct host *target,
                                       const struct in6_addr *address, enum address_class class);
/* Whether a name, given without a port, may be reached on any port at all. */
struct host_verdict host_judge_lookup(const struct host_rules *rules, const struct host *name);
/* The `allow` entry that would admit `target`, given the address that was refused, or NULL. */
const char *host_remedy(struct pool *pool, const struct host *target,
                        const struct in6_addr *address);

struct url {
    bool tls;
    struct host server;
    const char *login; /* user:password as written, or NULL */
    const char *path;  /* with its query; it may be empty */
};

/* Checks the URL of a credential (http or https). A message never repeats a password. `server`
 * gets the scheme's port if it names none. */
int url_parse(struct pool *pool, const char *text, struct url *out, struct error *err);
/* Like url_parse(), for an upstream proxy: http:// is the only scheme, and may be left out. */
int url_parse_upstream(struct pool *pool, const char *text, struct url *out, struct error *err);
