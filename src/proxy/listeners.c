/* The listening sockets. */
#include "proxy/listeners.h"

#include <errno.h>
#include <linux/netfilter_ipv4.h>
#include <string.h>
#include <sys/socket.h>

#include "base/fd.h"
#include "proxy/additions.h"
#include "proxy/dial.h"
#include "proxy/names.h"
#include "proxy/request.h"
#include "proxy/session.h"
#include "proxy/sockets.h"
#include "proxy/tunnel.h"

enum {
    ACCEPT_BATCH = 32,
    REST_MICROSECONDS = 100000,
};

struct door {
    struct proxy *proxy;
    const struct service *listener;
    struct event *ready, *rested;
};

static void turn_away(const struct door *door, int fd)
{
    AUTO_POOL struct pool pool = {0};
    const char *reason =
        pool_printf(&pool, "the limit of %zu open connections", door->proxy->connection_limit);
    struct record record = record_for(door->listener, VERDICT_DENIED, reason);
    journal_record(door->proxy->journal, &record);
    journal_warn(door->proxy->journal, "connections were refused at %s", reason);
    if (door->listener->kind == LISTEN_PROXY || door->listener->kind == LISTEN_CREDENTIAL) {
        const char *response = refusal_format(&pool, HTTP_STATUS_SERVICE_UNAVAILABLE, reason);
        (void)send(fd, response, strlen(response), 0);
    } else {
        socket_spoil(fd, true);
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

static void admit(const struct door *door, int accepted)
{
    AUTO_FD int fd = accepted;
    struct proxy *proxy = door->proxy;
    const struct service *listener = door->listener;
    bool by_name = listener->kind == LISTEN_BY_NAME;
    struct host target = by_name ? host_dialled(proxy, listener, fd)
                                 : (struct host){HOST_NAME, "localhost", .port = listener->port};
    /* Without a name it was meant for the sandbox's own loopback, where nothing listens. */
    if (!target.name) {
        socket_spoil(fd, true);
        return;
    }
    if (proxy->connections >= proxy->connection_limit && !tunnel_drop_abandoned(proxy) &&
        !session_drop_abandoned(proxy)) {
        turn_away(door, fd);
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
    struct door *door = context;
    for (int i = 0; i < ACCEPT_BATCH; i++) {
        int fd = accept4(listening, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (fd >= 0) {
            admit(door, fd);
            continue;
        }
        /* Out of descriptors or memory, the socket stays ready and the loop would spin. */
        if (errno != EAGAIN && errno != ECONNABORTED) {
            event_del(door->ready);
            evtimer_add(door->rested, &(struct timeval){.tv_usec = REST_MICROSECONDS});
        }
        return;
    }
}

static void on_rested(int unused, short what, void *context)
{
    event_add(((struct door *)context)->ready, NULL);
}

void listener_start(struct proxy *proxy, const struct service *listener)
{
    socket_tune(listener->fd);
    socket_unpace(listener->fd);
    struct door *door = pool_alloc(&proxy->pool, sizeof(*door));
    door->proxy = proxy;
    door->listener = listener;
    door->ready =
        allocated(event_new(proxy->base, listener->fd, EV_READ | EV_PERSIST, on_ready, door));
    door->rested = allocated(evtimer_new(proxy->base, on_rested, door));
    event_add(door->ready, NULL);
}

void listeners_start(struct proxy *proxy)
{
    additions_start(proxy);
    vec_each (listener, &proxy->config.listeners)
        if (listener->kind == LISTEN_RESOLVER)
            proxy->names = names_serve(proxy, listener);
        else
            listener_start(proxy, listener);
}
