/* Loads the programs of sandbox/filter.c, which says what they refuse. */
#include "sandbox/seccomp.h"

#include <errno.h>
#include <linux/seccomp.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/fd.h"
#include "sandbox/filter.h"

enum {
    WAIT_KILLABLE = 1 << 5 /* SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV, since Linux 5.19 */
};

static bool is_default(const struct plan *plan)
{
    return !plan->observed_syscalls.count && !plan->allowed_syscalls.count &&
           !plan->denied_syscalls.count;
}

/* Returns the listener, if one is asked for. SPEC_ALLOW: kernels before 5.16 would otherwise slow
 * the command down for having a filter. Nothing is called after the load, which may forbid it. */
static int load(struct pool *pool, const struct plan *plan, enum filter_kind kind)
{
    struct sock_fprog program;
    bool listens = kind == FILTER_LISTENING;
    if (kind != FILTER_DENIALS && is_default(plan))
        program = default_filters[plan->nesting][kind];
    else if (filter_build(pool, plan, kind, &program) < 0)
        return -1;
    unsigned flags = SECCOMP_FILTER_FLAG_SPEC_ALLOW |
                     (listens ? SECCOMP_FILTER_FLAG_NEW_LISTENER | WAIT_KILLABLE : 0);
    long result = syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &program);
    if (result < 0 && errno == EINVAL && listens)
        result = syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags ^ WAIT_KILLABLE, &program);
    return (int)result;
}

/* A process can have only one listener among all its filters, so nesting = yes leaves it to an
 * inner sandbox, and an outer one may have it already. Without it, socketcall makes no sockets. */
int filter_load(struct pool *pool, const struct plan *plan, int notifier, struct error *err)
{
    bool listens =
        notifier >= 0 && (plan->observed_syscalls.count ||
                          (plan->nesting != NESTING_YES && filter_refuses(plan, "socket")));
    AUTO_FD int listener = listens ? load(pool, plan, FILTER_LISTENING) : -1;
    if (listens && listener < 0 && errno == EBUSY) {
        if (plan->observed_syscalls.count)
            return fail(err, "--learn needs a seccomp listener, and the sandbox or container that "
                             "crewrt runs in has taken the only one; run without --learn");
        listens = false;
    }
    if (listens ? listener < 0 || fd_send(notifier, "", 1, listener) < 0
                : load(pool, plan, FILTER_REFUSALS) < 0)
        return fail(err, "cannot load the seccomp filter: %m");
    return 0;
}

int filter_load_denials(struct pool *pool, const struct plan *plan, struct error *err)
{
    if (plan->denied_syscalls.count && load(pool, plan, FILTER_DENIALS) < 0)
        return fail(err, "cannot load the seccomp filter: %m");
    return 0;
}
