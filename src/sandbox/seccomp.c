/* A list of what is refused, not of what is allowed: agents run compilers, debuggers and test
 * suites that no list could foresee. Calls that need a capability fail anyway; they are here for
 * when nesting gives one back, and to keep the kernel's code for them out of reach. */
#include "sandbox/seccomp.h"

#include <errno.h>
#include <sched.h>
#include <seccomp.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>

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
    UNLESS_NESTING,      /* or allowed */
    UNLESS_FULL_NESTING, /* or allowed; with nesting = user no mount can be made or left behind */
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

/* These return a negative errno, as libseccomp does. */
typedef int rule_adder(const struct plan *plan, scmp_filter_ctx filter);

static int add_refusals(const struct plan *plan, scmp_filter_ctx filter)
{
    int result = 0;
    array_each (refusal, refusals)
        if (result == 0 && applies(plan, refusal))
            result = seccomp_rule_add_array(filter, SCMP_ACT_ERRNO((unsigned)refusal->error),
                                            refusal->number, refusal->only_if.op ? 1 : 0,
                                            &refusal->only_if);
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

/* CTL_SSB: kernels before 5.16 would otherwise slow the command down for having a filter. */
static int configure(scmp_filter_ctx filter)
{
    static const uint32_t attributes[][2] = {{SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_KILL_PROCESS},
                                             {SCMP_FLTATR_API_SYSRAWRC, 1},
                                             {SCMP_FLTATR_CTL_SSB, 1}};
    int result = 0;
    array_each (attribute, attributes)
        if (result == 0)
            result = seccomp_attr_set(filter, (*attribute)[0], (*attribute)[1]);
    return result < 0 ? result : add_architectures(filter);
}

static int load(const struct plan *plan, rule_adder *add_rules, struct error *err)
{
    scmp_filter_ctx filter = allocated(seccomp_init(SCMP_ACT_ALLOW));
    int result = configure(filter);
    if (result == 0)
        result = add_rules(plan, filter);
    if (result == 0)
        result = seccomp_load(filter);
    seccomp_release(filter);
    errno = -result;
    return result == 0 ? 0 : fail(err, "cannot load the seccomp filter: %m");
}

int filter_load_refusals(const struct plan *plan, struct error *err)
{
    return load(plan, add_refusals, err);
}

int filter_load_denials(const struct plan *plan, struct error *err)
{
    return plan->denied_syscalls.count ? load(plan, add_denials, err) : 0;
}
