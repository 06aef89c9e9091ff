/* Socket calls. */
#include "proxy/sockets.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/fd.h"

void socket_tune(int fd)
{
    (void)setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    (void)setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
}

void socket_disable_pacing(int fd)
{
    (void)setsockopt(fd, IPPROTO_TCP, TCP_CONGESTION, "reno", sizeof("reno"));
}

void socket_cork(int fd, bool corked)
{
    (void)setsockopt(fd, IPPROTO_TCP, TCP_CORK, &(int){corked}, sizeof(int));
}

void socket_reset_on_close(int fd, bool reset)
{
    (void)setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){reset, 0}, sizeof(struct linger));
}

bool socket_was_cut(int write_error)
{
    return write_error != EPIPE;
}

static int start_connecting(int socket, const struct in6_addr *address, uint16_t port)
{
    AUTO_FD int fd = socket;
    if (fd < 0)
        return -1;
    socket_tune(fd);
    if (address_classify(address) == ADDRESS_LOOPBACK)
        socket_disable_pacing(fd);
    struct sockaddr_in ipv4 = {.sin_family = AF_INET, .sin_port = htons(port)};
    struct sockaddr_in6 ipv6 = {.sin6_family = AF_INET6, .sin6_port = htons(port)};
    ipv4.sin_addr.s_addr = address->s6_addr32[3];
    ipv6.sin6_addr = *address;
    int result = IN6_IS_ADDR_V4MAPPED(address)
                     ? connect(fd, (struct sockaddr *)&ipv4, sizeof(ipv4))
                     : connect(fd, (struct sockaddr *)&ipv6, sizeof(ipv6));
    return result < 0 && errno != EINPROGRESS ? -1 : fd_take(&fd);
}

int socket_connect_outside(const struct in6_addr *address, uint16_t port)
{
    long family = IN6_IS_ADDR_V4MAPPED(address) ? AF_INET : AF_INET6;
    /* On i386 and s390, socket() goes through socketcall, whose arguments no filter can see. */
    long fd = syscall(SYS_socket, family, (long)(SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC), 0L);
    return start_connecting((int)fd, address, port);
}

/* Init answers at once, unless the run is over, which shows on the launcher's socket. */
static int ask_init(const struct config *config, char family)
{
    struct pollfd waits[] = {{config->sockets, POLLIN, 0}, {config->launcher, POLLRDHUP, 0}};
    int fd = -1;
    if (fd_send(config->sockets, &family, 1, -1) < 0 ||
        TEMP_FAILURE_RETRY(poll(waits, LENGTH(waits), -1)) < 0)
        return -1;
    if (waits[0].revents)
        (void)fd_receive(config->sockets, &family, 1, &fd, 0);
    errno = ENETDOWN;
    return fd;
}

int socket_connect_inside(const struct config *config, const struct in6_addr *address,
                          uint16_t port)
{
    return start_connecting(ask_init(config, IN6_IS_ADDR_V4MAPPED(address) ? '4' : '6'), address,
                            port);
}
