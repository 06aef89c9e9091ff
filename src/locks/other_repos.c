/* Keeps a workspace from exposing other repos. A caller could try that with a crafted ID, where a
 * policy builds paths from ${repo}, or under a lock by naming the folder above them. */
#include "locks/locks.h"

#include "base/fd.h"
#include "base/path.h"
#include "base/stamp.h"
#include "base/text.h"
#include "records/runs.h"
#include "scrub/places.h"

#define REPO "${repo}"

enum {
    SEARCH_LIMIT = 2000,        /* folders searched below the workspace */
    VARIABLE_SEARCH_LIMIT = 200 /* folders searched below each one that a variable names */
};

/* The mode of a folder's .git, or 0. That of a submodule or a worktree is a file. */
static mode_t dot_git_mode(struct pool *pool, const char *folder)
{
    return stamp_at(AT_FDCWD, path_join(pool, folder, ".git"), AT_SYMLINK_NOFOLLOW).mode;
}

/* Lists the folders below `top` breadth first, so that one deep tree cannot use up the limit. */
static strings folders_below(struct pool *pool, const char *top, size_t limit)
{
    strings found = {0};
    for (size_t i = 0; i <= found.count && found.count < limit; i++) {
        const char *folder = i ? found.items[i - 1] : top;
        AUTO_DIR DIR *dir = opendir(folder);
        for (struct dirent *entry; dir && (entry = dir_next(dir));)
            if ((entry->d_type == DT_DIR || entry->d_type == DT_UNKNOWN) &&
                !same(entry->d_name, ".git") && !same(entry->d_name, "node_modules"))
                vec_push(pool, &found, path_join(pool, folder, entry->d_name));
    }
    return found;
}

/* A repository below the workspace, other than the workspace's own submodules and worktrees. */
static const char *find_repository(struct planner *p)
{
    strings folders = folders_below(p->pool, p->facts->workspace.path, SEARCH_LIMIT);
    vec_each (folder, &folders) {
        mode_t entry = dot_git_mode(p->pool, *folder);
        if (p->facts->git.dir ? S_ISDIR(entry) : entry || has_suffix(*folder, ".git"))
            return *folder;
    }
    return NULL;
}

bool touches_other_repository(struct planner *p, const char *top, const char *path, bool or_holds)
{
    strings folders = folders_below(p->pool, path, or_holds ? VARIABLE_SEARCH_LIMIT : 0);
    for (; !path_below(top, path); path = path_parent(p->pool, path))
        vec_push(p->pool, &folders, path);
    vec_each (folder, &folders)
        if (!path_below(p->facts->workspace.path, *folder) && !same(*folder, p->facts->git.main) &&
            (dot_git_mode(p->pool, *folder) || has_suffix(*folder, ".git")))
            return true;
    return false;
}

/* Finds another project in the workspace. A repository is one project, whatever is cloned in it,
 * unless it lies directly in the data root: there a runner keeps folders of repos, git's or not. */
static const char *find_other_project(struct planner *p)
{
    const char *workspace = p->facts->workspace.path, *found;
    bool is_runners = same(path_parent(p->pool, workspace), p->facts->data_root.path);
    if (p->facts->git.dir)
        return is_runners ? find_repository(p) : NULL;
    if ((found = find_repository(p)))
        return found;
    strings repos = runs_list_repos(p->pool, p->facts->state);
    vec_each (repo, &repos) {
        strings known = workspaces_noted(p->pool, p->facts->state, *repo);
        vec_each (other, &known)
            if (!same(*repo, p->facts->repo) && !same(*other, workspace) &&
                path_below(*other, workspace) && stamp_at(AT_FDCWD, *other, 0).mode)
                return *other;
    }
    strings folders = is_runners ? folders_below(p->pool, workspace, 1) : (strings){0};
    return folders.count ? folders.items[0] : NULL;
}

static const char *find_repo_variable(const struct setting *setting)
{
    return setting && !setting->literal ? strcasestr(setting->raw, REPO) : NULL;
}

/* Hides the path that the line would give each of these repos, if it lies inside this repo's. */
static int hide_other_repos(struct planner *p, const struct setting *line, const strings *repos)
{
    const char *ours = path_real(p->pool, line->text);
    struct variables variables = p->policy->variables;
    struct error ignored;
    vec_each (repo, repos) {
        struct setting theirs = *line;
        variables.repo = *repo;
        if (setting_resolve(p->pool, &theirs, &variables, &ignored) < 0 || !theirs.text)
            continue;
        const char *path = path_real(p->pool, theirs.text), *below = path_below(path, ours);
        bool is_our_part = dot_git_mode(p->pool, ours) && !S_ISDIR(dot_git_mode(p->pool, path));
        if (below && *below && !is_our_part &&
            rule_add_path(p, MOUNT_HIDE, 0, path, BUILT_IN("it belongs to another repo")) < 0)
            return -1;
    }
    return 0;
}

/* Refuses an ID that names a part of a repository, as acme/api/src does of acme/api. */
static int refuse_part(struct planner *p, const char *after_id)
{
    const char *workspace = p->facts->workspace.path, *folder = workspace;
    for (const char *slash = after_id; (slash = strchr(slash, '/')) && slash[1]; slash++)
        folder = path_parent(p->pool, folder);
    for (const char *slash = p->facts->repo; (slash = strchr(slash, '/')); slash++)
        if (dot_git_mode(p->pool, folder = path_parent(p->pool, folder)) &&
            !S_ISDIR(dot_git_mode(p->pool, workspace)))
            return fail(p->err,
                        "the workspace %s is a part of the repository %s; give --repo its ID",
                        workspace, folder);
    return 0;
}

/* A link in an ID's place may lead to another disk, but not to where the other IDs lie. */
static int refuse_alias(struct planner *p, const struct setting *line)
{
    struct variables variables = p->policy->variables;
    struct setting marked = *line;
    variables.repo = "+id+";
    if (setting_resolve(p->pool, &marked, &variables, p->err) < 0)
        return -1;
    const char *mark = marked.text ? strstr(marked.text, variables.repo) : NULL;
    if (!mark)
        return 0;
    const char *before = pool_strndup(p->pool, marked.text, (size_t)(mark - marked.text));
    const char *after = mark + strlen(variables.repo);
    const char *ours =
        pool_printf(p->pool, "%s%s%.*s", before, p->facts->repo, (int)strcspn(after, "/"), after);
    const char *folder = path_parent(p->pool, pool_printf(p->pool, "%sx", before));
    const char *all = path_real(p->pool, folder), *real = path_real(p->pool, ours);
    if (same(real, path_join(p->pool, all, path_below(ours, folder))) ||
        (!path_below(real, all) && !path_below(all, real)))
        return 0;
    return fail(p->err, "%s leads by a link to %s, which is another repo's; give --repo its ID",
                ours, real);
}

static int check_id(struct planner *p)
{
    static const enum key keys[] = {KEY_WORKSPACE, KEY_READ, KEY_WRITE};
    const struct host_facts *facts = p->facts;
    const char *id = find_repo_variable(policy_get(p->policy, KEY_WORKSPACE)), *found;
    settings lines = {0};
    strings longer = {0};
    array_each (key, keys)
        setting_each (line, p->policy, *key)
            if (find_repo_variable(line) && (*key != KEY_WORKSPACE || id))
                vec_push(p->pool, &lines, *line);
    strings repos = lines.count ? runs_list_repos(p->pool, facts->state) : (strings){0};
    vec_each (repo, &repos)
        if (path_below(*repo, facts->repo) && !same(*repo, facts->repo))
            vec_push(p->pool, &longer, *repo);
    vec_each (line, &lines)
        if ((line->key != KEY_READ && refuse_alias(p, line) < 0) ||
            hide_other_repos(p, line, &longer) < 0)
            return -1;
    if (!id || refuse_part(p, id + strlen(REPO)) < 0)
        return id ? -1 : 0;
    if (facts->git.dir)
        return 0;
    /* A repository that appears in a workspace after a run is taken for that run's own clone. */
    strings known = workspaces_noted(p->pool, facts->state, facts->repo);
    if ((longer.count || !strings_contain(&known, facts->workspace.path)) &&
        (found = find_repository(p)))
        return fail(p->err, "the workspace %s holds the repository %s; give --repo its ID",
                    facts->workspace.path, found);
    return 0;
}

int keep_other_repos_out(struct planner *p)
{
    const struct setting *lock = p->policy->locks[KEY_WORKSPACE];
    if (p->facts->purpose == PURPOSE_PROBE)
        return 0;
    bool is_chosen = lock && p->facts->workspace_from.layer != LAYER_ADMIN;
    const char *found;
    if (is_chosen && (found = secret_place_at(p, &(strings){0}, p->facts->workspace.path)))
        return fail(p->err,
                    "the workspace %s would show %s, where secrets are kept, and %s locks the "
                    "policy; start in a project's own folder",
                    p->facts->workspace.path, found, origin_text(p->pool, &lock->origin));
    if (is_chosen && (found = find_other_project(p)))
        return fail(p->err,
                    "the workspace %s holds another project, %s, and %s locks the policy; start "
                    "in that project's own folder",
                    p->facts->workspace.path, found, origin_text(p->pool, &lock->origin));
    return check_id(p);
}
