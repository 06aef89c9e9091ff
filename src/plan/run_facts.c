/* The facts that only a run needs: its ID, its cache and free ports. */
#include "plan/host_facts.h"

#include <netinet/in.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <time.h>

#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"

static int check_workspace(const struct host_facts *facts, struct error *err)
{
    const char *path = facts->workspace.path;
    const struct {
        const char *name, *path;
    } outside[] = {{"the home", facts->home.path},
                   {"the data root", facts->data_root.path},
                   {"the cache root", facts->cache_root.path}};
    if (facts->workspace.presence == PATH_MISSING)
        return fail(err,
                    "the workspace %s does not exist; make it, or name another with --workspace",
                    path);
    if (!S_ISDIR(facts->workspace.mode))
        return fail(err,
                    "the workspace %s is not a folder that you can enter; name another with "
                    "--workspace",
                    path);
    array_each (place, outside) {
        const char *below = path_below(place->path, path);
        if (below)
            return fail(err,
                        "the workspace %s %s %s, %s; start in the project's own folder, or "
                        "name it with --workspace",
                        path, *below ? "contains" : "is", place->name, place->path);
    }
    return 0;
}

/* The kernel picks a port for each credential. If another program takes one before the run does,
 * the run is refused. */
static int find_spare_ports(struct pool *pool, struct host_facts *facts, struct error *err)
{
    VEC(int) held = {0};
    int result = 0;
    while (result == 0 && held.count < MIN(facts->policy.values[KEY_BASE_URL_ENV].count, 64)) {
        struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
        socklen_t size = sizeof(address);
        int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
        vec_push(pool, &held, fd);
        if (fd < 0 || bind(fd, (struct sockaddr *)&address, size) < 0 ||
            getsockname(fd, (struct sockaddr *)&address, &size) < 0)
            result = fail(err, "cannot find a free port on the loopback: %m");
        vec_push(pool, &facts->spare_ports, ntohs(address.sin_port));
    }
    vec_each (fd, &held)
        fd_close(fd);
    return result;
}

int host_facts_complete(struct pool *pool, struct host_facts *facts, enum purpose purpose,
                        struct error *err)
{
    struct policy *policy = &facts->policy;
    facts->purpose = purpose;
    facts->run = pool_printf(pool, "%llx-%.8s", (unsigned long long)time(NULL), random_word(pool));
    if (check_workspace(facts, err) < 0 ||
        cache_choose(pool, policy, &facts->cache, purpose == PURPOSE_WARM, &facts->cache_choice,
                     err) < 0)
        return -1;
    policy->variables.cache = facts->cache_choice.path;
    if (policy_resolve(pool, policy, STAGE_RULES, err) < 0)
        return -1;
    return policy_network_mode(policy, LAYER_FLAG, NULL) == NETWORK_HOST
               ? find_spare_ports(pool, facts, err)
               : 0;
}
