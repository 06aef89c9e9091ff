/* The helper parses hostile bytes outside the sandbox, so it gives up, in this order:
 *   being read   no core dump or tracing by the user's other processes: it holds the credentials
 *   capabilities which it has if root runs crewrt
 *   files        Landlock with no rule at all, and no signals or abstract sockets beyond itself
 *   system calls all but those below; none of them opens a file or starts a program */
#include "proxy/confine.h"

#include <cap-ng.h>
#include <errno.h>
#include <seccomp.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include "base/jail.h"

/* Names that an architecture lacks are skipped. */
static const char *const calls[] = {
    /* clang-format off */
    "read", "readv", "write", "writev", "splice", "close", "lseek", "_llseek", "fcntl", "fcntl64",
    "accept4", "connect", "shutdown", "getsockname", "getsockopt", "setsockopt",
    "recv", "recvfrom", "recvmsg", "send", "sendto", "sendmsg",
    "epoll_ctl", "epoll_wait", "epoll_pwait", "epoll_pwait2", "poll", "ppoll", "ppoll_time64",
    "brk", "munmap", "mremap", "madvise", "futex", "futex_time64", "sched_yield",
    "clock_gettime", "clock_gettime64", "gettimeofday", "time", "getrandom", "getpid", "gettid",
    "rt_sigprocmask", "rt_sigreturn", "sigaltstack", "restart_syscall", "exit", "exit_group",
#ifdef __s390__
    "mmap", "mmap2", /* their arguments lie in memory there */
#endif
    /* clang-format on */
};

#define SOCKET_OF(family, type)                                                          \
    {0, SCMP_CMP_EQ, (family)}, {1, SCMP_CMP_EQ, (type) | SOCK_NONBLOCK | SOCK_CLOEXEC}, \
    {                                                                                    \
        2, SCMP_CMP_EQ, 0                                                                \
    }

/* Calls that are allowed only with certain arguments. The datagrams are for DNS. */
static const struct {
    const char *name;
    unsigned count;
    struct scmp_arg_cmp conditions[3];
} conditional_calls[] = {
    {"socket", 3, {SOCKET_OF(AF_INET, SOCK_STREAM)}},
    {"socket", 3, {SOCKET_OF(AF_INET6, SOCK_STREAM)}},
    {"socket", 3, {SOCKET_OF(AF_INET, SOCK_DGRAM)}},
    {"socket", 3, {SOCKET_OF(AF_INET6, SOCK_DGRAM)}},
    {"mmap", 1, {{2, SCMP_CMP_MASKED_EQ, PROT_EXEC, 0}}},
    {"mmap2", 1, {{2, SCMP_CMP_MASKED_EQ, PROT_EXEC, 0}}},
    {"mprotect", 1, {{2, SCMP_CMP_MASKED_EQ, PROT_EXEC, 0}}},
    {"ioctl", 1, {{1, SCMP_CMP_MASKED_EQ, UINT32_MAX, FIONREAD}}},
};

static int allow(scmp_filter_ctx filter, const char *name, unsigned count,
                 const struct scmp_arg_cmp *conditions)
{
    int number = seccomp_syscall_resolve_name(name);
    if (number == __NR_SCMP_ERROR)
        return 0;
    return seccomp_rule_add_array(filter, SCMP_ACT_ALLOW, number, count, conditions);
}

/* Returns 0 or a negative errno. The rest fail rather than kill, since libraries try optional
 * calls and do without. */
static int filter_calls(void)
{
    scmp_filter_ctx filter = allocated(seccomp_init(SCMP_ACT_ERRNO(EPERM)));
    int result = 0;
    array_each (name, calls)
        result = result ? result : allow(filter, *name, 0, NULL);
    array_each (call, conditional_calls)
        result = result ? result : allow(filter, call->name, call->count, call->conditions);
    result = result ? result : seccomp_load(filter);
    seccomp_release(filter);
    return result;
}

int confine(struct error *err)
{
    if (prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) < 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
        return fail(err, "cannot give up its privileges: %m");
    capng_clear(CAPNG_SELECT_CAPS);
    if (capng_apply(CAPNG_SELECT_CAPS) < 0)
        return fail(err, "cannot drop its capabilities: %m");
    if (jail_enter(NULL, 0, 0) < 0)
        return fail(err, "cannot apply Landlock: %m");
    errno = -filter_calls();
    return errno ? fail(err, "cannot load its seccomp filter: %m") : 0;
}
