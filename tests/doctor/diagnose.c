/* The cause that is named for each failure, on hosts that cannot be staged. */
#include <criterion/criterion.h>
#include <errno.h>
#include <string.h>

#include "doctor/diagnose.h"

#define NEW .release = "6.8.0", .has_mount_calls = true

Test(diagnose, tells_causes_apart)
{
    static const struct {
        struct kernel_facts facts;
        enum step step;
        int code;
        const char *words;
    } rows[] = {
        {{"5.4.0"}, STEP_OTHER, ENOSYS, "(5.4.0) lacks the mount calls of Linux 5.12;"},
        {{"6.8.0", .seccomp_filtered = true}, STEP_OTHER, ENOSYS, "a seccomp filter hides them"},
        {{NEW, .zero_limit = "user.x"}, STEP_NAMESPACES, ENOSPC, "sysctl -w user.x="},
        {{NEW}, STEP_NAMESPACES, ENOSPC, "raise user.max_user_namespaces"},
        {{NEW}, STEP_NAMESPACES, EINVAL, "CONFIG_USER_NS"},
        {{NEW, .userns_clone = "0"}, STEP_NAMESPACES, EPERM, "unprivileged_userns_clone=1"},
        {{NEW, .userns_clone = "1"}, STEP_NAMESPACES, EPERM, "chroot"},
        {{NEW, .apparmor_restricts = "1"}, STEP_FIRST_PRIVILEGE, EACCES, "AppArmor profile"},
        {{NEW, .apparmor_restricts = "1"}, STEP_FIRST_PRIVILEGE, EPERM, "AppArmor profile"},
        {{NEW, .apparmor_restricts = "1"}, STEP_NAMESPACES, EACCES, "AppArmor profile"},
        {{NEW, .apparmor_restricts = "0"}, STEP_FIRST_PRIVILEGE, EACCES, "apparmor=unconfined"},
        {{NEW, .apparmor_restricts = "1"}, STEP_PROC, EPERM, "systempaths=unconfined"},
        {{NEW, .seccomp_filtered = true}, STEP_NAMESPACES, ENOSYS, "seccomp.json"},
        {{NEW, .seccomp_filtered = true}, STEP_NAMESPACES, EACCES, "apparmor=unconfined"},
        /* Docker on Ubuntu 24.04, and then a systemd service there. */
        {{NEW, true, "1", "1"}, STEP_NAMESPACES, EPERM, "seccomp.json"},
        {{NEW, true, "1", "1"}, STEP_FIRST_PRIVILEGE, EPERM, "AppArmor profile"},
    };
    AUTO_POOL struct pool pool = {0};
    array_each (row, rows) {
        const char *cause = diagnose(&pool, &row->facts, row->step, row->code);
        cr_expect(cause && strstr(cause, row->words), "row %td: %s", row - rows,
                  cause ? cause : "none");
    }
}

Test(diagnose, does_not_guess)
{
    AUTO_POOL struct pool pool = {0};
    struct kernel_facts strict = {NEW, true, "0", "1", "user.x"};
    cr_expect_null(diagnose(&pool, &strict, STEP_OTHER, EACCES));
    cr_expect_null(diagnose(&pool, &strict, STEP_OTHER, ENOSPC));
    cr_expect_null(diagnose(&pool, &strict, STEP_NAMESPACES, ENOMEM));
}
