/* The default ID comes from the workspace, a policy is chosen by the ID, and a policy may set the
 * workspace. So the ID is first taken from the current folder's repository, and if the workspace
 * then turns out to be another that does not depend on the ID, everything is worked out again. */
#include "plan/host_facts.h"

#include <errno.h>
#include <sys/stat.h>
#include <time.h>

#include "base/feature.h"
#include "base/folders.h"
#include "base/path.h"
#include "base/text.h"
#include "policy/values.h"

static const char *default_id(struct pool *pool, const char *folder)
{
    return pool_printf(pool, "%s-%.12s", name_from(pool, path_name(folder), 64),
                       text_hash(pool, folder));
}

/* The git work tree around the current folder, below the home and the roots known so far. `out`
 * gets NULL if there is no current folder. */
static int default_workspace(struct pool *pool, const struct host_facts *facts, const char **out,
                             struct error *err)
{
    const char *limits[] = {facts->home.path, facts->data_root.path, facts->cache_root.path};
    struct stat st;
    *out = facts->caller->cwd;
    for (const char *top = *out; top; top = path_parent(pool, top)) {
        array_each (limit, limits)
            if (*limit && path_below(*limit, top))
                return 0;
        if (lstat(path_join(pool, top, ".git"), &st) == 0 && stat(top, &st) == 0) {
            *out = st.st_mode & S_ISVTX ? *out : top; /* anyone can put a .git in /tmp */
            return 0;
        }
        if (is_fault(errno))
            return fail(err, "cannot examine %s: %m", path_join(pool, top, ".git"));
    }
    return 0;
}

/* Asks the features for the workspace's repository, unless it is already known for this folder. */
static int find_repository(struct pool *pool, struct host_facts *facts, const char *workspace,
                           struct error *err)
{
    if (facts->repository_of && same(facts->repository_of, workspace))
        return 0;
    facts->repository_of = workspace;
    facts->git = (struct repository){.main = workspace};
    feature_each (feature)
        if ((*feature)->locate && (*feature)->locate(pool, facts, err) < 0)
            return -1;
    return 0;
}

static int resolve_place(struct pool *pool, const struct setting *setting, const char *otherwise,
                         struct resolved *out, struct origin *from, struct error *err)
{
    *from = setting ? setting->origin : BY_DEFAULT;
    if (path_resolve(pool, setting ? setting->text : otherwise, out, err) < 0)
        return fail_within(err, "%s: ", origin_text(pool, from));
    return 0;
}

static int locate_roots(struct pool *pool, struct host_facts *facts, struct error *err)
{
    struct policy *policy = &facts->policy;
    if (policy_resolve(pool, policy, STAGE_DATA_ROOT, err) < 0)
        return -1;
    const struct setting *data_root = policy_get(policy, KEY_DATA_ROOT);
    if (resolve_place(pool, data_root,
                      caller_folder(pool, facts->caller, "XDG_DATA_HOME", ".local/share"),
                      &facts->data_root, &facts->data_root_from, err) < 0)
        return -1;
    policy->variables.data_root = facts->data_root.path;
    if (policy_resolve(pool, policy, STAGE_PLACES, err) < 0)
        return -1;
    const char *cache_root = data_root
                                 ? path_join(pool, facts->data_root.path, "cache")
                                 : caller_folder(pool, facts->caller, "XDG_CACHE_HOME", ".cache");
    /* In a shared data root such as /tmp, another user may already own the folder named cache. */
    struct stat st;
    if (data_root && (facts->data_root.mode & S_ISVTX) && stat(cache_root, &st) == 0 &&
        st.st_uid != 0 && st.st_uid != facts->caller->uid && !(st.st_mode & 077))
        cache_root = facts->data_root.path;
    if (resolve_place(pool, policy_get(policy, KEY_CACHE_ROOT), cache_root, &facts->cache_root,
                      &facts->cache_root_from, err) < 0)
        return -1;
    if (same(facts->data_root.path, "/") || same(facts->cache_root.path, "/"))
        return fail(err, "neither the data root nor the cache root can be /; name a folder");
    facts->state = state_path(pool, facts->data_root.path);
    return 0;
}

static int locate_workspace(struct pool *pool, struct host_facts *facts, struct error *err)
{
    const struct setting *setting = policy_get(&facts->policy, KEY_WORKSPACE);
    const char *found = NULL;
    if (!setting && default_workspace(pool, facts, &found, err) < 0)
        return -1;
    if (!setting && !found)
        return fail(err, "the current folder no longer exists; change to one, or give --workspace");
    if (resolve_place(pool, setting, found, &facts->workspace, &facts->workspace_from, err) < 0)
        return -1;
    facts->policy.variables.workspace = facts->workspace.path;
    return find_repository(pool, facts, facts->workspace.path, err);
}

static const struct setting *workspace_match(const struct policy_files *files)
{
    vec_each (file, &files->list)
        vec_each (setting, &file->settings)
            if (setting->key == KEY_MATCH_WORKSPACE)
                return setting;
    return NULL;
}

/* A policy selected by workspace may move the workspace, so this repeats until both agree. */
static int locate_for(struct pool *pool, struct host_facts *facts, const struct policy_files *files,
                      struct variables variables, struct error *err)
{
    const struct setting *match = workspace_match(files);
    variables.repo = facts->repo;
    variables.agent = facts->agent;
    for (int round = 0; round < 3; round++) {
        if (policy_select(pool, files, &variables, &facts->policy, err) < 0 ||
            locate_roots(pool, facts, err) < 0 || locate_workspace(pool, facts, err) < 0)
            return -1;
        if (!match || (variables.workspace && same(variables.workspace, facts->workspace.path)))
            return 0;
        variables.workspace = facts->workspace.path;
    }
    return fail(err,
                "%s: a policy that [match] workspace selects moves the workspace to where "
                "other policies match; match the folder that it names too, or match on repo",
                origin_text(pool, &match->origin));
}

static int check_names(const struct request *request, struct error *err)
{
    if (request->repo && !id_is_valid(request->repo))
        return fail(err,
                    "--repo '%.200s' is not a valid ID; use segments of letters, digits, '.', "
                    "'_' and '-' joined by '/', at most %d bytes, with no '.' or '..' segment "
                    "and no leading '-'",
                    request->repo, ID_MAX);
    if (request->agent && !name_is_valid(request->agent))
        return fail(err,
                    "--agent '%.200s' is not a valid name; use at most %d letters, digits, "
                    "'.', '_' and '-', not '.' or '..', and no leading '-'",
                    request->agent, ID_MAX);
    if (request->name && !name_is_valid(request->name))
        return fail(err,
                    "--name '%.200s' is not a valid name; use at most %d letters, digits, "
                    "'.', '_' and '-', not '.' or '..', and no leading '-'",
                    request->name, ID_MAX);
    return 0;
}

int host_facts_gather(struct pool *pool, const struct caller *caller, const struct request *request,
                      struct host_facts *out, struct error *err)
{
    const char *command = request->command.count ? path_name(request->command.items[0]) : NULL;
    struct host_facts facts = {.caller = caller,
                               .repo = request->repo,
                               .agent = request->agent,
                               .name = request->name,
                               .die_with_parent = request->die_with_parent,
                               .command = request->command,
                               .learn = request->learn};
    if (check_names(request, err) < 0 || path_resolve(pool, caller->home, &facts.home, err) < 0)
        return -1;
    struct policy_files files = policy_load(pool, caller, &request->sources);
    if (files.errors.count > 1)
        return fail(err, "%s (crewrt check lists all %zu errors)",
                    finding_text(pool, files.errors.items), files.errors.count);
    if (files.errors.count)
        return fail(err, "%s", finding_text(pool, files.errors.items));

    struct variables variables = {caller, .command = facts.command};
    feature_each (feature)
        if ((*feature)->read_command)
            (*feature)->read_command(pool, &files, &variables);
    if (!facts.agent)
        facts.agent = variables.fetched;
    if (!facts.agent)
        facts.agent = command ? name_from(pool, command, ID_MAX) : "default";
    if (!facts.repo) {
        const char *here;
        if (default_workspace(pool, &facts, &here, err) < 0 ||
            find_repository(pool, &facts, here ? here : "/", err) < 0)
            return -1;
        facts.repo = default_id(pool, facts.git.main);
    }
    if (locate_for(pool, &facts, &files, variables, err) < 0)
        return -1;

    const struct setting *chosen = policy_get(&facts.policy, KEY_WORKSPACE);
    bool from_id = chosen && !chosen->literal && strcasestr(chosen->raw, "${repo}");
    const char *id = request->repo || from_id ? facts.repo : default_id(pool, facts.git.main);
    if (!same(id, facts.repo)) {
        facts.repo = id;
        if (locate_for(pool, &facts, &files, variables, err) < 0)
            return -1;
    }
    *out = facts;
    return 0;
}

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

int host_facts_complete(struct pool *pool, struct host_facts *facts, enum purpose purpose,
                        struct error *err)
{
    facts->purpose = purpose;
    facts->run = pool_printf(pool, "%llx-%.8s", (unsigned long long)time(NULL), random_word(pool));
    facts->cache_choice.path = path_join(pool, path_real(pool, "/tmp"), "crewrt-cache");
    if (check_workspace(facts, err) < 0)
        return -1;
    feature_each (feature)
        if ((*feature)->complete && (*feature)->complete(pool, facts, err) < 0)
            return -1;
    facts->policy.variables.cache = facts->cache_choice.path;
    return policy_resolve(pool, &facts->policy, STAGE_RULES, err);
}
