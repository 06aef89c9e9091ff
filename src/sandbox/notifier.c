/* socketcall has its arguments in memory, where no filter can tell AF_VSOCK from the rest, and
 * where they could change after a check. So init makes the socket itself, from its own copy. */
#include "sandbox/notifier.h"

#include <errno.h>
#include <linux/audit.h>
#include <seccomp.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/feature.h"
#include "base/text.h"

enum {
    ADD_AND_ANSWER = 2,       /* SECCOMP_ADDFD_FLAG_SEND, which older headers lack */
    PIDFD_OF_THREAD = O_EXCL, /* and PIDFD_THREAD */
};

static int watch(const struct notifier *n, int fd)
{
    return epoll_ctl(n->ready, EPOLL_CTL_ADD, fd, &(struct epoll_event){EPOLLIN, {.fd = fd}});
}

int notifier_open(struct notifier *n, int channel, struct error *err)
{
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) == 0) {
        *n = (struct notifier){epoll_create1(EPOLL_CLOEXEC), pair[0], pair[1], channel, -1};
        if (n->ready >= 0 && watch(n, n->inbox) == 0)
            return 0;
    }
    return fail(err, "cannot listen to the seccomp filter: %m");
}

ssize_t call_read(const struct seccomp_notif *call, int argument, void *into, size_t size)
{
    uint64_t address = call->data.args[argument];
    if (!(call->data.arch & __AUDIT_ARCH_64BIT))
        address &= UINT32_MAX;
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): it points into another process */
    struct iovec theirs = {(void *)(uintptr_t)address, size};
    return process_vm_readv((pid_t)call->pid, &(struct iovec){into, size}, 1, &theirs, 1, 0);
}

/* The host's /proc has other numbers, which a pidfd's fdinfo gives. Before Linux 6.9, only the
 * first thread of a process has a pidfd. */
unsigned call_number_in_proc(const struct seccomp_notif *call)
{
    AUTO_POOL struct pool pool = {0};
    const char *self = read_link(&pool, AT_FDCWD, "/proc/self");
    if (self && same(self, "1"))
        return call->pid;
    AUTO_FD int thread = (int)syscall(SYS_pidfd_open, call->pid, PIDFD_OF_THREAD);
    if (thread < 0)
        thread = (int)syscall(SYS_pidfd_open, call->pid, 0);
    const char *info =
        read_file(&pool, AT_FDCWD, pool_printf(&pool, "/proc/self/fdinfo/%d", thread), 4096);
    const char *line = info ? strstr(info, "\nPid:") : NULL;
    return line ? (unsigned)strtoul(line + strlen("\nPid:"), NULL, 10) : 0;
}

static bool is_observed(struct notifier *n, const struct seccomp_notif *call)
{
    feature_each (feature)
        if ((*feature)->observe && (*feature)->observe(n, call))
            return true;
    return false;
}

/* A caller in a network namespace of its own must not get a socket in ours. */
static bool shares_our_network(uint32_t pid)
{
    char path[32];
    struct stat ours, theirs;
    (void)snprintf(path, sizeof(path), "/proc/%u/ns/net", pid);
    return stat("/proc/self/ns/net", &ours) == 0 && stat(path, &theirs) == 0 &&
           ours.st_ino == theirs.st_ino;
}

/* Returns the errno to answer with, or 0 once the socket has been sent as the result. If the caller
 * has gone and its pid is another's by now, the kernel takes no answer. */
static int make_socket(int listener, const struct seccomp_notif *call)
{
    union {
        uint32_t narrow[3];
        uint64_t wide[3];
    } words;
    int arguments[3];
    bool wide = call->data.arch & __AUDIT_ARCH_64BIT;
    size_t size = wide ? sizeof(words.wide) : sizeof(words.narrow);
    if (!shares_our_network(call_number_in_proc(call)))
        return EACCES;
    if (call_read(call, 1, &words, size) != (ssize_t)size)
        return EFAULT;
    for (size_t i = 0; i < LENGTH(arguments); i++)
        arguments[i] = (int)(wide ? words.wide[i] : words.narrow[i]);
    if (arguments[0] == AF_VSOCK)
        return EAFNOSUPPORT;
    AUTO_FD int fd = socket(arguments[0], arguments[1], arguments[2]);
    struct seccomp_notif_addfd gift = {call->id, ADD_AND_ANSWER, (uint32_t)fd,
                                       .newfd_flags = arguments[1] & SOCK_CLOEXEC ? O_CLOEXEC : 0};
    return fd < 0 || ioctl(listener, SECCOMP_IOCTL_NOTIF_ADDFD, &gift) < 0 ? errno : 0;
}

/* The only other call that the filter passes on is socket(AF_VSOCK). */
static void answer(struct notifier *n, int listener)
{
    struct seccomp_notif call = {0};
    if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &call) < 0)
        return;
    struct seccomp_notif_resp response = {call.id};
    if (call.data.nr == seccomp_syscall_resolve_name_arch(call.data.arch, "socketcall"))
        response.error = -make_socket(listener, &call);
    else if (is_observed(n, &call))
        response.flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE;
    else
        response.error = -EAFNOSUPPORT;
    if (response.error || response.flags)
        (void)ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &response);
}

/* Once a listener is closed, the calls that would have come to it fail with ENOSYS. */
void notifier_serve(void *notifier)
{
    struct notifier *n = notifier;
    struct epoll_event event;
    int listener = -1;
    if (epoll_wait(n->ready, &event, 1, 0) != 1)
        return;
    if (event.data.fd == n->inbox) {
        if (fd_receive(n->inbox, &(char){0}, 1, &listener, 0) == 1 && watch(n, listener) < 0)
            fd_close(&listener);
    } else if (event.events & EPOLLIN) {
        answer(n, event.data.fd);
    } else if (event.events & EPOLLHUP) {
        listener = event.data.fd;
        (void)epoll_ctl(n->ready, EPOLL_CTL_DEL, listener, NULL);
        fd_close(&listener);
    }
}
