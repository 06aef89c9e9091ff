/* Lookups through c-ares, which goes on over TCP when an answer is too long for a datagram. The
 * helper can open no file later, so /etc/hosts is read here, once. */
#include "proxy/resolver.h"

#define CARES_NO_DEPRECATED /* what replaces these calls is too new for Debian 12 */
#include <ares.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/text.h"
#include "proxy/proxy.h"

enum {
    HOSTS_LIMIT = 64 << 20,
    DATAGRAM_SIZE = 1232,
    FIRST_WAIT_MS = 1000, /* it doubles with each try */
    TRIES = 3,
};

struct resolver {
    struct pool *pool;
    struct event_base *base;
    ares_channel channel;
    const char *hosts; /* the file's text */
    struct event *timer;
    VEC(struct event *) watches; /* each either idle, or waiting for a socket of c-ares */
    size_t pending;
};

struct lookup {
    struct resolver *resolver;
    lookup_done *done; /* NULL once abandoned */
    void *context;
    bool *answered; /* while lookup_start runs, since c-ares may fail at once */
};

/* The helper's filter admits sockets only with these flags, and not through socketcall. */
static int open_socket(int family, int type, int protocol, void *unused)
{
    return (int)syscall(SYS_socket, (long)family, (long)(type | SOCK_NONBLOCK | SOCK_CLOEXEC), 0L);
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

static void set_timer(const struct resolver *resolver)
{
    struct timeval left;
    if (ares_timeout(resolver->channel, NULL, &left))
        evtimer_add(resolver->timer, &left);
}

static void on_ready(int fd, short what, void *context)
{
    const struct resolver *resolver = context;
    ares_process_fd(resolver->channel, what & EV_READ ? fd : ARES_SOCKET_BAD,
                    what & EV_WRITE ? fd : ARES_SOCKET_BAD);
    set_timer(resolver);
}

static void watch_socket(void *context, int fd, int readable, int writable)
{
    struct resolver *resolver = context;
    struct event *idle = NULL;
    vec_each (watch, &resolver->watches) {
        if (event_get_fd(*watch) == fd)
            event_del(*watch);
        if (!event_pending(*watch, EV_READ | EV_WRITE, NULL))
            idle = *watch;
    }
    if (!readable && !writable)
        return;
    if (!idle) {
        idle = pool_alloc(resolver->pool, event_get_struct_event_size());
        vec_push(resolver->pool, &resolver->watches, idle);
    }
    event_assign(idle, resolver->base, fd,
                 (short)(EV_PERSIST | (readable ? EV_READ : 0) | (writable ? EV_WRITE : 0)),
                 on_ready, resolver);
    event_add(idle, NULL);
}

struct resolver *resolver_new(struct pool *pool, struct event_base *base)
{
    static const struct ares_socket_functions calls = {open_socket, close_socket, connect_socket,
                                                       receive, send_pieces};
    struct resolver *resolver = pool_alloc(pool, sizeof(*resolver));
    *resolver = (struct resolver){pool, base};
    resolver->hosts = read_file(pool, AT_FDCWD, "/etc/hosts", HOSTS_LIMIT);
    resolver->timer = allocated(evtimer_new(base, on_ready, resolver));
    struct ares_options options = {.flags = ARES_FLAG_EDNS,
                                   .ednspsz = DATAGRAM_SIZE,
                                   .timeout = FIRST_WAIT_MS,
                                   .tries = TRIES,
                                   .lookups = (char[]){"b"},
                                   .sock_state_cb = watch_socket,
                                   .sock_state_cb_data = resolver};
    if (ares_init_options(&resolver->channel, &options,
                          ARES_OPT_FLAGS | ARES_OPT_EDNSPSZ | ARES_OPT_TIMEOUTMS | ARES_OPT_TRIES |
                              ARES_OPT_LOOKUPS | ARES_OPT_SOCK_STATE_CB) == ARES_SUCCESS)
        ares_set_socket_functions(resolver->channel, &calls, NULL);
    return resolver;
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
    lookup.resolver->pending--;
    if (lookup.answered)
        *lookup.answered = true;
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
    if (lookup.done)
        lookup.done(lookup.context, &found, found.count ? NULL : problem);
}

static struct addresses known_addresses(const struct resolver *resolver, const struct host *host)
{
    if (host->kind == HOST_ADDRESS)
        return (struct addresses){{host->address}, 1};
    if (!host_needs_lookup(host))
        return (struct addresses){{address_from_ipv4((uint8_t[]){127, 0, 0, 1}), in6addr_loopback},
                                  2};
    return hosts_file_find(resolver->hosts ? resolver->hosts : "", host->name);
}

struct lookup *lookup_start(struct resolver *resolver, const struct host *host, lookup_done *done,
                            void *context)
{
    static const struct ares_addrinfo_hints hints = {.ai_flags = ARES_AI_NOSORT,
                                                     .ai_socktype = SOCK_STREAM};
    struct addresses known = known_addresses(resolver, host);
    if (known.count || !resolver->channel || resolver->pending >= CONNECTION_LIMIT) {
        const char *problem = resolver->channel ? "too many lookups are under way"
                                                : "the host's /etc/resolv.conf cannot be used";
        done(context, &known, known.count ? NULL : problem);
        return NULL;
    }
    struct lookup *lookup = allocated(malloc(sizeof(*lookup)));
    bool answered = false;
    *lookup = (struct lookup){resolver, done, context, &answered};
    resolver->pending++;
    ares_getaddrinfo(resolver->channel, host->name, NULL, &hints, on_answer, lookup);
    set_timer(resolver);
    if (answered)
        return NULL;
    lookup->answered = NULL;
    return lookup;
}

/* The query runs on to its end, since c-ares cannot cancel a single one. */
void lookup_abandon(struct lookup *lookup)
{
    lookup->done = NULL;
}
