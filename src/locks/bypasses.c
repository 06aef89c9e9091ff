/* One table of the keys that would get round a lock on another key. Getting round a deny or a
 * protect by a deeper path is checked in locks/paths.c, since that needs real paths. */
#include "locks/locks.h"

#include <fnmatch.h>
#include <stdio.h>

#include "base/text.h"
#include "net/hosts.h"

typedef bool condition(const struct policy *admin, const struct setting *setting);

static bool is_host_mode(const struct policy *admin, const struct setting *setting)
{
    return setting->number == NETWORK_HOST;
}

static bool is_full_nesting(const struct policy *admin, const struct setting *setting)
{
    return setting->number == NESTING_YES;
}

static bool opens_the_allowlist(const struct policy *admin, const struct setting *setting)
{
    return policy_network_mode(admin, LAYER_ADMIN, NULL) == NETWORK_ALLOWLIST &&
           (setting->key != KEY_NET_ALLOW || same(setting->text, "*") ||
            after_prefix(setting->text, "*:") || strstr(setting->text, "/0"));
}

static bool names_the_loopback(const struct policy *admin, const struct setting *setting)
{
    AUTO_POOL struct pool scratch = {0};
    struct host host;
    struct error ignored;
    if (host_parse_entry(&scratch, setting->text, &host, &ignored) < 0)
        return false;
    if (host.kind == HOST_NAME)
        return !host_needs_lookup(&host);
    return (host.kind == HOST_ADDRESS || host.kind == HOST_RANGE) &&
           address_classify(&host.address) == ADDRESS_LOOPBACK;
}

/* Two patterns are taken to overlap unless their fixed beginnings differ. */
static bool shares_a_variable(const struct policy *admin, enum key key,
                              const struct setting *setting)
{
    AUTO_POOL struct pool scratch = {0};
    const char *later = assignment_name(&scratch, setting->text);
    setting_each (standing, admin, key) {
        const char *name =
            assignment_name(&scratch, standing->text ? standing->text : standing->raw);
        size_t a = strcspn(name, "*?["), b = strcspn(later, "*?[");
        if (name[a] && later[b] ? strncmp(name, later, a < b ? a : b) == 0
                                : fnmatch(name, later, 0) == 0 || fnmatch(later, name, 0) == 0)
            return true;
    }
    return false;
}

static bool names_what_is_set(const struct policy *admin, const struct setting *setting)
{
    return shares_a_variable(admin, KEY_ENV_SET, setting);
}

static bool names_what_is_unset(const struct policy *admin, const struct setting *setting)
{
    return shares_a_variable(admin, KEY_ENV_UNSET, setting);
}

#define GIVES_A_VARIABLE \
    "environment.keep* environment.set environment.authorities cache.env credential.*-env"
#define COVERS "filesystem.deny filesystem.protect git.protect"

/* Each row says that the keys in `by` get round a lock on those in `round`; both list patterns. A
 * setting that only narrows its own key is no bypass, unless that key is always free, such as
 * environment.unset. */
/* clang-format off */
static const struct bypass {
    const char *round, *by;
    condition *only_if;
} bypasses[] = {
    {"network.allow", "network.mode network.audit network.forward network.upstream credential.*"},
    {"network.mode", "network.allow network.audit network.upstream", opens_the_allowlist},
    {"network.deny", "network.forward network.upstream credential.url"},
    {"network.deny network.forward network.publish network.upstream network.audit", "network.mode", is_host_mode},
    {"network.forward", "network.allow", names_the_loopback},
    {"network.forward", "network.upstream credential.url"},
    {"credential.*", "credential.*"},
    {"filesystem.read", "filesystem.write filesystem.copy filesystem.private filesystem.scrubbed filesystem.empty"},
    {"filesystem.read", "home.skeleton credential.from-file filesystem.programs environment.keep-path"},
    {"filesystem.read", "filesystem.system filesystem.*above toolchain.* cache.installed names.*"},
    {"filesystem.read cache.from-host", "cache.from-host cache.content"},
    {"filesystem.read filesystem.scrubbed", "excerpt.* names.format names.kind"},
    {"filesystem.write", "filesystem.device"},
    {COVERS " process.allow-syscall process.nesting-if", "process.nesting", is_full_nesting},
    {COVERS " process.nesting", "process.allow-syscall"},
    {COVERS " process.nesting process.allow-syscall", "process.nesting-if"},
    {"process.timeout", "process.kill-after"},
    {"paths.data-root", "paths.cache-root"},
    {"draft.name", "filesystem.write"},
    {"environment.keep environment.set", "environment.keep* environment.set"},
    {"environment.set", GIVES_A_VARIABLE " environment.unset", names_what_is_set},
    {"environment.unset", GIVES_A_VARIABLE, names_what_is_unset},
};
/* clang-format on */

bool key_is_named(enum key key, const char *pattern)
{
    char name[64];
    (void)snprintf(name, sizeof(name), "%s.%s", key_table[key].section, key_table[key].name);
    return fnmatch(pattern, name, 0) == 0;
}

static bool is_listed(enum key key, const char *patterns)
{
    AUTO_POOL struct pool scratch = {0};
    strings list = text_split(&scratch, patterns, ' ');
    vec_each (pattern, &list)
        if (key_is_named(key, *pattern))
            return true;
    return false;
}

enum key bypassed_key(const struct policy *admin, const struct setting *setting)
{
    array_each (bypass, bypasses) {
        if (!is_listed(setting->key, bypass->by) ||
            (bypass->only_if && (!setting->text || !bypass->only_if(admin, setting))))
            continue;
        for (enum key key = 0; key < KEY_COUNT; key++)
            if (admin->locks[key] && admin->locks[key]->key == KEY_LOCK &&
                is_listed(key, bypass->round))
                return key;
    }
    return KEY_COUNT;
}
