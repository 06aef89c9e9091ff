/* Opening listeners, and the loopback that they need. */
#include "sandbox/listeners.h"

#include <net/if.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include "base/fd.h"

enum {
    BACKLOG = 4096
};

int listener_bind(int socket, const struct listener *listener, struct error *err)
{
    AUTO_FD int fd = socket;
    bool stream = listener->kind != LISTEN_RESOLVER;
    bool everywhere = listener->kind == LISTEN_BY_NAME && listener->port;
    struct sockaddr_in address = {
        .sin_family = AF_INET,
        .sin_port = htons(listener->port),
        .sin_addr = {htonl(everywhere ? INADDR_ANY : INADDR_LOOPBACK)},
    };
    /* A forward and a listener on every address may have one port. */
    int shared = everywhere || listener->kind == LISTEN_FORWARD;
    if (fd >= 0 &&
        (!shared || setsockopt(fd, SOL_SOCKET, SO_REUSEPORT, &shared, sizeof(int)) == 0) &&
        (!stream || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0) &&
        bind(fd, (struct sockaddr *)&address, sizeof(address)) == 0 &&
        (!stream || listen(fd, BACKLOG) == 0))
        return fd_take(&fd);
    if (listener->inside)
        return fail(err, "cannot listen on port %u inside: %m", listener->port);
    return fail(err, "cannot listen on the host's port %u: %m", listener->port);
}

int listener_open(const struct listener *listener, struct error *err)
{
    int type = listener->kind == LISTEN_RESOLVER ? SOCK_DGRAM : SOCK_STREAM;
    return listener_bind(socket(AF_INET, type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), listener, err);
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
