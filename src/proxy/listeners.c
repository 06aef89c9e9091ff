/* The listening sockets, and what the launcher adds to them and to the rules during the run. */
#include "proxy/listeners.h"

#include <errno.h>
#include <linux/netfilter_ipv4.h>
#include <poll.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include "base/fd.h"
#include "proxy/journal.h"
#include "proxy/lent_keys.h"
#include "proxy/names.h"
#include "proxy/request.h"
#include "proxy/session.h"
#include "proxy/sockets.h"
#include "proxy/tunnel.h"

enum {
    SPARE_DESCRIPTORS = 64,
    ACCEPT_BATCH = 32,
    PAUSE_MICROSECONDS = 100000,
};

struct acceptor {
    const struct service *listener;
    struct event ready, pause;
};

static struct event additions;
static size_t descriptors; /* how many are left for connections */

/* A connection takes two descriptors. */
static size_t connection_limit(void)
{
    return MIN(MAX(descriptors / 2, 1), CONNECTION_LIMIT);
}

static void refuse_over_limit(const struct service *listener, int fd)
{
    AUTO_POOL struct pool pool = {0};
    const char *reason =
        pool_printf(&pool, "the limit of %zu open connections", connection_limit());
    journal_record(&(struct log_record){listener, VERDICT_DENIED, reason});
    journal_warn("connections were refused at %s", reason);
    if (listener->kind == LISTEN_PROXY || listener->kind == LISTEN_CREDENTIAL) {
        const char *response = refusal_format(&pool, HTTP_STATUS_SERVICE_UNAVAILABLE, reason);
        (void)send(fd, response, strlen(response), 0);
    } else {
        socket_reset_on_close(fd, true);
    }
}

/* The host's name is NULL unless the name server gave out the address. */
static struct host host_dialled(const struct service *listener, int fd)
{
    struct sockaddr_in local = {0};
    socklen_t size = sizeof(local);
    if (listener->port)
        (void)getsockname(fd, (struct sockaddr *)&local, &size);
    else
        (void)getsockopt(fd, SOL_IP, SO_ORIGINAL_DST, &local, &size);
    return (struct host){HOST_NAME, names_find(local.sin_addr), .port = ntohs(local.sin_port)};
}

/* Serves a client that has dialled `target` by name, or through a forward or a published port. */
static void serve_dialled(const struct service *listener, int fd, const struct host *target)
{
    bool by_name = listener->kind == LISTEN_BY_NAME, forward = listener->kind == LISTEN_FORWARD;
    struct url url = {.tls = by_name && target->port != HTTP_PORT, *target, .path = ""};
    /* A forward leads to localhost, which a URL may spell as an address. */
    const struct url alias = {.server = {.name = "127.0.0.1", .port = target->port}};
    const struct lent_key *key = by_name || forward ? lent_key_on(target) : NULL;
    if (forward && !key)
        key = lent_key_on(&alias.server);
    /* Company proxies take plain requests for port 80, but seldom a tunnel to it. */
    if (key || (by_name && !url.tls && upstream_choose(target, true))) {
        session_start(listener, fd, key ? &key->url : &url);
        return;
    }
    if (by_name || forward)
        report_tokenless(&url, 0);
    if (forward)
        report_tokenless(&alias, 0);
    tunnel_dial(listener, fd, target);
}

static void admit(const struct service *listener, int accepted)
{
    static const struct service judged = {LISTEN_BY_NAME};
    AUTO_FD int fd = accepted;
    bool by_name = listener->kind == LISTEN_BY_NAME;
    struct host target = by_name ? host_dialled(listener, fd)
                                 : (struct host){HOST_NAME, "localhost", .port = listener->port};
    /* Without a name, the client meant the sandbox's own loopback, where nothing listens. */
    if (!target.name) {
        socket_reset_on_close(fd, true);
        return;
    }
    if (proxy.connections >= connection_limit() && !tunnel_drop_abandoned() &&
        !session_drop_abandoned()) {
        refuse_over_limit(listener, fd);
        return;
    }
    proxy.connections++;
    /* A credential with no prefix holds the port of its real URL on the loopback. Requests there
     * that it does not cover are judged like any other. */
    if (listener->kind == LISTEN_PROXY || listener->credential.prefix)
        session_start(listener, fd_take(&fd), NULL);
    else if (listener->kind == LISTEN_CREDENTIAL)
        session_start(&judged, fd_take(&fd), &listener->credential.url);
    else
        serve_dialled(listener, fd_take(&fd), &target);
}

static void on_ready(int listening, short what, void *context)
{
    struct acceptor *acceptor = context;
    for (int i = 0; i < ACCEPT_BATCH; i++) {
        int fd = accept4(listening, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (fd >= 0) {
            admit(acceptor->listener, fd);
            continue;
        }
        /* Out of descriptors or memory, the socket stays ready and the loop would spin. */
        if (errno != EAGAIN && errno != ECONNABORTED) {
            event_del(&acceptor->ready);
            evtimer_add(&acceptor->pause, &(struct timeval){.tv_usec = PAUSE_MICROSECONDS});
        }
        return;
    }
}

static void on_pause_over(int unused, short what, void *ready)
{
    event_add(ready, NULL);
}

static void add_listener(const struct helper_addition *addition, int fd)
{
    struct service *plain = pool_alloc(&proxy.pool, sizeof(*plain));
    *plain = (struct service){addition->kind, addition->port};
    const struct service *key = lent_key_named(addition->text, addition->port);
    struct acceptor *acceptor = pool_alloc(&proxy.pool, sizeof(*acceptor));
    acceptor->listener = key ? key : plain;
    descriptors -= descriptors > 0;
    if (fd < 0) {
        journal_warn("the network helper has no descriptor left for port %u; raise ulimit -n",
                     addition->port);
    } else if (addition->what == ADD_CLIENT) {
        admit(plain, fd);
    } else if (addition->kind == LISTEN_RESOLVER) {
        names_serve(fd);
    } else {
        socket_tune(fd);
        socket_disable_pacing(fd);
        proxy_watch(&acceptor->ready, fd, EV_READ | EV_PERSIST, on_ready, acceptor);
        evtimer_assign(&acceptor->pause, proxy.base, on_pause_over, &acceptor->ready);
    }
}

/* Returns false once the names are open, or the launcher has ended. */
static bool take_addition(void)
{
    struct helper_addition addition = {0};
    struct host entry;
    struct error err;
    int fd = -1;
    proxy.ended = fd_receive(proxy.launcher, &addition, sizeof(addition), &fd, 0) <= 0;
    if (proxy.ended)
        event_del(&additions);
    else if (addition.what == ADD_LOG)
        proxy.log = fd;
    else if (addition.what == ADD_SOCKETS)
        proxy.sockets = fd;
    else if (addition.what == ADD_LISTENER || addition.what == ADD_CLIENT)
        add_listener(&addition, fd);
    else if (addition.what == ADD_VALUE)
        lent_keys_renew(addition.text);
    else if (addition.what == ADD_ENTRY &&
             host_parse_entry(&proxy.pool, addition.text, &entry, &err) == 0)
        vec_push(&proxy.pool, &proxy.rules.allow, entry);
    return !proxy.ended && addition.what != ADD_NAMES_ARE_OPEN;
}

/* This polls first, since listeners_open_names() may have read the message behind this event. */
static void on_addition(int fd, short what, void *context)
{
    while (poll(&(struct pollfd){fd, POLLIN, 0}, 1, 0) > 0 && take_addition())
        continue;
}

void listeners_open_names(void)
{
    journal_report(HELPER_WANTS_NAMES, NULL, "");
    while (take_addition())
        continue;
}

void listeners_start(void)
{
    struct rlimit files = {0};
    fd_raise_limit();
    (void)getrlimit(RLIMIT_NOFILE, &files);
    descriptors = (size_t)(MAX(files.rlim_cur, SPARE_DESCRIPTORS) - SPARE_DESCRIPTORS);
    proxy_watch(&additions, proxy.launcher, EV_READ | EV_PERSIST, on_addition, NULL);
}
