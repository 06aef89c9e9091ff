/* Naming and making private homes. */
#include "plan/homes.h"

#include <errno.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/path.h"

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

int home_make(struct pool *pool, const char *path, struct error *err)
{
    AUTO_FOLDER struct folder parent = NO_FOLDER, home = NO_FOLDER;
    if (folder_make_path(pool, path_parent(pool, path), &parent, err) < 0)
        return -1;
    if (folder_enter(pool, &parent, path_name(path), true, &home, err) == 0)
        return 0;
    /* The last command may have left its home with any mode. */
    AUTO_FD int fd = open_direct(parent.fd, path_name(path), O_PATH | O_DIRECTORY);
    if (fd < 0 || fd_chmod(fd, 0700) < 0)
        return -1;
    return folder_enter(pool, &parent, path_name(path), true, &home, err);
}
