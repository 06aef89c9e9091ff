/* The listening sockets, and what the launcher adds to them and to the rules during the run. */
#include "proxy/listeners.h"

#include <errno.h>
#include <linux/netfilter_ipv4.h>
#include <poll.h>
#include <sys/param.h>
#include <sys/socket.h>

#include "base/fd.h"
#include "proxy/dial.h"
#include "proxy/lent_keys.h"
#include "proxy/names.h"
#include "proxy/request.h"
#include "proxy/session.h"
#include "proxy/sockets.h"
#include "proxy/tunnel.h"

enum {
    ACCEPT_BATCH = 32,
    PAUSE_MICROSECONDS = 100000,
};

struct acceptor {
    struct proxy *proxy;
    struct service listener;
    struct event *ready, *pause;
};

/* A connection takes two descriptors. */
static size_t connection_limit(const struct proxy *proxy)
{
    return MIN(MAX(proxy->descriptors / 2, 1), CONNECTION_LIMIT);
}

static void refuse_over_limit(const struct acceptor *acceptor, int fd)
{
    AUTO_POOL struct pool pool = {0};
    const char *reason =
        pool_printf(&pool, "the limit of %zu open connections", connection_limit(acceptor->proxy));
    struct log_record record = record_for(&acceptor->listener, VERDICT_DENIED, reason);
    journal_record(acceptor->proxy->journal, &record);
    journal_warn(acceptor->proxy->journal, "connections were refused at %s", reason);
    if (acceptor->listener.kind == LISTEN_PROXY || acceptor->listener.kind == LISTEN_CREDENTIAL) {
        const char *response = refusal_format(&pool, HTTP_STATUS_SERVICE_UNAVAILABLE, reason);
        (void)send(fd, response, strlen(response), 0);
    } else {
        socket_reset_on_close(fd, true);
    }
}

/* Its name is NULL unless the name server gave out the address. */
static struct host host_dialled(const struct proxy *proxy, const struct service *listener, int fd)
{
    struct sockaddr_in local = {0};
    socklen_t size = sizeof(local);
    if (listener->port)
        (void)getsockname(fd, (struct sockaddr *)&local, &size);
    else
        (void)getsockopt(fd, SOL_IP, SO_ORIGINAL_DST, &local, &size);
    return (struct host){HOST_NAME, names_find(proxy->names, local.sin_addr),
                         .port = ntohs(local.sin_port)};
}

static void admit(const struct acceptor *acceptor, int accepted)
{
    AUTO_FD int fd = accepted;
    struct proxy *proxy = acceptor->proxy;
    const struct service *listener = &acceptor->listener;
    bool by_name = listener->kind == LISTEN_BY_NAME;
    struct host target = by_name ? host_dialled(proxy, listener, fd)
                                 : (struct host){HOST_NAME, "localhost", .port = listener->port};
    /* Without a name it was meant for the sandbox's own loopback, where nothing listens. */
    if (!target.name) {
        socket_reset_on_close(fd, true);
        return;
    }
    if (proxy->connections >= connection_limit(proxy) && !tunnel_drop_abandoned(proxy) &&
        !session_drop_abandoned(proxy)) {
        refuse_over_limit(acceptor, fd);
        return;
    }
    proxy->connections++;
    if (listener->kind == LISTEN_PROXY || listener->kind == LISTEN_CREDENTIAL)
        session_start(proxy, listener, fd_take(&fd), NULL);
    else if (session_wants(proxy, listener, &target))
        session_start(proxy, listener, fd_take(&fd), &target);
    else
        tunnel_dial(proxy, listener, fd_take(&fd), &target);
}

static void on_ready(int listening, short what, void *context)
{
    struct acceptor *acceptor = context;
    for (int i = 0; i < ACCEPT_BATCH; i++) {
        int fd = accept4(listening, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (fd >= 0) {
            admit(acceptor, fd);
            continue;
        }
        /* Out of descriptors or memory, the socket stays ready and the loop would spin. */
        if (errno != EAGAIN && errno != ECONNABORTED) {
            event_del(acceptor->ready);
            evtimer_add(acceptor->pause, &(struct timeval){.tv_usec = PAUSE_MICROSECONDS});
        }
        return;
    }
}

static void on_pause_over(int unused, short what, void *context)
{
    event_add(((struct acceptor *)context)->ready, NULL);
}

static void add_listener(struct proxy *proxy, const struct helper_addition *addition, int fd)
{
    struct acceptor *acceptor = pool_alloc(&proxy->pool, sizeof(*acceptor));
    *acceptor = (struct acceptor){proxy, {addition->kind, fd, addition->port}};
    lent_keys_attach(&proxy->config, addition->text, &acceptor->listener);
    proxy->descriptors -= proxy->descriptors > 0;
    if (fd < 0) {
        journal_warn(proxy->journal,
                     "the network helper has no descriptor left for port %u; raise ulimit -n",
                     addition->port);
    } else if (addition->what == ADD_CLIENT) {
        admit(acceptor, fd);
    } else if (addition->kind == LISTEN_RESOLVER) {
        proxy->names = names_serve(proxy, &acceptor->listener);
    } else {
        socket_tune(fd);
        socket_disable_pacing(fd);
        acceptor->ready = proxy_watch(proxy, fd, on_ready, acceptor);
        acceptor->pause = allocated(evtimer_new(proxy->base, on_pause_over, acceptor));
    }
}

/* Returns false once the names are open, or the launcher has ended. */
static bool take_addition(struct proxy *proxy)
{
    struct helper_addition addition = {0};
    struct host entry;
    struct error err;
    int fd = -1;
    proxy->ended = fd_receive(proxy->config.launcher, &addition, sizeof(addition), &fd, 0) <= 0;
    if (proxy->ended)
        event_del(proxy->additions);
    else if (addition.what == ADD_LOG)
        journal_open(proxy->journal, fd);
    else if (addition.what == ADD_SOCKETS)
        proxy->config.sockets = fd;
    else if (addition.what == ADD_LISTENER || addition.what == ADD_CLIENT)
        add_listener(proxy, &addition, fd);
    else if (addition.what == ADD_VALUE)
        lent_keys_renew(&proxy->config, addition.text);
    else if (addition.what == ADD_ENTRY &&
             host_parse_entry(&proxy->pool, addition.text, &entry, &err) == 0)
        vec_push(&proxy->pool, &proxy->config.rules.allow, entry);
    return !proxy->ended && addition.what != ADD_NAMES_ARE_OPEN;
}

/* The wait below may have taken what this event announced. */
static void on_addition(int fd, short what, void *context)
{
    while (poll(&(struct pollfd){fd, POLLIN, 0}, 1, 0) > 0 && take_addition(context))
        continue;
}

void listeners_open_names(struct proxy *proxy)
{
    journal_report(proxy->journal, HELPER_WANTS_NAMES, NULL, "");
    while (take_addition(proxy))
        continue;
}

void listeners_start(struct proxy *proxy)
{
    proxy->additions = proxy_watch(proxy, proxy->config.launcher, on_addition, proxy);
}
