/* Naming and making private homes. */
#include "plan/homes.h"

#include "base/fd.h"
#include "base/path.h"
#include "plan/planner.h"

const char *home_path(struct pool *pool, const char *state, const char *repo, const char *agent)
{
    return pool_printf(pool, "%s/homes/%s/%s", state, repo ? repo_key(pool, repo) : "+all", agent);
}

const char *private_path(struct pool *pool, const char *state, const char *repo, const char *agent)
{
    return pool_printf(pool, "%s/private/%s/%s", state, repo ? repo_key(pool, repo) : "+all",
                       agent);
}

const char *private_path_for_run(struct pool *pool, const char *state, const char *run)
{
    return pool_printf(pool, "%s/private/+run/%s", state, run);
}

/* `cache warm` gets a fresh home: a repo's is hostile, and what it installs reaches all repos. */
int gather_home(struct planner *p)
{
    const struct host_facts *facts = p->facts;
    const struct setting *skeleton = policy_get(p->policy, KEY_HOME_SKELETON);
    uint64_t scope =
        facts->purpose == PURPOSE_RUN ? policy_number(p->policy, KEY_HOME_SCOPE) : SCOPE_RUN;
    struct resolved at;
    if (scope != SCOPE_RUN)
        p->plan->home_source = home_path(p->pool, facts->state,
                                         scope == SCOPE_REPO ? facts->repo : NULL, facts->agent);
    p->plan->private_for_run = private_path_for_run(p->pool, facts->state, facts->run);
    p->plan->private = scope == SCOPE_RUN
                           ? p->plan->private_for_run
                           : private_path(p->pool, facts->state,
                                          scope == SCOPE_REPO ? facts->repo : NULL, facts->agent);
    if (!skeleton)
        return 0;
    if (path_resolve(p->pool, skeleton->text, &at, p->err) < 0)
        return -1;
    if (!S_ISDIR(at.mode))
        return fail(p->err, "%s: the skeleton %s is not a folder; make it, or remove this line",
                    origin_text(p->pool, &skeleton->origin), skeleton->text);
    p->plan->skeleton = at.path;
    return 0;
}

int home_make(struct pool *pool, const char *path, struct error *err)
{
    AUTO_FOLDER struct folder parent = NO_FOLDER, home = NO_FOLDER;
    if (folder_make_path(path_parent(pool, path), &parent, err) < 0)
        return -1;
    if (folder_enter(pool, &parent, path_name(path), true, &home, err) == 0)
        return 0;
    /* The last command may have left its home with any mode. */
    AUTO_FD int fd = open_direct(parent.fd, path_name(path), O_PATH | O_DIRECTORY);
    if (fd < 0 || fd_chmod(fd, 0700) < 0)
        return -1;
    return folder_enter(pool, &parent, path_name(path), true, &home, err);
}
