/* A list of what is refused, not of what is allowed: agents run compilers, debuggers and test
 * suites that no list could foresee. Calls that need a capability fail anyway; they are here for
 * when nesting gives one back, and to keep the kernel's code for them out of reach. */
#include "sandbox/filter.h"

#include <errno.h>
#include <sched.h>
#include <seccomp.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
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

/* Calls since Linux 5.1 have the same number for 32-bit callers as for the others. Those that were
 * added up to fchroot (7.3) have been reviewed, and open_tree_attr is the only one to refuse. An
 * architecture's private calls, such as ARM's set_tls, lie far beyond. */
enum {
    FIRST_NUMBER = SYS_pidfd_open - 434,
    OPEN_TREE_ATTR = FIRST_NUMBER + 467,
    LAST_REVIEWED = FIRST_NUMBER + 472,
    LAST_NUMBER = FIRST_NUMBER + 999,
};

enum {
    API_LEVEL = 5 /* of libseccomp: listeners, which every kernel that crewrt runs on has */
};

enum when {
    ALWAYS, /* allow-syscall cannot lift it */
    UNLESS_ALLOWED,
    UNLESS_NESTING,      /* or allowed */
    UNLESS_FULL_NESTING, /* or allowed; with nesting = user no mount can be made or left behind */
};

/* A call is refused with ENOSYS where that makes programs fall back on an older one. */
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
    {CALL(clone), UNLESS_FULL_NESTING, EPERM, HAS_BIT(CLONE_FLAGS, CLONE_NEWNS)},
    {CALL(unshare), UNLESS_FULL_NESTING, EPERM, HAS_BIT(0, CLONE_NEWNS)},
    {CALL(clone3), UNLESS_FULL_NESTING, ENOSYS}, /* its flags lie where a filter cannot read */
    {CALL(setns), UNLESS_FULL_NESTING, EPERM},
    {CALL(mount), UNLESS_FULL_NESTING, EPERM},
    {CALL(umount), UNLESS_FULL_NESTING, EPERM},
    {CALL(umount2), UNLESS_FULL_NESTING, EPERM},
    {CALL(pivot_root), UNLESS_FULL_NESTING, EPERM},
    {CALL(open_tree), UNLESS_FULL_NESTING, EPERM},
    {CALL(move_mount), UNLESS_FULL_NESTING, EPERM},
    {CALL(fsopen), UNLESS_FULL_NESTING, EPERM},
    {CALL(fsconfig), UNLESS_FULL_NESTING, EPERM},
    {CALL(fsmount), UNLESS_FULL_NESTING, EPERM},
    {CALL(fspick), UNLESS_FULL_NESTING, EPERM},
    {CALL(mount_setattr), UNLESS_FULL_NESTING, EPERM},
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
    if ((refusal->when == UNLESS_NESTING && plan->nesting != NESTING_NO) ||
        (refusal->when == UNLESS_FULL_NESTING && plan->nesting == NESTING_YES))
        return false;
    return refusal->when == ALWAYS || !strings_contain(&plan->allowed_syscalls, refusal->name);
}

bool filter_refuses(const struct plan *plan, const char *name)
{
    array_each (refusal, refusals)
        if (same(refusal->name, name))
            return applies(plan, refusal);
    return false;
}

/* This and the next two return a negative errno, as libseccomp does.
 *
 * libseccomp makes the rule for socket hold for every socket that socketcall makes, whatever its
 * family. With a listener, init tells them apart. */
static int add_refusals(const struct plan *plan, bool listens, scmp_filter_ctx filter)
{
    int result = 0;
    array_each (refusal, refusals) {
        uint32_t action = listens && refusal->number == SCMP_SYS(socket)
                              ? SCMP_ACT_NOTIFY
                              : SCMP_ACT_ERRNO((unsigned)refusal->error);
        if (result == 0 && applies(plan, refusal))
            result = seccomp_rule_add_array(filter, action, refusal->number,
                                            refusal->only_if.op ? 1 : 0, &refusal->only_if);
    }
    vec_each (call, &plan->observed_syscalls)
        if (result == 0 && listens)
            result =
                seccomp_rule_add(filter, SCMP_ACT_NOTIFY, seccomp_syscall_resolve_name(*call), 0);
    return result;
}

static int add_denials(const struct plan *plan, scmp_filter_ctx filter)
{
    int result = 0;
    vec_each (name, &plan->denied_syscalls)
        if (result == 0)
            result =
                seccomp_rule_add(filter, SCMP_ACT_ERRNO(same(*name, "clone3") ? ENOSYS : EPERM),
                                 seccomp_syscall_resolve_name(*name), 0);
    return result;
}

static int configure(scmp_filter_ctx filter)
{
    int result = seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_KILL_PROCESS);
    if (result == 0)
        result = seccomp_attr_set(filter, SCMP_FLTATR_API_SYSRAWRC, 1);
    return result < 0 ? result : add_architectures(filter);
}

/* libseccomp takes no rule for a call that it does not know, so these go before its program.
 * open_tree_attr is refused whenever open_tree is. */
static int write_program(const struct plan *plan, enum filter_kind kind, int fd)
{
    bool refused =
        filter_refuses(plan, "open_tree") || strings_contain(&plan->denied_syscalls, "open_tree");
    const struct sock_filter new_calls[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ, OPEN_TREE_ATTR, refused ? 0 : 1, 1),
        BPF_STMT(BPF_RET, SECCOMP_RET_ERRNO | EPERM),
        BPF_JUMP(BPF_JMP | BPF_JGT, LAST_REVIEWED, 0, 2),
        BPF_JUMP(BPF_JMP | BPF_JGT, LAST_NUMBER, 1, 0),
        BPF_STMT(BPF_RET, SECCOMP_RET_ERRNO | ENOSYS),
    };
    if (fd < 0 || fd_write_all(fd, new_calls, sizeof(new_calls)) < 0)
        return -1;
    /* Otherwise libseccomp would probe the running kernel, which in a build is the wrong one. */
    (void)seccomp_api_set(API_LEVEL);
    scmp_filter_ctx filter = allocated(seccomp_init(SCMP_ACT_ALLOW));
    int result = configure(filter);
    if (result == 0)
        result = kind == FILTER_DENIALS ? add_denials(plan, filter)
                                        : add_refusals(plan, kind == FILTER_LISTENING, filter);
    if (result == 0)
        result = seccomp_export_bpf(filter, fd);
    seccomp_release(filter);
    errno = -result;
    return result < 0 ? -1 : 0;
}

int filter_build(struct pool *pool, const struct plan *plan, enum filter_kind kind,
                 struct sock_fprog *out)
{
    AUTO_FD int fd = memfd_create("filter", MFD_CLOEXEC);
    struct sock_filter *code = pool_alloc(pool, (BPF_MAXINSNS + 1) * sizeof(*code));
    ssize_t size = write_program(plan, kind, fd) < 0
                       ? -1
                       : pread(fd, code, (BPF_MAXINSNS + 1) * sizeof(*code), 0);
    if (size < 0)
        return -1;
    *out = (struct sock_fprog){(unsigned short)((size_t)size / sizeof(*code)), code};
    return 0;
}
