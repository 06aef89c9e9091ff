/* Finds a repo's workspaces and its parts. */
#include "upkeep/repos.h"

#include <errno.h>

#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "plan/homes.h"
#include "records/logs.h"
#include "records/runs.h"

static strings names_in(struct pool *pool, const char *folder)
{
    strings names = {0};
    (void)dir_list(pool, AT_FDCWD, folder, &names);
    return names;
}

static const char *records_of(struct pool *pool, const char *state, const char *repo)
{
    return pool_printf(pool, "%s/" RUNS "/%s", state, repo_key(pool, repo));
}

strings repos_list(struct pool *pool, const char *state)
{
    strings keys = names_in(pool, path_join(pool, state, RUNS)), repos = {0};
    vec_each (key, &keys)
        if (**key != '+')
            vec_push(pool, &repos, repo_of_key(pool, *key));
    return repos;
}

workspace_links repo_workspaces(struct pool *pool, const char *state, const char *repo)
{
    const char *folder = records_of(pool, state, repo);
    strings names = names_in(pool, folder);
    workspace_links links = {0};
    vec_each (name, &names) {
        if (**name != '+')
            continue;
        struct workspace_link link = {path_join(pool, folder, *name)};
        struct stat st;
        if (!(link.workspace = read_link(pool, AT_FDCWD, link.path)))
            continue;
        link.is_gone = lstat(link.workspace, &st) < 0 && (errno == ENOENT || errno == ENOTDIR);
        vec_push(pool, &links, link);
    }
    return links;
}

const char *repo_lost_workspace(struct pool *pool, const char *state, const char *repo)
{
    workspace_links links = repo_workspaces(pool, state, repo);
    vec_each (link, &links)
        if (!link->is_gone)
            return NULL;
    return links.count ? links.items[0].workspace : NULL;
}

strings quarantine_names(struct pool *pool, const char *state)
{
    return names_in(pool, path_join(pool, state, QUARANTINE));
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

static void add_part(struct pool *pool, repo_parts *parts, enum part_kind kind, const char *path)
{
    struct stat st;
    if (path && (lstat(path, &st) == 0 || errno != ENOENT))
        vec_push(pool, parts, (struct repo_part){kind, path_clean(pool, path)});
}

int repo_parts_list(struct pool *pool, const char *state, const char *repo, const char *agent,
                    repo_parts *out, struct error *err)
{
    runs all = {0}, own = {0};
    strings quarantined = quarantine_names(pool, state);
    if (runs_list_all(pool, state, repo, &all, err) < 0)
        return -1;
    vec_each (run, &all)
        if (run_is_of(run, repo, agent))
            vec_push(pool, &own, *run);

    add_part(pool, out, PART_HOMES, home_path(pool, state, repo, agent ? agent : ""));
    add_part(pool, out, PART_COPIES, private_path(pool, state, repo, agent ? agent : ""));
    vec_each (run, &own) {
        strings names = quarantines_of(pool, &quarantined, run->id);
        add_part(pool, out, PART_COPIES, private_path_for_run(pool, state, run->id));
        vec_each (name, &names)
            add_part(pool, out, PART_QUARANTINE,
                     pool_printf(pool, "%s/" QUARANTINE "/%s", state, *name));
    }
    if (!agent)
        add_part(pool, out, PART_LOGS, logs_folder(pool, state, repo));
    vec_each (run, &own) {
        bool was_killed = run->path && path_below(run->path, path_join(pool, state, RUNS_LIVE));
        if (agent)
            add_part(pool, out, PART_LOGS, log_of(pool, state, run));
        if (was_killed)
            add_part(pool, out, PART_RECORDS, pool_printf(pool, "%s" SOCKET_SUFFIX, run->path));
        if (agent || was_killed)
            add_part(pool, out, PART_RECORDS, run->path);
    }
    if (!agent)
        add_part(pool, out, PART_RECORDS, records_of(pool, state, repo));
    return 0;
}
