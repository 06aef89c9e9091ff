/* Why a sandbox did not start, and what to do about it. */
#pragma once

#include "plan/plan.h"
#include "sandbox/channel.h"

/* What the host says of itself. A sysctl that is not there is NULL. */
struct kernel_facts {
    const char *release;
    bool has_mount_calls;
    bool seccomp_filtered;
    const char *userns_clone, *apparmor_restricts;
    const char *zero_limit; /* the name of a user.max_*_namespaces that is 0 */
    bool lacks_openat2, lacks_proc_sys;
    bool filter_forbids;             /* seccomp refuses namespaces or mounts outright */
    const char *apparmor_profile;    /* the one that is enforced on this process, or "" */
    const struct setting *proc_lock; /* what forbids process.proc = host; the caller adds it */
};

struct obstacle {
    const char *name, *remedy;
};

typedef VEC(struct obstacle) obstacles;

extern const struct feature doctor_feature;

struct kernel_facts kernel_facts_gather(struct pool *pool);
/* The cause and the fix for a step that failed with this errno, or NULL if none is known. */
const char *diagnose(struct pool *pool, const struct kernel_facts *facts, enum step step, int code);
/* What stands in a sandbox's way, as far as the host shows it without an attempt. */
obstacles diagnose_host(struct pool *pool, const struct kernel_facts *facts, bool needs_own_proc);
/* A missing system call can fail anywhere. If the error is ENOSYS, this adds the likely cause. */
void diagnose_kernel(struct pool *pool, struct error *err);
/* For a command that was not found inside: where it is hidden on the host, or NULL. */
const char *diagnose_command(struct pool *pool, const struct plan *plan);
