/* A list of what is refused, not of what is allowed: agents run compilers, debuggers and test
 * suites that no list could foresee. Calls that need a capability fail anyway; they are here for
 * when nesting gives one back, and to keep the kernel's code for them out of reach. */
#include "sandbox/filter.h"

#include <errno.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <seccomp.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/text.h"

#define CALL(name) #name, SCMP_SYS(name)
/* The kernel reads these arguments as 32 bits, so the upper half must not be a way round. */
#define LOW_HALF(index, value)                           \
    {                                                    \
        (index), SCMP_CMP_MASKED_EQ, UINT32_MAX, (value) \
    }
#define HAS_BIT(index, bit)                       \
    {                                             \
        (index), SCMP_CMP_MASKED_EQ, (bit), (bit) \
    }

#ifdef __s390__
#define CLONE_FLAGS 1
#else
#define CLONE_FLAGS 0
#endif

enum when {
    ALWAYS, /* allow-syscall cannot lift it */
    UNLESS_ALLOWED,
    UNLESS_NESTING, /* or allowed */
};

/* ENOSYS where programs then fall back on an older call. */
static const struct refusal {
    const char *name;
    int number;
    enum when when;
    int error;
    struct scmp_arg_cmp only_if;
} refusals[] = {
    {CALL(ioctl), ALWAYS, EPERM, LOW_HALF(1, TIOCSTI)},
    {CALL(ioctl), ALWAYS, EPERM, LOW_HALF(1, TIOCLINUX)},
    {CALL(socket), UNLESS_ALLOWED, EAFNOSUPPORT, LOW_HALF(0, AF_VSOCK)},
    {CALL(add_key), UNLESS_ALLOWED, EPERM},
    {CALL(keyctl), UNLESS_ALLOWED, EPERM},
    {CALL(request_key), UNLESS_ALLOWED, EPERM},
    {CALL(bpf), UNLESS_ALLOWED, EPERM},
    {CALL(perf_event_open), UNLESS_ALLOWED, EPERM},
    {CALL(userfaultfd), UNLESS_ALLOWED, EPERM},
    {CALL(io_uring_setup), UNLESS_ALLOWED, EPERM},
    {CALL(io_uring_enter), UNLESS_ALLOWED, EPERM},
    {CALL(io_uring_register), UNLESS_ALLOWED, EPERM},
    {CALL(init_module), UNLESS_ALLOWED, EPERM},
    {CALL(finit_module), UNLESS_ALLOWED, EPERM},
    {CALL(delete_module), UNLESS_ALLOWED, EPERM},
    {CALL(kexec_load), UNLESS_ALLOWED, EPERM},
    {CALL(kexec_file_load), UNLESS_ALLOWED, EPERM},
    {CALL(open_by_handle_at), UNLESS_ALLOWED, EPERM},
    {CALL(syslog), UNLESS_ALLOWED, EPERM},
    {CALL(clone), UNLESS_NESTING, EPERM, HAS_BIT(CLONE_FLAGS, CLONE_NEWUSER)},
    {CALL(unshare), UNLESS_NESTING, EPERM, HAS_BIT(0, CLONE_NEWUSER)},
    {CALL(clone3), UNLESS_NESTING, ENOSYS}, /* its flags lie where a filter cannot read */
    {CALL(setns), UNLESS_NESTING, EPERM},
    {CALL(mount), UNLESS_NESTING, EPERM},
    {CALL(umount), UNLESS_NESTING, EPERM},
    {CALL(umount2), UNLESS_NESTING, EPERM},
    {CALL(pivot_root), UNLESS_NESTING, EPERM},
    {CALL(open_tree), UNLESS_NESTING, EPERM},
    {CALL(move_mount), UNLESS_NESTING, EPERM},
    {CALL(fsopen), UNLESS_NESTING, EPERM},
    {CALL(fsconfig), UNLESS_NESTING, EPERM},
    {CALL(fsmount), UNLESS_NESTING, EPERM},
    {CALL(fspick), UNLESS_NESTING, EPERM},
    {CALL(mount_setattr), UNLESS_NESTING, EPERM},
};

/* The 32-bit programs that a 64-bit kernel also runs. Any other kind of caller is killed. */
static int add_architectures(scmp_filter_ctx filter)
{
    static const uint32_t pairs[][2] = {{SCMP_ARCH_X86_64, SCMP_ARCH_X86},
                                        {SCMP_ARCH_AARCH64, SCMP_ARCH_ARM},
                                        {SCMP_ARCH_PPC64, SCMP_ARCH_PPC},
                                        {SCMP_ARCH_S390X, SCMP_ARCH_S390}};
    array_each (pair, pairs)
        if ((*pair)[0] == seccomp_arch_native())
            return seccomp_arch_add(filter, (*pair)[1]);
    return 0;
}

static bool applies(const struct plan *plan, const struct refusal *refusal)
{
    if (strings_contain(&plan->denied_syscalls, refusal->name))
        return false; /* it is refused whole */
    return refusal->when == ALWAYS || !(strings_contain(&plan->allowed_syscalls, refusal->name) ||
                                        (refusal->when == UNLESS_NESTING && plan->nesting));
}

static int build(const struct plan *plan, scmp_filter_ctx filter)
{
    int result = seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_KILL_PROCESS);
    result = result < 0 ? result : add_architectures(filter);
    array_each (refusal, refusals)
        if (result == 0 && applies(plan, refusal))
            result = seccomp_rule_add_array(filter, SCMP_ACT_ERRNO((unsigned)refusal->error),
                                            refusal->number, refusal->only_if.op ? 1 : 0,
                                            &refusal->only_if);
    vec_each (name, &plan->denied_syscalls)
        if (result == 0)
            result =
                seccomp_rule_add(filter, SCMP_ACT_ERRNO(same(*name, "clone3") ? ENOSYS : EPERM),
                                 seccomp_syscall_resolve_name(*name), 0);
    return result;
}

int filter_write(const struct plan *plan, int fd, struct error *err)
{
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    int result = filter ? build(plan, filter) : -ENOMEM;
    result = result < 0 ? result : seccomp_export_bpf(filter, fd);
    if (filter)
        seccomp_release(filter);
    errno = -result;
    return result < 0 ? fail(err, "cannot build the seccomp filter: %m") : 0;
}

int filter_receive(struct pool *pool, int channel, struct sock_fprog *out, struct error *err)
{
    ssize_t size = recv(channel, NULL, 0, MSG_PEEK | MSG_TRUNC);
    struct sock_filter *code = pool_alloc(pool, size > 0 ? (size_t)size : 0);
    if (size <= 0 || fd_receive(channel, code, (size_t)size, NULL, 0) != size)
        return fail(err, "cannot get the seccomp filter from the launcher");
    *out = (struct sock_fprog){(unsigned short)((size_t)size / sizeof(*code)), code};
    return 0;
}

/* SPEC_ALLOW: kernels before 5.16 would otherwise slow the command down for having a filter. */
int filter_load(const struct sock_fprog *program)
{
    return (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_SPEC_ALLOW,
                        program);
}
