/* What the launcher and the network helper say to each other.
 *
 * At the first connection the launcher runs the helper outside the sandbox, with no arguments, and
 * only the caller's variables that name authorities. Standard input holds one JSON object:
 *
 *   mode         a number: enum network_mode
 *   allow, deny  entries, as host_parse_entry reads them
 *   audit        true or false
 *   run          the run's ID
 *   locked       FILE:LINE of the lock that forbids further allow entries, or null
 *   loopback_locked  the same, for entries that name the host's loopback
 *   upstream     {"http": URL, "https": URL, "no_proxy": LIST}, each of which may be null
 *   lending      "keys": [{"name", "url", "header", "value", "placeholder", "methods", "user",
 *                "prefix", "on_demand", "renewable"}], as in struct lent_key;
 *                "identity": the certificate for their hosts and its key, as PEM;
 *                "scrubbed": the hosts whose tokens were taken out of the caller's settings
 *
 * Standard output is a SOCK_SEQPACKET socket. Over it the launcher sends struct helper_addition,
 * which brings every descriptor, and the helper struct helper_report. The launcher closes its own
 * copies, so the network closes if the helper dies. When the command has ended it shuts down its
 * side for writing. The helper finishes its log, sends what it still has to report, and exits,
 * which is the only time that its status is 0.
 *
 * With HELPER_AUTHORITY and hosts, the helper instead prints an authority's certificate, and then
 * the identity for those hosts. With HELPER_JAVA_STORE and that authority, it copies a store of
 * Java's from standard input, and adds the authority. If either fails, it prints why. */
#pragma once

#include <stdint.h>

#define HELPER "crewrt-proxy"
#define HELPER_AUTHORITY "--authority"
#define HELPER_JAVA_STORE "--java-store"
#define JAVA_STORE_START "\xfe\xed\xfe\xed\0\0\0\2" /* the JKS format, in its version 2 */

enum listener_kind {
    LISTEN_PROXY,      /* the HTTP proxy, on 127.0.0.1 inside */
    LISTEN_RESOLVER,   /* UDP, on 127.0.0.1:53 inside */
    LISTEN_BY_NAME,    /* for the addresses of names: on `port`, or if that is 0 on any */
    LISTEN_FORWARD,    /* on 127.0.0.1 inside; leads to `port` on the host's loopback */
    LISTEN_PUBLISH,    /* on the host's 127.0.0.1; leads to `port` on the sandbox's loopback */
    LISTEN_CREDENTIAL, /* on 127.0.0.1. A path must start with `prefix`, which is then cut off: it
                        * is empty but in host mode, where it keeps other local users out. */
};

enum { /* the addresses that the name server inside gives out: 127.64.0.0/10 */
    NAMES_FIRST = 0x7f400000,
    NAMES_LAST = 0x7f7fffff,
};

enum {
    KEY_VALUE_LIMIT = 8192
};

enum addition_kind {
    ADD_LOG, /* the run's, empty and open for appending */
    /* Each byte sent on this socket is answered by one byte and a new, non-blocking TCP socket of
     * the sandbox's network: IPv4 for '4', IPv6 for '6'. None is attached if that failed. */
    ADD_SOCKETS,
    ADD_LISTENER,       /* of this `kind` and `port`; a LISTEN_CREDENTIAL's name is `text` */
    ADD_CLIENT,         /* a connection, as if made to a LISTEN_PROXY */
    ADD_ENTRY,          /* `text` joins `allow` */
    ADD_VALUE,          /* `text` is a key's NAME=VALUE; the old value if renewal failed */
    ADD_NAMES_ARE_OPEN, /* ends the answer to HELPER_WANTS_NAMES */
};

struct helper_addition {
    enum addition_kind what;
    enum listener_kind kind;
    uint16_t port;
    char text[512 + KEY_VALUE_LIMIT]; /* the message ends with its NUL */
};

enum helper_event {
    HELPER_WANTS_NAMES, /* sent once; the helper then waits for the LISTEN_BY_NAME listeners */
    HELPER_DENIED,      /* `host` and `port` (0 for a lookup) were refused; `text` is the reason */
    HELPER_WARNING, /* `text` is for the caller; also sent before the helper exits on an error */
    /* A scrubbed host answered 401 or 403; or a tunnel went to one. `text` is the URL's scheme. */
    HELPER_UNAUTHORIZED,
    HELPER_TUNNELLED,
    HELPER_KEY_REFUSED, /* a server answered 401 to the renewable key whose name is `text` */
};

struct helper_report {
    uint16_t event, port;
    char host[256], text[512]; /* NUL-terminated */
};
