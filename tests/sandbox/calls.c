/* Makes system calls with arguments that change nothing, and prints each one's errno. The tests
 * build it for each kind of program that the kernel runs. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <errno.h>
#include <sched.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#define CALL(name) #name, SYS_##name
#define HIGH_BITS (~0UL << 16 << 16) /* none, in a 32-bit program */

static const struct call {
    const char *name;
    long number;
    unsigned long first, second;
} calls[] = {
    {CALL(getpid)},
    {CALL(keyctl), ~0UL},
    {CALL(add_key)},
    {CALL(request_key)},
    {CALL(bpf), ~0UL},
    {CALL(perf_event_open)},
    {CALL(userfaultfd), ~0UL},
    {CALL(io_uring_setup)},
    {CALL(finit_module), ~0UL},
    {CALL(mount), 1},
    {CALL(open_tree), ~0UL},
    {"open_tree_attr", SYS_open_tree + 39, ~0UL},
    {"file_getattr", SYS_open_tree + 40},
    {CALL(setns), ~0UL},
    {CALL(clone3)},
    {CALL(clone), CLONE_NEWUSER | CLONE_FS},
    {CALL(unshare), CLONE_NEWUSER | 1},
    {"clone-mounts", SYS_clone, CLONE_NEWNS | CLONE_FS},
    {"unshare-mounts", SYS_unshare, CLONE_NEWNS | 1},
    {"vsock", SYS_socket, AF_VSOCK, ~0UL},
    {"vsock-high", SYS_socket, AF_VSOCK | HIGH_BITS, ~0UL},
    {"tiocsti", SYS_ioctl, ~0UL, TIOCSTI},
    {"tiocsti-high", SYS_ioctl, ~0UL, TIOCSTI | HIGH_BITS},
    {"tioclinux", SYS_ioctl, ~0UL, TIOCLINUX},
    {"tcgets", SYS_ioctl, ~0UL, TCGETS},
};

int main(void)
{
    for (const struct call *call = calls; call < calls + sizeof(calls) / sizeof(*calls); call++) {
        long result = syscall(call->number, call->first, call->second, 0L, 0L, 0L, 0L);
        printf("%s %d\n", call->name, result < 0 ? errno : 0);
    }
    return 0;
}
