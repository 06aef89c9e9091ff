/* From a command line to a draft, and to the facts of its workspace. */
#include "cli/draft.h"

#include "base/text.h"
#include "draft/conflicts.h"
#include "draft/drop.h"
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
    if (dropped_find(pool, facts, name, &(struct draft){0}))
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

int draft_named(const struct invocation *in, const char *name, struct host_facts *facts,
                struct draft *out, struct error *err)
{
    struct request request = in->request;
    if (host_facts_gather(in->pool, in->caller, &request, facts, err) < 0 ||
        draft_in_repo(in->pool, facts, name, out, err) < 0)
        return -1;
    if (same(out->workspace, facts->workspace.path))
        return 0;
    request.repo = facts->repo;
    vec_push(in->pool, &request.sources.flags,
             (struct setting){KEY_WORKSPACE, .raw = out->workspace, .literal = true,
                              .origin = {LAYER_FLAG, "the draft's workspace", 0}});
    return host_facts_gather(in->pool, in->caller, &request, facts, err);
}

int policy_replace(struct pool *pool, struct policy *policy, enum key key, const char *value,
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

int complete_offline(struct pool *pool, struct host_facts *facts, const char *draft,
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
