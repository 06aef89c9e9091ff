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
    PIPE_SIZE = 512 * 1024, /* a pipe grows to this once it has carried a burst */
    BURST_SIZE = 32 * 1024,
    PEEK_SIZE = 64 * 1024,
};

static struct pipe {
    int ends[2];
    size_t held;
    bool is_spare, grown;
} pipes[PIPE_COUNT];

static char scratch[PEEK_SIZE];

struct flow {
    struct tunnel *tunnel;
    int from, to;
    struct event readable, writable;
    struct evbuffer *early;
    struct pipe *pipe;
    bool ended;
    bool cut; /* its source was reset, as the opposite flow found when it wrote there */
};

struct tunnel {
    struct flow out, back; /* from the sandbox, and into it */
    TAILQ_ENTRY(tunnel) link;
};

/* Among the half-closed tunnels, the one that has been silent longest comes first. */
static TAILQ_HEAD(, tunnel) tunnels = TAILQ_HEAD_INITIALIZER(tunnels);

enum flow_progress {
    FLOW_WANTS_INPUT,
    FLOW_WANTS_ROOM,
    FLOW_ENDED,
    FLOW_SOURCE_FAILED,
    FLOW_DESTINATION_FAILED,
};

void tunnels_open_pipes(void)
{
    array_each (pipe, pipes)
        pipe->is_spare = pipe2(pipe->ends, O_NONBLOCK | O_CLOEXEC) == 0;
}

/* A pipe that cannot be emptied is never used again, or its bytes would reach another tunnel. */
static void return_pipe(struct flow *flow)
{
    struct pipe *pipe = flow->pipe;
    flow->pipe = NULL;
    for (ssize_t got; pipe->held; pipe->held -= (size_t)got)
        if ((got = read(pipe->ends[0], scratch, sizeof(scratch))) <= 0)
            return;
    pipe->is_spare = true;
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
    if (flow->early)
        return move_early(flow);
    array_each (pipe, pipes)
        if (!flow->pipe && pipe->is_spare)
            flow->pipe = pipe;
    if (!flow->pipe)
        return move_by_peeking(flow);
    flow->pipe->is_spare = false;
    enum flow_progress progress = move_by_splicing(flow);
    if (!flow->pipe->held)
        return_pipe(flow);
    return progress;
}

static void end_flow(struct flow *flow)
{
    if (flow->ended)
        return;
    flow->ended = true;
    event_del(&flow->readable);
    event_del(&flow->writable);
    if (flow->early)
        evbuffer_free(flow->early);
    if (flow->pipe)
        return_pipe(flow);
}

static void close_tunnel(struct tunnel *tunnel)
{
    TAILQ_REMOVE(&tunnels, tunnel, link);
    end_flow(&tunnel->out);
    end_flow(&tunnel->back);
    close(tunnel->out.from);
    close(tunnel->out.to);
    proxy.connections--;
    free(tunnel);
}

bool tunnel_drop_abandoned(void)
{
    for (struct tunnel *each = TAILQ_FIRST(&tunnels); each; each = TAILQ_NEXT(each, link)) {
        const struct flow *open = each->out.ended ? &each->back : &each->out;
        if (each->out.ended != each->back.ended && event_pending(&open->readable, EV_READ, NULL)) {
            close_tunnel(each);
            return true;
        }
    }
    return false;
}

bool tunnels_are_sending(void)
{
    for (const struct tunnel *each = TAILQ_FIRST(&tunnels); each; each = TAILQ_NEXT(each, link))
        if (!each->out.ended)
            return true;
    return false;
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
    event_add(&flow->readable, opposite(flow)->ended ? &limit : NULL);
    TAILQ_REMOVE(&tunnels, flow->tunnel, link);
    TAILQ_INSERT_TAIL(&tunnels, flow->tunnel, link);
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
        event_del(&flow->readable);
        event_add(&flow->writable, NULL);
    } else if (progress == FLOW_SOURCE_FAILED || other->ended) {
        close_tunnel(flow->tunnel);
    } else {
        /* A destination that takes no more may still have sent data, which the other flow reads. */
        (void)shutdown(flow->to, SHUT_WR);
        end_flow(flow);
        if (event_pending(&other->readable, EV_READ, NULL))
            wait_for_input(other);
    }
}

static void start_flow(struct tunnel *tunnel, struct flow *flow, int from, int to)
{
    *flow = (struct flow){.tunnel = tunnel, .from = from, .to = to};
    socket_reset_on_close(to, true);
    event_assign(&flow->readable, proxy.base, from, EV_READ | EV_PERSIST, on_ready, flow);
    event_assign(&flow->writable, proxy.base, to, EV_WRITE, on_ready, flow);
}

void tunnel_start(int inner, int outer, struct evbuffer *early)
{
    struct tunnel *tunnel = allocated(calloc(1, sizeof(*tunnel)));
    TAILQ_INSERT_TAIL(&tunnels, tunnel, link);
    start_flow(tunnel, &tunnel->out, inner, outer);
    start_flow(tunnel, &tunnel->back, outer, inner);
    if (early && evbuffer_get_length(early)) {
        tunnel->out.early = allocated(evbuffer_new());
        evbuffer_add_buffer(tunnel->out.early, early);
    }
    event_add(tunnel->out.early ? &tunnel->out.writable : &tunnel->out.readable, NULL);
    event_add(&tunnel->back.readable, NULL);
}

static void on_dialled(void *context, int server, const struct log_record *record)
{
    int client = *(int *)context;
    free(context);
    if (server < 0) {
        socket_reset_on_close(client, true);
        close(client);
        proxy.connections--;
    } else if (record->by->kind == LISTEN_PUBLISH) {
        tunnel_start(server, client, NULL);
    } else {
        tunnel_start(client, server, NULL);
    }
}

void tunnel_dial(const struct service *listener, int client, const struct host *target)
{
    int *waiting = allocated(malloc(sizeof(*waiting)));
    *waiting = client;
    dial_start(listener, target, false, on_dialled, waiting);
}
