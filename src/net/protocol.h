/* What the launcher and the network helper say to each other.
 *
 * At the first connection the launcher runs the helper in a process group of its own, outside the
 * sandbox, with no arguments, no signal blocked, SIGKILL as its parent-death signal, and only the
 * caller's SSL_CERT_FILE and SSL_CERT_DIR in its environment. Standard output and error are
 * /dev/null. Standard input is a file in memory that holds one JSON object:
 *
 *   mode         a number: enum network_mode
 *   allow, deny  entries, as host_parse_entry reads them
 *   audit        true or false
 *   run          the run's ID
 *   locked       FILE:LINE of the lock that forbids further allow entries, or null
 *   loopback_locked  the same, for entries that name the host's loopback
 *   upstream     {"http": URL, "https": URL, "no_proxy": LIST}, each of which may be null
 *   log          descriptor of the run's log, empty and open for appending, or -1
 *   reports      descriptor of a SOCK_SEQPACKET socket that takes struct helper_report
 *   additions    descriptor of a SOCK_SEQPACKET socket that brings struct helper_addition
 *   sockets      descriptor of a SOCK_SEQPACKET socket, or -1 in host mode. Each byte
 *                sent on it is answered by one byte and a new, non-blocking TCP socket of the
 *                sandbox's network: IPv4 for '4', IPv6 for '6'. None is attached if that failed.
 *   listeners    [{"kind": enum listener_kind, "fd": N, "port": N}], all IPv4 and non-blocking;
 *                a LISTEN_CREDENTIAL also has "credential", a name
 *   lending      "keys": [{"name", "url", "header", "value", "placeholder", "methods", "user",
 *                "prefix"}], where a null prefix means that it applies at its real URL;
 *                "renewals": descriptor of a socket that gives struct key_renewal, or -1;
 *                "identity": descriptor of the file described next, or -1;
 *                "scrubbed": the hosts whose tokens were taken out of the caller's settings
 *
 * If TLS is to be ended, the launcher first runs it with HELPER_AUTHORITY and the hosts, before the
 * command starts. It then writes the run's authority (or an error) to standard output, and the
 * hosts' certificate and key to standard input, a file in memory that the launcher never reads.
 * With HELPER_JAVA_STORE and that authority, it copies a store of Java's from standard input to
 * standard output, and adds the authority.
 *
 * The launcher then closes its own copies, so the network closes if the helper dies. When the
 * command has ended it shuts down its side of `reports` for writing. The helper finishes its log,
 * sends what it still has to report, and exits, which is the only time that its status is 0. */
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

struct helper_addition {
    enum {
        ADD_ENTRY,          /* to `allow` */
        ADD_LISTENER,       /* of this `kind` and `port`; its socket is attached */
        ADD_NAMES_ARE_OPEN, /* ends the answer to HELPER_WANTS_NAMES */
    } what;
    enum listener_kind kind;
    uint16_t port;
    char entry[280];
};

enum helper_event {
    HELPER_WANTS_NAMES, /* once: it waits for the LISTEN_BY_NAME listeners */
    HELPER_DENIED,      /* `host` and `port` (0 for a lookup) were refused; `text` is the reason */
    HELPER_WARNING, /* `text` is for the caller; also sent before the helper exits on an error */
    /* A scrubbed host answered 401 or 403; or a tunnel went to one. `text` is the URL's scheme. */
    HELPER_UNAUTHORIZED,
    HELPER_TUNNELLED,
};

enum {
    KEY_VALUE_LIMIT = 8192
};

struct key_renewal {
    char name[256], value[KEY_VALUE_LIMIT + 1]; /* NUL-terminated */
};

struct helper_report {
    uint16_t event, port;
    char host[256], text[512]; /* NUL-terminated */
};
