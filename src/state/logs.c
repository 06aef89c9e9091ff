/* Making, finding and evicting logs. */
#include "state/logs.h"

#include <errno.h>
#include <fnmatch.h>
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

const char *log_path(struct pool *pool, const char *state, const struct log_name *name)
{
    return pool_printf(pool, "%s/" LOGS "/%s/%s+%s" SUFFIX, state, repo_key(pool, name->repo),
                       name->run, name->agent);
}

int log_create(struct pool *pool, const struct folder *state, const struct log_name *name,
               struct error *err)
{
    AUTO_FOLDER struct folder folder = NO_FOLDER;
    const char *path = log_path(pool, state->path, name);
    if (folder_make_path(pool, path_parent(pool, path), &folder, err) < 0)
        return -1;
    int fd = open_direct(folder.fd, path_name(path), O_WRONLY | O_CREAT | O_APPEND);
    return fd < 0 ? fail(err, "cannot make a log in %s: %m", folder.path) : fd;
}

static bool is_log(const struct tree_entry *entry)
{
    return entry->depth == 2 && S_ISREG(entry->stat.stx_mode) && has_suffix(entry->name, SUFFIX);
}

struct search {
    struct pool *pool;
    const char *key, *pattern;
    const char *found;
    double written;
};

static int consider(const struct tree_entry *entry, void *context)
{
    struct search *search = context;
    if (entry->depth == 1 && search->key && !same(entry->name, search->key))
        return TREE_SKIP;
    double written = (double)entry->stat.stx_mtime.tv_sec + entry->stat.stx_mtime.tv_nsec / 1e9;
    if (is_log(entry) && fnmatch(search->pattern, entry->name, 0) == 0 &&
        written >= search->written) {
        search->found = pool_strdup(search->pool, entry->path);
        search->written = written;
    }
    return 0;
}

static struct log_name name_of(struct pool *pool, const char *found)
{
    char *rest = pool_strndup(pool, found, strlen(found) - strlen(SUFFIX));
    char *repo = strsep(&rest, "/"), *run = strsep(&rest, "+");
    for (char *plus = repo; (plus = strchr(plus, '+'));)
        *plus = '/';
    return (struct log_name){repo, rest, run};
}

int log_find(struct pool *pool, const char *state, struct log_name *name, const char **path,
             struct error *err)
{
    const char *logs = path_join(pool, state, LOGS);
    struct search search = {pool, name->repo ? repo_key(pool, name->repo) : NULL,
                            pool_printf(pool, "%s+%s" SUFFIX, name->run ? name->run : "*",
                                        name->agent ? name->agent : "*")};
    AUTO_FD int dir = open_direct(AT_FDCWD, logs, O_PATH | O_DIRECTORY);
    if (dir < 0 ? errno != ENOENT : tree_walk(dir, ".", &(struct tree_walk){consider, &search}) < 0)
        return fail(err, "cannot read %s: %m", logs);
    *path = search.found ? path_join(pool, logs, search.found) : NULL;
    if (search.found)
        *name = name_of(pool, search.found);
    return 0;
}

void log_remove(struct pool *pool, const struct folder *state, const char *repo, const char *run)
{
    const char *path;
    struct error ignored;
    if (log_find(pool, state->path, &(struct log_name){repo, NULL, run}, &path, &ignored) == 0 &&
        path)
        (void)unlink(path);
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
