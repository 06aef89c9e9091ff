/* Making, finding and evicting logs. */
#include "state/logs.h"

#include <unistd.h>

#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "base/tree.h"

#define LOGS "logs"
#define SUFFIX ".jsonl"

enum {
    MAX_AGE = 30 * 86400
};

int log_create(struct pool *pool, const struct folder *state, const char *repo, const char *run,
               struct error *err)
{
    AUTO_FOLDER struct folder folder = NO_FOLDER;
    const char *path = pool_printf(pool, "%s/" LOGS "/%s", state->path, repo_key(pool, repo));
    if (folder_make_path(pool, path, &folder, err) < 0)
        return -1;
    int fd = open_direct(folder.fd, pool_printf(pool, "%s" SUFFIX, run),
                         O_WRONLY | O_CREAT | O_EXCL | O_APPEND);
    return fd < 0 ? fail(err, "cannot make a log in %s: %m", path) : fd;
}

void log_remove(struct pool *pool, const struct folder *state, const char *repo, const char *run)
{
    (void)unlinkat(state->fd, pool_printf(pool, LOGS "/%s/%s" SUFFIX, repo_key(pool, repo), run),
                   0);
}

static bool is_log(const struct tree_entry *entry)
{
    return entry->depth == 2 && S_ISREG(entry->stat.stx_mode) && has_suffix(entry->name, SUFFIX);
}

struct search {
    struct pool *pool;
    const char *key, *name; /* each NULL for any */
    const char *found;
    double written;
};

static int consider(const struct tree_entry *entry, void *context)
{
    struct search *search = context;
    if (entry->depth == 1 && search->key && !same(entry->name, search->key))
        return TREE_SKIP;
    double written = (double)entry->stat.stx_mtime.tv_sec + entry->stat.stx_mtime.tv_nsec / 1e9;
    if (is_log(entry) && (!search->name || same(entry->name, search->name)) &&
        written >= search->written) {
        search->found = pool_strdup(search->pool, entry->path);
        search->written = written;
    }
    return 0;
}

int log_open(struct pool *pool, const char *state, const char *repo, const char *run,
             const char **path, struct error *err)
{
    const char *logs = path_join(pool, state, LOGS);
    struct search search = {.pool = pool};
    if (run)
        search.name = pool_printf(pool, "%s" SUFFIX, run);
    else if (repo)
        search.key = repo_key(pool, repo);
    AUTO_FD int dir = open_direct(AT_FDCWD, logs, O_PATH | O_DIRECTORY);
    if (dir >= 0 && tree_walk(dir, ".", &(struct tree_walk){consider, &search}) < 0)
        return fail(err, "cannot read %s: %m", logs);
    if (!search.found)
        return fail(err,
                    "no log of %s in %s; only a run that uses the network has one, and "
                    "--repo and --data-root must be the run's",
                    run    ? run
                    : repo ? repo
                           : "any run",
                    logs);
    int fd = open_beneath(dir, search.found, O_RDONLY);
    if (fd < 0)
        return fail(err, "cannot read %s/%s: %m", logs, search.found);
    *path = path_join(pool, logs, search.found);
    return fd;
}

static int expire(const struct tree_entry *entry, void *context)
{
    if (is_log(entry) && time(NULL) - entry->stat.stx_mtime.tv_sec > MAX_AGE)
        (void)unlinkat(entry->dir, entry->name, 0);
    return 0;
}

void logs_tidy(const struct folder *state)
{
    (void)tree_walk(state->fd, LOGS, &(struct tree_walk){.visit = expire});
}
