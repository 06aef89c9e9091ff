/* A 32-bit program that makes its sockets with socketcall, and prints what came of each. */
#include <errno.h>
#include <fcntl.h>
#include <linux/net.h>
#include <netinet/in.h>
#include <stdio.h>
#include <unistd.h>

enum {
    SOCKETCALL = 102 /* on i386; the linters read this file with the 64-bit headers */
};

static int make(const char *name, const long *arguments)
{
    int fd = (int)syscall(SOCKETCALL, SYS_SOCKET, arguments);
    printf("%s %d\n", name, fd < 0 ? errno : 0);
    return fd;
}

int main(void)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof(address);
    int server = make("server", (long[]){AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0});
    int client = make("client", (long[]){AF_INET, SOCK_STREAM, 0});
    make("unix", (long[]){AF_UNIX, SOCK_DGRAM, 0});
    make("vsock", (long[]){AF_VSOCK, SOCK_STREAM, 0});
    make("raw", (long[]){AF_INET, SOCK_RAW, IPPROTO_ICMP});
    make("fault", NULL);
    printf("flags %d\n", fcntl(server, F_GETFD) == FD_CLOEXEC && fcntl(client, F_GETFD) == 0 &&
                             (fcntl(server, F_GETFL) & O_NONBLOCK));
    printf("connected %d\n", bind(server, (struct sockaddr *)&address, size) == 0 &&
                                 listen(server, 1) == 0 &&
                                 getsockname(server, (struct sockaddr *)&address, &size) == 0 &&
                                 connect(client, (struct sockaddr *)&address, size) == 0);
    return 0;
}
