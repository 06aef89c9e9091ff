/* Where the network helper is. It starts late and outside the sandbox, so the command must not be
 * able to replace it, the authorities that it trusts, or crewrt itself. */
#include "net/network.h"

#include <unistd.h>

#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"

/* The helper is beside crewrt in a build tree, or in libexec, even of a moved installation. */
static const char *find_helper(struct pool *pool, const char *self)
{
    const char *bin = path_parent(pool, self);
    const char *places[] = {bin, path_join(pool, path_parent(pool, bin), "libexec/crewrt"),
                            HELPER_DIR};
    array_each (place, places) {
        const char *path = path_join(pool, *place, HELPER);
        if (access(path, X_OK) == 0)
            return path;
    }
    return NULL;
}

static int protect(struct planner *p, const char *path, const char *what)
{
    return rule_add_path(p, MOUNT_PROTECT, RULE_HOST_ONLY | RULE_PLUMBING, path, BUILT_IN(what));
}

int helper_trust(struct planner *p, const char *name)
{
    const struct caller *caller = p->facts->caller;
    const char *value = environment_get(&caller->environment, name);
    strings *passed = &network_of(p->plan)->helper_environment;
    strings paths = text_split(p->pool, value ? value : "", ':');
    if (!paths.count || environment_get(passed, name))
        return 0;
    vec_each (path, &paths)
        if (protect(p, *path = path_join(p->pool, caller->cwd ? caller->cwd : "/", *path), name) <
            0)
            return -1;
    vec_push(p->pool, passed, pool_printf(p->pool, "%s=%s", name, text_join(p->pool, &paths, ":")));
    return 0;
}

int plan_helper(struct planner *p)
{
    const char *self = read_link(p->pool, AT_FDCWD, "/proc/self/exe");
    if (!self)
        return fail(p->err, "cannot read /proc/self/exe: %m; mount /proc");
    const char *helper = network_of(p->plan)->helper = find_helper(p->pool, self);
    if (protect(p, self, "crewrt itself") < 0 ||
        (helper && protect(p, helper, "crewrt itself") < 0))
        return -1;
    return helper_trust(p, "SSL_CERT_FILE") < 0 ? -1 : helper_trust(p, "SSL_CERT_DIR");
}
