/* Opens, tunes and connects the helper's sockets. */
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

/* On i386 and s390, socket() goes through socketcall, whose arguments no filter can see. */
int socket_open(int family, int type)
{
    return (int)syscall(SYS_socket, (long)family, (long)(type | SOCK_NONBLOCK | SOCK_CLOEXEC), 0L);
}

/* Init answers at once, unless the run is over, which shows on the launcher's socket. */
static int ask_init(char family)
{
    struct pollfd waits[] = {{proxy.sockets, POLLIN, 0}, {proxy.launcher, POLLRDHUP, 0}};
    int fd = -1;
    if (fd_send(proxy.sockets, &family, 1, -1) < 0 ||
        TEMP_FAILURE_RETRY(poll(waits, LENGTH(waits), -1)) < 0)
        return -1;
    if (waits[0].revents)
        (void)fd_receive(proxy.sockets, &family, 1, &fd, 0);
    errno = ENETDOWN;
    return fd;
}

int socket_connect(const struct in6_addr *address, uint16_t port, bool inside)
{
    bool is_ipv4 = IN6_IS_ADDR_V4MAPPED(address);
    AUTO_FD int fd = inside ? ask_init(is_ipv4 ? '4' : '6')
                            : socket_open(is_ipv4 ? AF_INET : AF_INET6, SOCK_STREAM);
    if (fd < 0)
        return -1;
    socket_tune(fd);
    if (address_classify(address) == ADDRESS_LOOPBACK)
        socket_disable_pacing(fd);
    struct sockaddr_in ipv4 = {AF_INET, htons(port), {address->s6_addr32[3]}};
    struct sockaddr_in6 ipv6 = {AF_INET6, htons(port), .sin6_addr = *address};
    int result = is_ipv4 ? connect(fd, (struct sockaddr *)&ipv4, sizeof(ipv4))
                         : connect(fd, (struct sockaddr *)&ipv6, sizeof(ipv6));
    return result < 0 && errno != EINPROGRESS ? -1 : fd_take(&fd);
}
