/* Nothing here reports a failure: what cannot be removed today is tried again tomorrow. */
#include "upkeep/expiry.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "base/tree.h"
#include "draft/drop.h"
#include "plan/homes.h"
#include "plan/writable.h"
#include "records/runs.h"

enum {
    DAY = 86400,
    MAX_AGE = 30 * DAY,
    FEW_FILES = 200, /* looking at these takes about as long as starting the process that does it */
};

#define TIDIED RUNS "/+tidied"

struct tidying {
    strings running; /* their IDs */
    size_t files;    /* how many were looked at */
};

static bool remove_if_older(const char *path, time_t seconds)
{
    struct stat st;
    return lstat(path, &st) == 0 && time(NULL) - st.st_mtime > seconds && unlink(path) == 0;
}

/* The days of a killed run's record are counted from now, since nothing says when it ended. */
static void end_killed(struct pool *pool, const struct folder *state, const struct run *run)
{
    struct record record = {open_direct(AT_FDCWD, run->path, O_RDONLY), state, run->id, run->repo,
                            run->agent};
    (void)tree_discard(AT_FDCWD, private_path_for_run(pool, state->path, run->id));
    (void)futimens(record.fd, NULL);
    record_end(&record);
}

/* Removes the empty records that a full disk or an early kill leaves. A new record is empty too,
 * and briefly unlocked, so one that has no socket yet is spared for a day. */
static void remove_blank(struct pool *pool, const struct folder *state)
{
    const char *folder = path_join(pool, state->path, RUNS_LIVE);
    strings names = {0};
    (void)dir_list(pool, AT_FDCWD, folder, &names);
    vec_each (name, &names) {
        const struct run run = {.path = path_join(pool, folder, *name)};
        const char *socket = pool_printf(pool, "%s" SOCKET_SUFFIX, run.path);
        struct stat st;
        bool was_killed = access(socket, F_OK) == 0 && lstat(run.path, &st) == 0 && !st.st_size;
        if (!has_suffix(*name, SOCKET_SUFFIX) && !run_launcher(&run) &&
            remove_if_older(run.path, was_killed ? -1 : DAY))
            (void)unlink(socket);
    }
}

static int expire_log(const struct tree_entry *entry, void *context)
{
    AUTO_POOL struct pool pool = {0};
    struct tidying *tidying = context;
    tidying->files++;
    if (entry->depth == 2 && S_ISREG(entry->stat.stx_mode) && has_suffix(entry->name, LOG_SUFFIX) &&
        time(NULL) - entry->stat.stx_mtime.tv_sec > MAX_AGE &&
        !sorted_contain(&tidying->running,
                        pool_strndup(&pool, entry->name, strcspn(entry->name, "+"))))
        (void)unlinkat(entry->dir, entry->name, 0);
    return 0;
}

static bool is_gone(const char *path)
{
    return lstat(path, &(struct stat){0}) < 0 && (errno == ENOENT || errno == ENOTDIR);
}

const char *repo_lost_workspace(struct pool *pool, const char *state, const char *repo)
{
    strings workspaces = workspaces_noted(pool, state, repo);
    vec_each (workspace, &workspaces)
        if (!is_gone(*workspace))
            return NULL;
    return workspaces.count ? workspaces.items[0] : NULL;
}

/* One link to a workspace always stays, so that the repo can be listed as lost. */
static void remove_dead_links(struct pool *pool, const struct folder *state, const char *repo)
{
    strings workspaces = workspaces_noted(pool, state->path, repo);
    size_t left = workspaces.count;
    vec_each (workspace, &workspaces)
        if (left > 1 && is_gone(*workspace) &&
            unlinkat(state->fd,
                     pool_printf(pool, RUNS "/%s/+%s", repo_key(pool, repo),
                                 text_hash(pool, *workspace)),
                     0) == 0)
            left--;
}

strings quarantine_names(struct pool *pool, const char *state)
{
    strings names = {0};
    (void)dir_list(pool, AT_FDCWD, path_join(pool, state, QUARANTINE), &names);
    return names;
}

strings quarantines_of(struct pool *pool, const strings *names, const char *run)
{
    strings found = {0};
    vec_each (name, names) {
        const char *rest = after_prefix(*name, run);
        if (rest && (!*rest || *rest == '-'))
            vec_push(pool, &found, *name);
    }
    return found;
}

static void tidy_runs(struct pool *pool, const struct folder *state)
{
    runs live = {0}, all = {0};
    struct tidying tidying = {0};
    struct error ignored;
    if (runs_list(pool, state->path, LIST_LIVE, NULL, &live, &ignored) < 0)
        return;
    vec_each (run, &live)
        if (run_launcher(run))
            vec_push(pool, &tidying.running, run->id);
        else
            end_killed(pool, state, run);
    remove_blank(pool, state);

    /* Only its record says which repo a run's quarantine belongs to. */
    strings quarantined = quarantine_names(pool, state->path);
    (void)runs_list(pool, state->path, LIST_ENDED, NULL, &all, &ignored);
    vec_each (run, &all)
        if (!run->is_live && !quarantines_of(pool, &quarantined, run->id).count)
            (void)remove_if_older(run->path, MAX_AGE);
    (void)tree_walk(state->fd, LOGS, &(struct tree_walk){expire_log, &tidying});
    strings repos = runs_list_repos(pool, state->path);
    vec_each (repo, &repos)
        remove_dead_links(pool, state, *repo);
    if (all.count + tidying.files > FEW_FILES) {
        AUTO_FD int tidied = open_direct(state->fd, TIDIED, O_WRONLY | O_CREAT | O_NONBLOCK);
        (void)futimens(tidied, NULL);
    }
}

/* A time far in the future is from a clock that was wrong. */
static bool was_tidied_today(const struct folder *state)
{
    struct stat st;
    return fstatat(state->fd, TIDIED, &st, 0) == 0 && llabs(time(NULL) - st.st_mtime) <= DAY;
}

void state_tidy(struct pool *pool, const struct host_facts *facts, bool daily)
{
    AUTO_FOLDER struct folder state = NO_FOLDER;
    if (folder_open(pool, facts->state, false, &state, &(struct error){0}) < 0 ||
        (daily && was_tidied_today(&state)))
        return;
    tidy_runs(pool, &state);
    writable_tidy(pool, &state);
    dropped_expire(pool, state.path);
}
