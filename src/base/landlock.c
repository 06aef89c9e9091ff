/* Landlock calls. */
#include "base/landlock.h"

#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/fd.h"

#ifndef SYS_landlock_create_ruleset
#define SYS_landlock_create_ruleset 444
#define SYS_landlock_add_rule 445
#define SYS_landlock_restrict_self 446
#endif

enum {
    ASK_VERSION = 1,
    RULE_PATH_BENEATH = 1,
    SCOPE_SOCKETS_AND_SIGNALS = 3,
    FILE_ACCESS = LANDLOCK_EXECUTE | LANDLOCK_WRITE_FILE | LANDLOCK_READ_FILE | LANDLOCK_TRUNCATE |
                  LANDLOCK_RESOLVE_UNIX,
};

int landlock_abi(void)
{
    int abi = (int)syscall(SYS_landlock_create_ruleset, NULL, (size_t)0, ASK_VERSION);
    return abi < 0 && (errno == ENOSYS || errno == EOPNOTSUPP) ? 0 : abi;
}

int landlock_begin(struct landlock *rules, int abi, uint64_t access)
{
    if (abi < LANDLOCK_ABI_RESOLVE_UNIX)
        access &= ~(uint64_t)LANDLOCK_RESOLVE_UNIX;
    if (abi < LANDLOCK_ABI_TRUNCATE)
        access &= ~(uint64_t)LANDLOCK_TRUNCATE;
    if (abi < LANDLOCK_ABI_REFER)
        access &= ~(uint64_t)LANDLOCK_REFER;
    struct {
        uint64_t files, network, scoped;
    } attributes = {access, 0, abi >= LANDLOCK_ABI_SCOPES ? SCOPE_SOCKETS_AND_SIGNALS : 0};
    *rules = (struct landlock){.fd = -1};
    if (abi < 1 || (!attributes.files && !attributes.scoped))
        return 0;
    rules->handled = access;
    rules->fd = (int)syscall(SYS_landlock_create_ruleset, &attributes, sizeof(attributes), 0);
    return rules->fd < 0 ? -1 : 0;
}

int landlock_allow(const struct landlock *rules, int fd, uint64_t access)
{
    struct stat st;
    if (!(access & rules->handled))
        return 0;
    if (fstat(fd, &st) < 0)
        return -1;
    struct __attribute__((packed)) {
        uint64_t access;
        int32_t fd;
    } rule = {access & rules->handled & (S_ISDIR(st.st_mode) ? UINT64_MAX : FILE_ACCESS), fd};
    return (int)syscall(SYS_landlock_add_rule, rules->fd, RULE_PATH_BENEATH, &rule, 0);
}

int landlock_enforce(struct landlock *rules)
{
    AUTO_FD int fd = fd_take(&rules->fd);
    return fd < 0 ? 0 : (int)syscall(SYS_landlock_restrict_self, fd, 0);
}
