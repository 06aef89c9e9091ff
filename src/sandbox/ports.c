/* Opening ports, and the loopback that they need. */
#include "sandbox/ports.h"

#include <linux/filter.h>
#include <net/if.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/ioctl.h>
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

/* The kernel refuses a connection with a reset whose sequence number is 0. */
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

int loopback_up(struct error *err)
{
    AUTO_FD int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    struct ifreq request = {.ifr_name = "lo", .ifr_flags = IFF_UP | IFF_LOOPBACK};
    if (fd < 0 || ioctl(fd, SIOCSIFFLAGS, &request) < 0)
        return fail(err, "cannot bring up the loopback: %m");
    return 0;
}

bool serve_socket(int channel)
{
    char family;
    if (fd_receive(channel, &family, 1, NULL, 0) != 1)
        return false;
    AUTO_FD int fd =
        socket(family == '6' ? AF_INET6 : AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    return fd_send(channel, &family, 1, fd) == 0;
}
