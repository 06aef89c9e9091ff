/* Opening ports, and making sockets for the helper. */
#include "net/inside.h"

#include <linux/filter.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include "base/fd.h"

enum {
    BACKLOG = 4096
};

int port_bind(int socket, const struct port *port)
{
    AUTO_FD int fd = socket;
    const int on = 1;
    struct sockaddr_in address = {
        .sin_family = AF_INET,
        .sin_port = htons(port->number),
        .sin_addr = {htonl(port->everywhere ? INADDR_ANY : INADDR_LOOPBACK)},
    };
    if (fd < 0 || (port->shared && setsockopt(fd, SOL_SOCKET, SO_REUSEPORT, &on, sizeof(on)) < 0) ||
        (!port->datagrams && setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)) < 0) ||
        bind(fd, (struct sockaddr *)&address, sizeof(address)) < 0 ||
        (!port->datagrams && listen(fd, BACKLOG) < 0))
        return -1;
    return fd_take(&fd);
}

/* Opens a raw socket that sees only refused connections: resets whose sequence number is 0. */
static int watch_resets(void)
{
    static struct sock_filter steps[] = {
        BPF_STMT(BPF_LDX | BPF_B | BPF_MSH, 0), /* the length of the IP header */
        BPF_STMT(BPF_LD | BPF_B | BPF_IND, 13),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, TH_RST | TH_ACK, 0, 3),
        BPF_STMT(BPF_LD | BPF_W | BPF_IND, offsetof(struct tcphdr, th_seq)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, 0, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, UINT16_MAX),
        BPF_STMT(BPF_RET | BPF_K, 0),
    };
    const struct sock_fprog filter = {LENGTH(steps), steps};
    AUTO_FD int fd = socket(AF_INET, SOCK_RAW | SOCK_CLOEXEC | SOCK_NONBLOCK, IPPROTO_TCP);
    return setsockopt(fd, SOL_SOCKET, SO_ATTACH_FILTER, &filter, sizeof(filter)) < 0 ? -1
                                                                                     : fd_take(&fd);
}

int port_open(const struct port *port)
{
    if (port->resets)
        return watch_resets();
    int type = port->datagrams ? SOCK_DGRAM : SOCK_STREAM;
    return port_bind(socket(AF_INET, type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), port);
}

int open_ports(const struct plan *plan, int channel, struct error *err)
{
    vec_each (port, &plan->ports) {
        AUTO_FD int fd = port_open(port);
        if (fd < 0 && port->resets) /* Resets serve only for advice. */
            continue;
        if (fd < 0)
            return fail(err, "cannot listen on port %u inside: %m", port->number);
        if (channel_hand_over(channel, MESSAGE_PORT, (int)(port - plan->ports.items), fd, err) < 0)
            return -1;
    }
    return 0;
}

static void serve_socket(void *context)
{
    int *channel = context;
    char family;
    AUTO_FD int fd = -1;
    bool is_asked = fd_receive(*channel, &family, 1, NULL, 0) == 1;
    if (is_asked)
        fd = socket(family == '6' ? AF_INET6 : AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK,
                    0);
    if (!is_asked || fd_send(*channel, &family, 1, fd) < 0)
        fd_close(channel);
}

void serve_sockets(struct reaper *reaper, const struct channel_message *message, int *fd)
{
    if (message->kind != MESSAGE_SOCKETS)
        return;
    int *channel = pool_alloc(&reaper->pool, sizeof(*channel));
    *channel = fd_take(fd);
    reaper_await(reaper, (struct awaited){channel, NULL, serve_socket, channel});
}
