/* From a name to a draft, and to the facts and the plan of its workspace. */
#include "draft/open.h"

#include <errno.h>
#include <unistd.h>

#include "base/path.h"
#include "draft/conflicts.h"
#include "draft/drop.h"
#include "draft/mounts.h"
#include "policy/values.h"

int draft_in_repo(struct pool *pool, const struct host_facts *facts, const char *name,
                  struct draft *out, struct error *err)
{
    drafts all = {0};
    if (!name_is_valid(name))
        return fail(err, "'%.200s' is not the name of a draft; see crewrt draft list", name);
    if (draft_find(pool, facts->state, facts->repo, name, out, err) < 0)
        return -1;
    if (out->created)
        return 0;
    if (dropped_find(pool, facts, name))
        return fail(err, "the draft %s has been dropped; crewrt draft restore brings it back",
                    name);
    if (drafts_list(pool, facts->state, NULL, &all, err) < 0)
        return -1;
    strings repos = {0};
    vec_each (other, &all)
        if (same(other->name, name))
            vec_push(pool, &repos, other->repo);
    const char *repo = repos.count == 1 ? repos.items[0] : "REPO";
    if (repos.count)
        return fail(
            err, "the repo %s has no draft %s, but %s %s; give --repo %s, or to git crewrt::%s/%s",
            facts->repo, name, first_few(pool, repos), repos.count == 1 ? "has" : "have", repo,
            repo, name);
    return fail(err, "the repo %s has no draft %s; see crewrt draft list", facts->repo, name);
}

int draft_open(struct pool *pool, const struct caller *caller, struct request request,
               const char *name, struct host_facts *facts, struct draft *out, struct error *err)
{
    if (host_facts_gather(pool, caller, &request, facts, err) < 0 ||
        draft_in_repo(pool, facts, name, out, err) < 0)
        return -1;
    if (same(out->workspace, facts->workspace.path))
        return 0;
    request.repo = facts->repo;
    vec_push(pool, &request.sources.flags,
             (struct setting){KEY_WORKSPACE, .raw = out->workspace, .literal = true,
                              .origin = {"the draft's workspace", LAYER_FLAG, 0}});
    return host_facts_gather(pool, caller, &request, facts, err);
}

/* Replaces all that the policy says for a key. No lock is checked, so the value must narrow. */
static int policy_replace(struct pool *pool, struct policy *policy, enum key key, const char *value,
                          struct error *err)
{
    struct setting setting = {key, .raw = value, .literal = true, .origin = BY_DEFAULT};
    policy->values[key] = (settings){0};
    if (!value)
        return 0;
    if (setting_resolve(pool, &setting, &policy->variables, err) < 0)
        return -1;
    vec_push(pool, &policy->values[key], setting);
    return 0;
}

/* Completes the facts for a plan that has no network and no credentials. */
static int complete_offline(struct pool *pool, struct host_facts *facts, const char *draft,
                            struct error *err)
{
    struct policy *policy = &facts->policy;
    if (facts->workspace.presence == PATH_MISSING)
        return fail(err,
                    "the draft's workspace %s is gone; move it back, or make an empty folder there",
                    facts->workspace.path);
    for (enum key key = 0; key < KEY_COUNT; key++) {
        const struct key_info *info = &key_table[key];
        if ((same(info->section, "network") || same(info->section, "credential")) &&
            policy_replace(pool, policy, key, key == KEY_NET_MODE ? "none" : info->preset, err) < 0)
            return -1;
    }
    if (policy_replace(pool, policy, KEY_DRAFT, draft, err) < 0)
        return -1;
    return host_facts_complete(pool, facts, PURPOSE_RUN, err);
}

int draft_plan_serving(struct pool *pool, struct host_facts *facts, const struct draft *draft,
                       struct plan *out, struct error *err)
{
    static const struct {
        enum key key;
        const char *value;
    } values[] = {{KEY_WRITE},         {KEY_DEVICE},
                  {KEY_NESTING, "no"}, {KEY_HOME_SCOPE, "run"},
                  {KEY_HOME_SKELETON}, {KEY_CACHE_MODE, "throwaway"}};
    if (!draft->git && access(draft_part(pool, draft, DRAFT_TREE "/.git"), F_OK) < 0 &&
        access(draft_part(pool, draft, DRAFT_TREE "/HEAD"), F_OK) < 0 && errno == ENOENT)
        return fail(err, "the draft %s is no repository; take its files with crewrt draft apply",
                    draft->name);
    array_each (item, values)
        if (policy_replace(pool, &facts->policy, item->key, item->value, err) < 0)
            return -1;
    vec_push(pool, &facts->policy.values[KEY_PROTECT],
             (struct setting){KEY_PROTECT, .raw = facts->workspace.path, .literal = true,
                              .origin = BUILT_IN("git-remote-crewrt")});
    return complete_offline(pool, facts, draft->name, err) < 0 ? -1
                                                               : plan_make(pool, facts, out, err);
}

/* As in git, a path starts from the current folder. Outside the workspace it starts from the top.
 * Only the text counts, since the draft's links are not the checkout's. */
static int take_paths(struct pool *pool, const char *cwd, const strings *words,
                      const char *workspace, strings *out, struct error *err)
{
    const char *start = cwd && path_below(cwd, workspace) ? cwd : workspace;
    vec_each (word, words) {
        const char *typed = *word, *path = *typed == '/' ? "/" : start;
        strings parts = text_split(pool, typed, '/');
        vec_each (part, &parts)
            path = same(*part, "..") ? path_parent(pool, path) : path_join(pool, path, *part);
        if (!*typed || !path_below(path, workspace))
            return fail(err, "'%s' is not a path in the workspace %s", typed, workspace);
        if (has_git_name(typed))
            return fail(err, "%s is git's own; commits come by git fetch crewrt::NAME", typed);
        vec_push(pool, out, path_below(path, workspace));
    }
    vec_sort(out, compare_paths);
    return 0;
}

int changes_prepare(struct changes *changes, struct host_facts *facts, const strings *paths,
                    bool needs_checkout, struct error *err)
{
    struct pool *pool = changes->pool;
    const struct draft *draft = changes->draft;
    struct draft_git *git = pool_alloc(pool, sizeof(*git));
    struct plan *plan = NULL;
    *git = draft_git_find(pool, facts, draft);
    changes->git = git;
    if (needs_checkout || facts->workspace.presence != PATH_MISSING) {
        plan = pool_alloc(pool, sizeof(*plan));
        if (complete_offline(pool, facts, NULL, err) < 0 ||
            draft_check_workspace(draft, facts->workspace.path, err) < 0 ||
            plan_make(pool, facts, plan, err) < 0)
            return -1;
    }
    if (take_paths(pool, facts->caller->cwd, paths, draft->workspace, &changes->named, err) < 0)
        return -1;
    return marks_gather(pool, draft, plan, &changes->marks, err);
}
