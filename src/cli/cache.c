/* crewrt cache path, list, clean, gc and warm */
#include <errno.h>
#include <sys/param.h>

#include "base/text.h"
#include "cache/base.h"
#include "cache/cache.h"
#include "cli/verbs.h"
#include "run/launch.h"
#include "upkeep/housekeeping.h"
#include "upkeep/repos.h"

static int gather_and_confine(const struct invocation *in, struct host_facts *facts,
                              struct error *err)
{
    if (host_facts_gather(in->pool, in->caller, &in->request, facts, err) < 0)
        return -1;
    return housekeeping_confine(in->pool, facts, TIDY_EXPIRING, err);
}

int verb_cache_path(const struct invocation *in, struct error *err)
{
    struct host_facts facts;
    if (host_facts_gather(in->pool, in->caller, &in->request, &facts, err) < 0)
        return -1;
    struct cache_id id = cache_of(in->pool, &facts);
    if (policy_number(&facts.policy, KEY_CACHE_MODE) == CACHE_THROWAWAY)
        report_warning("cache.mode is throwaway, so runs do not use this folder");
    else if (cache_inspect(in->pool, &id, err) < 0)
        report_warning("runs cannot use this cache: %s", err->text);
    print_line("%s", cache_path(in->pool, &id));
    return 0;
}

static json_t *entry_json(struct pool *pool, const struct cache_entry *entry)
{
    return json_pack("{so so sb so sI ss sb}", "repo", json_text(entry->id.repo), "agent",
                     json_text(entry->id.agent), "base", !entry->id.repo, "path",
                     json_text(cache_path(pool, &entry->id)), "size", (json_int_t)entry->bytes,
                     "last_use", format_time(pool, entry->used.tv_sec), "in_use", entry->in_use);
}

static void print_table(struct pool *pool, const cache_entries *entries)
{
    int width = 4;
    vec_each (entry, entries)
        width = MAX(width, (int)strlen(entry_name(pool, entry)));
    print_line("%-*s  %7s  %-20s  %s", width, "REPO", "SIZE", "LAST USE", "IN USE");
    vec_each (entry, entries)
        print_line("%-*s  %7s  %-20s  %s", width, entry_name(pool, entry),
                   format_size(pool, entry->bytes), format_time(pool, entry->used.tv_sec),
                   entry->in_use ? "yes" : "no");
}

int verb_cache_list(const struct invocation *in, struct error *err)
{
    AUTO_FOLDER struct folder store = NO_FOLDER;
    cache_entries entries = {0};
    struct host_facts facts;
    if (gather_and_confine(in, &facts, err) < 0 ||
        (folder_open(in->pool, cache_of(in->pool, &facts).store, false, &store, err) < 0 &&
         err->code != ENOENT) ||
        (store.fd >= 0 && store_list(in->pool, &store, &entries, err) < 0))
        return -1;
    vec_each (entry, &entries)
        entry_measure(&store, entry);
    if (!in->json) {
        print_table(in->pool, &entries);
        return 0;
    }
    json_t *list = allocated(json_array());
    vec_each (entry, &entries)
        json_array_append_new(list, entry_json(in->pool, entry));
    return print_json(list, err);
}

static int evict_and_tell(struct pool *pool, const struct host_facts *facts, struct eviction *job,
                          struct error *err)
{
    int result = evict(pool, cache_of(pool, facts).store, job, err);
    uint64_t total = 0;
    vec_each (item, &job->removed) {
        print_line("%s %s (%s, %s)", job->dry_run ? "would remove" : "removed", item->what,
                   item->why, format_size(pool, item->bytes));
        total += item->bytes;
    }
    vec_each (name, &job->in_use)
        print_line("kept %s (in use)", *name);
    vec_each (warning, &job->warnings)
        report_warning("%s", *warning);
    print_line("%s %s", job->dry_run ? "would free" : "freed", format_size(pool, total));
    return result;
}

int verb_cache_clean(const struct invocation *in, struct error *err)
{
    struct host_facts facts;
    if (gather_and_confine(in, &facts, err) < 0)
        return -1;
    struct eviction job = {.all = in->all, .repo = facts.repo};
    job.agent = in->request.agent ? cache_of(in->pool, &facts).agent : NULL;
    return evict_and_tell(in->pool, &facts, &job, err);
}

/* They are only listed: a home may hold a login, and the workspace's disk may just be unmounted. */
static void print_lost_repos(struct pool *pool, const char *state)
{
    strings repos = repos_list(pool, state);
    vec_each (repo, &repos) {
        const char *workspace = repo_lost_workspace(pool, state, *repo);
        if (workspace)
            print_line("the workspace %s is gone; to remove what is kept for it, crewrt forget "
                       "--repo %s",
                       workspace, *repo);
    }
}

int verb_cache_gc(const struct invocation *in, struct error *err)
{
    struct host_facts facts;
    if (gather_and_confine(in, &facts, err) < 0)
        return -1;
    struct eviction job = eviction_by_policy(in->pool, &facts.policy);
    job.dry_run = in->dry_run;
    if (!in->dry_run)
        state_tidy(in->pool, &facts, false);
    print_lost_repos(in->pool, facts.state);
    return evict_and_tell(in->pool, &facts, &job, err);
}

static bool names_workspace(const struct invocation *in)
{
    vec_each (flag, &in->request.sources.flags)
        if (flag->key == KEY_WORKSPACE)
            return true;
    return false;
}

int verb_cache_warm(const struct invocation *in, struct error *err)
{
    struct request request = in->request;
    AUTO_LAUNCH struct launch launch = NO_LAUNCH;
    if (!names_workspace(in))
        return fail(err,
                    "cache warm needs --workspace DIR: what it installs reaches every repo, so "
                    "name a folder that you trust");
    if (!in->request.command.count)
        return fail(
            err,
            "cache warm needs a command, as in crewrt cache warm --workspace DIR -- bun install");
    request.purpose = PURPOSE_WARM;
    int status = launch_request(in->pool, in->caller, &request, &launch, err);
    if (!launch.parts)
        return -1;
    const struct host_facts *facts = launch.plan->facts;
    struct cache_use *use = launch_part(&launch, &cache_feature);
    strings temp = eviction_by_policy(in->pool, &facts->policy).temp;
    if (status == 0)
        status = housekeeping_confine(in->pool, facts, TIDY_EXPIRING, err);
    if (status == 0)
        status = base_publish(in->pool, &use->lease, launch.plan->cache, &temp, err);
    else if (status > 0)
        report_note("the command failed, so the shared base is unchanged");
    if (status != 0 && use->lease.record >= 0)
        base_discard(in->pool, &use->lease);
    return status;
}
