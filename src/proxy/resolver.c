/* Lookups through c-ares, which goes on over TCP when an answer is too long for a datagram. The
 * helper can open no file later, so /etc/hosts is read here, once. */
#include "proxy/resolver.h"

#define CARES_NO_DEPRECATED /* the newer calls are missing in Debian 12 */
#include <ares.h>
#include <stdlib.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/text.h"
#include "proxy/sockets.h"

enum {
    HOSTS_LIMIT = 64 << 20,
    DATAGRAM_SIZE = 1232,
    FIRST_WAIT_MS = 1000, /* it doubles with each try */
    TRIES = 3,
};

static struct {
    ares_channel channel;
    const char *hosts; /* the file's text */
    struct event timer;
    VEC(struct event *) watches; /* each either idle, or waiting for a socket of c-ares */
    size_t pending;
} resolver;

struct lookup {
    struct lookup **slot; /* NULL once abandoned */
    lookup_done *done;
    void *context;
};

/* The sockets that c-ares makes would not pass the helper's seccomp filter, and its five socket
 * calls can only be replaced together. */
static int open_socket(int family, int type, int protocol, void *unused)
{
    return socket_open(family, type);
}

static int close_socket(int fd, void *unused)
{
    return close(fd);
}

static int connect_socket(int fd, const struct sockaddr *address, socklen_t size, void *unused)
{
    return connect(fd, address, size);
}

static ssize_t receive(int fd, void *bytes, size_t size, int flags, struct sockaddr *from,
                       socklen_t *from_size, void *unused)
{
    return recvfrom(fd, bytes, size, flags, from, from_size);
}

static ssize_t send_pieces(int fd, const struct iovec *pieces, int count, void *unused)
{
    return writev(fd, pieces, count);
}

static void set_timer(void)
{
    struct timeval left;
    if (ares_timeout(resolver.channel, NULL, &left))
        evtimer_add(&resolver.timer, &left);
}

static void on_ready(int fd, short what, void *context)
{
    ares_process_fd(resolver.channel, what & EV_READ ? fd : ARES_SOCKET_BAD,
                    what & EV_WRITE ? fd : ARES_SOCKET_BAD);
    set_timer();
}

static void watch_socket(void *context, int fd, int readable, int writable)
{
    struct event *idle = NULL;
    vec_each (watch, &resolver.watches) {
        if (event_get_fd(*watch) == fd)
            event_del(*watch);
        if (!event_pending(*watch, EV_READ | EV_WRITE, NULL))
            idle = *watch;
    }
    if (!readable && !writable)
        return;
    if (!idle)
        vec_push(&proxy.pool, &resolver.watches, idle = pool_alloc(&proxy.pool, sizeof(*idle)));
    proxy_watch(idle, fd, EV_PERSIST | (readable ? EV_READ : 0) | (writable ? EV_WRITE : 0),
                on_ready, NULL);
}

void resolver_start(void)
{
    static const struct ares_socket_functions calls = {open_socket, close_socket, connect_socket,
                                                       receive, send_pieces};
    resolver.hosts = read_file(&proxy.pool, AT_FDCWD, "/etc/hosts", HOSTS_LIMIT);
    evtimer_assign(&resolver.timer, proxy.base, on_ready, NULL);
    struct ares_options options = {.flags = ARES_FLAG_EDNS,
                                   .ednspsz = DATAGRAM_SIZE,
                                   .timeout = FIRST_WAIT_MS,
                                   .tries = TRIES,
                                   .lookups = (char[]){"b"},
                                   .sock_state_cb = watch_socket};
    if (ares_init_options(&resolver.channel, &options,
                          ARES_OPT_FLAGS | ARES_OPT_EDNSPSZ | ARES_OPT_TIMEOUTMS | ARES_OPT_TRIES |
                              ARES_OPT_LOOKUPS | ARES_OPT_SOCK_STATE_CB) == ARES_SUCCESS)
        ares_set_socket_functions(resolver.channel, &calls, NULL);
}

/* Each family gets half the room, so that one cannot crowd out the other. IPv4 comes first. */
static void add_address(struct addresses *found, struct in6_addr address)
{
    bool ipv4 = IN6_IS_ADDR_V4MAPPED(&address);
    size_t kin = 0;
    for (size_t i = 0; i < found->count; i++)
        kin += IN6_IS_ADDR_V4MAPPED(&found->items[i]) == ipv4;
    if (kin == ADDRESS_LIMIT / 2)
        return;
    size_t at = ipv4 ? kin : found->count;
    memmove(&found->items[at + 1], &found->items[at], (found->count++ - at) * sizeof(address));
    found->items[at] = address;
}

struct addresses hosts_file_find(const char *text, const char *name)
{
    struct addresses found = {0};
    for (const char *hit; (hit = strcasestr(text, name));) {
        AUTO_POOL struct pool pool = {0};
        while (hit > text && hit[-1] != '\n')
            hit--;
        char *line = pool_strndup(&pool, hit, strcspn(hit, "#\n")), *rest;
        const char *word = strtok_r(line, " \t\r", &rest);
        struct in6_addr address;
        text = strchrnul(hit, '\n');
        if (!word || !address_parse(word, &address))
            continue;
        while ((word = strtok_r(NULL, " \t\r", &rest)) && strcasecmp(word, name) != 0)
            continue;
        if (word)
            add_address(&found, address);
    }
    return found;
}

static void on_answer(void *context, int code, int timeouts, struct ares_addrinfo *answer)
{
    struct lookup lookup = *(struct lookup *)context;
    struct addresses found = {0};
    free(context);
    resolver.pending--;
    for (const struct ares_addrinfo_node *node = answer ? answer->nodes : NULL; node;
         node = node->ai_next) {
        const void *address = node->ai_addr;
        add_address(&found,
                    node->ai_family == AF_INET
                        ? address_from_ipv4(&((const struct sockaddr_in *)address)->sin_addr)
                        : ((const struct sockaddr_in6 *)address)->sin6_addr);
    }
    if (answer)
        ares_freeaddrinfo(answer);
    const char *problem = code == ARES_ENOTFOUND || code == ARES_ENODATA
                              ? "the name does not exist"
                              : "the name could not be looked up";
    if (!lookup.slot)
        return;
    *lookup.slot = NULL;
    lookup.done(lookup.context, &found, found.count ? NULL : problem);
}

static struct addresses known_addresses(const struct host *host)
{
    if (host->kind == HOST_ADDRESS)
        return (struct addresses){{host->address}, 1};
    if (!host_needs_lookup(host))
        return (struct addresses){{address_from_ipv4((uint8_t[]){127, 0, 0, 1}), in6addr_loopback},
                                  2};
    return hosts_file_find(resolver.hosts ? resolver.hosts : "", host->name);
}

void lookup_start(struct lookup **slot, const struct host *host, lookup_done *done, void *context)
{
    static const struct ares_addrinfo_hints hints = {.ai_flags = ARES_AI_NOSORT,
                                                     .ai_socktype = SOCK_STREAM};
    struct addresses known = known_addresses(host);
    if (known.count || !resolver.channel || resolver.pending >= CONNECTION_LIMIT) {
        const char *problem = resolver.channel ? "too many lookups are under way"
                                               : "the host's /etc/resolv.conf cannot be used";
        done(context, &known, known.count ? NULL : problem);
        return;
    }
    *slot = allocated(malloc(sizeof(**slot)));
    **slot = (struct lookup){slot, done, context};
    resolver.pending++;
    ares_getaddrinfo(resolver.channel, host->name, NULL, &hints, on_answer, *slot);
    set_timer();
}

/* The query runs on to its end, since c-ares cannot cancel a single one. */
void lookup_abandon(struct lookup **slot)
{
    if (*slot)
        (*slot)->slot = NULL;
    *slot = NULL;
}
