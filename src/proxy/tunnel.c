/* Tunnels. A flow reads only while its destination takes, which is the back-pressure.
 *
 * Splicing through a pipe copies nothing. But a flow whose destination is full has to keep its
 * pipe, and pipes count against a limit that all of the user's processes share. So there are few,
 * and a flow that finds none peeks, sends, and then consumes as much as was taken.
 *
 * A socket resets on close until all that was meant for it is written, so that whatever cuts a
 * tunnel short, the helper's death included, shows as a reset. */
#include "proxy/tunnel.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/fd.h"
#include "proxy/dial.h"
#include "proxy/sockets.h"

enum {
    PIPE_COUNT = 4,
    PIPE_SIZE = 512 * 1024, /* once it has carried a burst */
    BURST_SIZE = 32 * 1024,
    PEEK_SIZE = 64 * 1024,
};

struct pipe {
    int ends[2];
    size_t held;
    bool grown;
};

struct pipes {
    struct pipe all[PIPE_COUNT], *spare[PIPE_COUNT];
    size_t spares;
    TAILQ_HEAD(, tunnel) half_closed; /* those that wait for input, the longest silent first */
    char scratch[PEEK_SIZE];
};

struct flow {
    struct tunnel *tunnel;
    int from, to;
    struct event *readable, *writable;
    struct evbuffer *early;
    struct pipe *pipe;
    bool ended;
    bool cut; /* its source was reset, as the opposite flow found when it wrote there */
};

struct tunnel {
    struct proxy *proxy;
    struct flow out, back; /* from the sandbox, and into it */
    TAILQ_ENTRY(tunnel) link;
    bool listed;
};

enum flow_progress {
    FLOW_WANTS_INPUT,
    FLOW_WANTS_ROOM,
    FLOW_ENDED,
    FLOW_SOURCE_FAILED,
    FLOW_DESTINATION_FAILED,
};

struct pipes *pipes_new(struct pool *pool)
{
    struct pipes *pipes = pool_alloc(pool, sizeof(*pipes));
    TAILQ_INIT(&pipes->half_closed);
    array_each (pipe, pipes->all) {
        if (pipe2(pipe->ends, O_NONBLOCK | O_CLOEXEC) < 0)
            break;
        pipes->spare[pipes->spares++] = pipe;
    }
    return pipes;
}

/* A pipe that cannot be emptied is never used again: its bytes are not another tunnel's. */
static void return_pipe(struct pipes *pipes, struct flow *flow)
{
    struct pipe *pipe = flow->pipe;
    flow->pipe = NULL;
    for (ssize_t got; pipe->held; pipe->held -= (size_t)got)
        if ((got = read(pipe->ends[0], pipes->scratch, sizeof(pipes->scratch))) <= 0)
            return;
    pipes->spare[pipes->spares++] = pipe;
}

static enum flow_progress after_no_input(void)
{
    return errno == EAGAIN ? FLOW_WANTS_INPUT : FLOW_SOURCE_FAILED;
}

static enum flow_progress after_no_output(void)
{
    return errno == EAGAIN ? FLOW_WANTS_ROOM : FLOW_DESTINATION_FAILED;
}

static enum flow_progress move_early(struct flow *flow)
{
    if (evbuffer_write(flow->early, flow->to) < 0)
        return after_no_output();
    if (evbuffer_get_length(flow->early))
        return FLOW_WANTS_ROOM;
    evbuffer_free(flow->early);
    flow->early = NULL;
    return FLOW_WANTS_INPUT;
}

static enum flow_progress move_by_peeking(struct flow *flow)
{
    char *scratch = flow->tunnel->proxy->pipes->scratch;
    ssize_t got = recv(flow->from, scratch, PEEK_SIZE, MSG_PEEK);
    if (got <= 0)
        return got == 0 ? FLOW_ENDED : after_no_input();
    ssize_t put = send(flow->to, scratch, (size_t)got, 0);
    if (put < 0)
        return after_no_output();
    if (recv(flow->from, scratch, (size_t)put, MSG_TRUNC) != put)
        return FLOW_SOURCE_FAILED;
    return put < got ? FLOW_WANTS_ROOM : FLOW_WANTS_INPUT;
}

static enum flow_progress move_by_splicing(struct flow *flow)
{
    struct pipe *pipe = flow->pipe;
    if (!pipe->held) {
        ssize_t got = splice(flow->from, NULL, pipe->ends[1], NULL, PIPE_SIZE, SPLICE_F_NONBLOCK);
        /* Splicing stops for good at an urgent byte, which recv steps over. */
        if (got == 0 || (got < 0 && errno == EAGAIN))
            return move_by_peeking(flow);
        if (got < 0)
            return FLOW_SOURCE_FAILED;
        pipe->held = (size_t)got;
        if (got >= BURST_SIZE && !pipe->grown) {
            (void)fcntl(pipe->ends[0], F_SETPIPE_SZ, PIPE_SIZE);
            pipe->grown = true;
        }
    }
    ssize_t put = splice(pipe->ends[0], NULL, flow->to, NULL, pipe->held, SPLICE_F_NONBLOCK);
    if (put < 0)
        return after_no_output();
    pipe->held -= (size_t)put;
    return pipe->held ? FLOW_WANTS_ROOM : FLOW_WANTS_INPUT;
}

static enum flow_progress move(struct flow *flow)
{
    struct pipes *pipes = flow->tunnel->proxy->pipes;
    if (flow->early)
        return move_early(flow);
    if (!flow->pipe && !pipes->spares)
        return move_by_peeking(flow);
    if (!flow->pipe)
        flow->pipe = pipes->spare[--pipes->spares];
    enum flow_progress progress = move_by_splicing(flow);
    if (!flow->pipe->held)
        return_pipe(pipes, flow);
    return progress;
}

static void end_flow(struct flow *flow)
{
    struct proxy *proxy = flow->tunnel->proxy;
    if (flow->ended)
        return;
    flow->ended = true;
    event_free(flow->readable);
    event_free(flow->writable);
    if (flow->early)
        evbuffer_free(flow->early);
    if (flow->pipe)
        return_pipe(proxy->pipes, flow);
    if (flow == &flow->tunnel->out)
        proxy->sending--;
}

static void list_half_closed(struct tunnel *tunnel, bool listed)
{
    struct pipes *pipes = tunnel->proxy->pipes;
    if (tunnel->listed)
        TAILQ_REMOVE(&pipes->half_closed, tunnel, link);
    if (listed)
        TAILQ_INSERT_TAIL(&pipes->half_closed, tunnel, link);
    tunnel->listed = listed;
}

static void close_tunnel(struct tunnel *tunnel)
{
    list_half_closed(tunnel, false);
    end_flow(&tunnel->out);
    end_flow(&tunnel->back);
    close(tunnel->out.from);
    close(tunnel->out.to);
    tunnel->proxy->connections--;
    free(tunnel);
}

bool tunnel_drop_abandoned(struct proxy *proxy)
{
    struct tunnel *oldest = TAILQ_FIRST(&proxy->pipes->half_closed);
    if (!oldest)
        return false;
    close_tunnel(oldest);
    return true;
}

static struct flow *opposite(struct flow *flow)
{
    return flow == &flow->tunnel->out ? &flow->tunnel->back : &flow->tunnel->out;
}

/* A peer that has closed for good looks like one that has only stopped sending, until it is written
 * to. So a silent half of a tunnel has a time limit, and gives way to a new connection. */
static void wait_for_input(struct flow *flow)
{
    const struct timeval limit = {.tv_sec = HALF_CLOSED_SECONDS};
    event_add(flow->readable, opposite(flow)->ended ? &limit : NULL);
    list_half_closed(flow->tunnel, opposite(flow)->ended);
}

static void on_ready(int fd, short what, void *context)
{
    struct flow *flow = context, *other = opposite(flow);
    enum flow_progress progress = what & (EV_READ | EV_WRITE) ? move(flow) : FLOW_SOURCE_FAILED;
    if (progress == FLOW_DESTINATION_FAILED)
        other->cut = socket_was_cut(errno);
    if (progress == FLOW_ENDED && flow->cut)
        progress = FLOW_SOURCE_FAILED;
    if (progress == FLOW_ENDED)
        socket_reset_on_close(flow->to, false);
    if (progress == FLOW_WANTS_INPUT) {
        if ((what & EV_WRITE) || other->ended)
            wait_for_input(flow);
    } else if (progress == FLOW_WANTS_ROOM) {
        list_half_closed(flow->tunnel, false);
        event_del(flow->readable);
        event_add(flow->writable, NULL);
    } else if (progress == FLOW_SOURCE_FAILED || other->ended) {
        close_tunnel(flow->tunnel);
    } else {
        /* A destination that takes no more may have sent last words, which the other flow reads. */
        (void)shutdown(flow->to, SHUT_WR);
        end_flow(flow);
        if (event_pending(other->readable, EV_READ, NULL))
            wait_for_input(other);
    }
}

static void start_flow(struct tunnel *tunnel, struct flow *flow, int from, int to)
{
    struct event_base *base = tunnel->proxy->base;
    *flow = (struct flow){.tunnel = tunnel, .from = from, .to = to};
    socket_reset_on_close(to, true);
    flow->readable = allocated(event_new(base, from, EV_READ | EV_PERSIST, on_ready, flow));
    flow->writable = allocated(event_new(base, to, EV_WRITE, on_ready, flow));
}

void tunnel_start(struct proxy *proxy, int inner, int outer, struct evbuffer *early)
{
    struct tunnel *tunnel = allocated(calloc(1, sizeof(*tunnel)));
    tunnel->proxy = proxy;
    proxy->sending++;
    start_flow(tunnel, &tunnel->out, inner, outer);
    start_flow(tunnel, &tunnel->back, outer, inner);
    if (early && evbuffer_get_length(early)) {
        tunnel->out.early = allocated(evbuffer_new());
        evbuffer_add_buffer(tunnel->out.early, early);
    }
    event_add(tunnel->out.early ? tunnel->out.writable : tunnel->out.readable, NULL);
    event_add(tunnel->back.readable, NULL);
}

struct waiting_client {
    struct proxy *proxy;
    int fd;
    bool outside;
};

static void on_dialled(void *context, const struct dial_outcome *outcome)
{
    struct waiting_client client = *(struct waiting_client *)context;
    free(context);
    client.proxy->sending--;
    if (outcome->fd < 0) {
        socket_reset_on_close(client.fd, true);
        close(client.fd);
        client.proxy->connections--;
    } else if (client.outside) {
        tunnel_start(client.proxy, outcome->fd, client.fd, NULL);
    } else {
        tunnel_start(client.proxy, client.fd, outcome->fd, NULL);
    }
}

void tunnel_dial(struct proxy *proxy, const struct service *listener, int client,
                 const struct host *target)
{
    struct waiting_client *waiting = allocated(malloc(sizeof(*waiting)));
    *waiting = (struct waiting_client){proxy, client, listener->kind == LISTEN_PUBLISH};
    proxy->sending++;
    dial_start(proxy, listener, target, DIAL_STREAM, on_dialled, waiting);
}
