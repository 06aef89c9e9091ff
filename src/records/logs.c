/* Making and finding logs. */
#include "records/logs.h"

#include <unistd.h>

#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"

const char *logs_folder(struct pool *pool, const char *state, const char *repo)
{
    return pool_printf(pool, "%s/" LOGS "/%s", state, repo_key(pool, repo));
}

const char *log_path(struct pool *pool, const char *state, const struct log_name *name)
{
    return pool_printf(pool, "%s/%s+%s" LOG_SUFFIX, logs_folder(pool, state, name->repo), name->run,
                       name->agent);
}

const char *log_of(struct pool *pool, const char *state, const struct run *run)
{
    return log_path(pool, state, &(struct log_name){run->repo, run->agent, run->id});
}

int log_create(struct pool *pool, const struct folder *state, const struct log_name *name,
               struct error *err)
{
    const char *path = log_path(pool, state->path, name), *above = path_parent(pool, path);
    AUTO_FD int folder = folders_make(AT_FDCWD, above, 0700);
    int fd = folder < 0 ? -1 : open_direct(folder, path_name(path), O_WRONLY | O_CREAT | O_APPEND);
    return fd < 0 ? fail(err, "cannot make a log in %s: %m", above) : fd;
}

int logs_list(struct pool *pool, const char *state, const char *repo, runs *out, struct error *err)
{
    return runs_list_files(pool, path_join(pool, state, LOGS), repo, LOG_SUFFIX, out, err);
}

void log_remove(struct pool *pool, const struct folder *state, const char *repo, const char *run)
{
    runs logged = {0};
    struct error ignored;
    (void)logs_list(pool, state->path, repo, &logged, &ignored);
    vec_each (each, &logged)
        if (same(each->id, run))
            (void)unlink(log_of(pool, state->path, each));
}
