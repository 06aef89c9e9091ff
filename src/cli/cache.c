/* The verbs crewrt cache path, list, clean, gc and warm. */
#include <sys/param.h>

#include "base/text.h"
#include "cache/cache.h"
#include "cli/verbs.h"
#include "records/runs.h"
#include "upkeep/expiry.h"
#include "upkeep/housekeeping.h"

int verb_cache_path(const struct invocation *in, struct error *err)
{
    struct cache_id id = cache_of(in->pool, in->facts);
    if (policy_number(&in->facts->policy, KEY_CACHE_MODE) == CACHE_THROWAWAY)
        report_warning("cache.mode is throwaway, so runs do not use this folder");
    else if (cache_inspect(in->pool, &id, err) < 0)
        report_warning("runs cannot use this cache: %s", err->text);
    print_line("%s", cache_path(in->pool, &id));
    return 0;
}

/* A cache's entry also has the size of its repo's homes and private copies. */
static json_t *entry_json(struct pool *pool, const struct cache_entry *entry,
                          const cache_entries *all)
{
    const struct cache_id *id = &entry->id;
    uint64_t homes = 0;
    vec_each (other, all)
        if (id->repo && other->kind != ENTRY_CACHE && same(other->id.repo, id->repo))
            homes += other->bytes;
    return json_pack("{so so sb so sI ss sb sI}", "repo", json_text(id->repo), "agent",
                     json_text(id->agent), "base", !id->repo, "path",
                     json_text(cache_path(pool, id)), "size", (json_int_t)entry->bytes, "last_use",
                     format_time(pool, entry->used.tv_sec), "in_use", entry->in_use, "home_size",
                     (json_int_t)homes);
}

static json_t *home_json(struct pool *pool, const struct cache_entry *entry)
{
    return json_pack("{ss so so sI ss}", "home", entry->kind == ENTRY_HOMES ? "homes" : "private",
                     "repo", json_text(strstr(entry->id.key, ":+") ? NULL : entry->id.repo), "path",
                     json_text(entry->tree), "size", (json_int_t)entry->bytes, "last_use",
                     format_time(pool, entry->used.tv_sec));
}

/* Homes are listed only with --all, since programs take each element for a cache. */
static int print_list(struct pool *pool, const cache_entries *entries, bool all, struct error *err)
{
    json_t *list = allocated(json_array());
    vec_each (entry, entries)
        if (entry->kind == ENTRY_CACHE)
            json_array_append_new(list, entry_json(pool, entry, entries));
        else if (all)
            json_array_append_new(list, home_json(pool, entry));
    return print_json(list, err);
}

static void print_table(struct pool *pool, const cache_entries *entries,
                        const struct eviction *limits)
{
    int width = 4;
    bool has_homes = false;
    vec_each (entry, entries)
        width = MAX(width, (int)strlen(entry_name(pool, entry)));
    print_line("%-*s  %7s  %-20s  %s", width, "REPO", "SIZE", "LAST USE", "IN USE");
    vec_each (entry, entries) {
        const char *last = entry->in_use ? "yes" : "no";
        if (entry->kind != ENTRY_CACHE && !has_homes)
            print_paragraph(pool_printf(pool, "%-*s  %7s  %-20s  %s", width, "", "SIZE", "LAST USE",
                                        "KEPT BY GC"));
        if ((has_homes = entry->kind != ENTRY_CACHE))
            last = format_size(pool, entry->bytes -
                                         MIN(entry->bytes, remakable_bytes(pool, limits, entry)));
        print_line("%-*s  %7s  %-20s  %s", width, entry_name(pool, entry),
                   format_size(pool, entry->bytes), format_time(pool, entry->used.tv_sec), last);
    }
}

int verb_cache_list(const struct invocation *in, struct error *err)
{
    cache_entries entries = {0};
    if (housekeeping_confine(in->pool, in->facts, TIDY_EXPIRING, err) < 0)
        return -1;
    struct eviction limits = eviction_by_policy(in->pool, in->facts);
    struct storage storage = {.state = in->facts->state};
    if (storage_open(in->pool, cache_of(in->pool, in->facts).store, &storage, err) < 0)
        return -1;
    int result = storage_list(in->pool, &storage, &entries, err);
    folder_close(&storage.store);
    if (result < 0)
        return -1;
    if (!in->json)
        print_table(in->pool, &entries, &limits);
    return in->json ? print_list(in->pool, &entries, in->all, err) : 0;
}

/* `lost` is an object for gc's JSON, which this releases, or else NULL. */
static int evict_and_print(struct pool *pool, const struct host_facts *facts, struct eviction *job,
                           json_t *lost, struct error *err)
{
    int result = evict(pool, cache_of(pool, facts).store, job, err);
    json_auto_t *removed = allocated(json_array()), *gone = lost;
    uint64_t total = 0;
    vec_each (warning, &job->warnings)
        report_warning("%s", *warning);
    vec_each (item, &job->removed) {
        total += item->bytes;
        if (lost)
            add_row(removed, "{so ss sI}", "what", json_text(item->what), "why", item->why, "size",
                    (json_int_t)item->bytes);
        else
            print_line("%s %s (%s, %s)", job->dry_run ? "would remove" : "removed", item->what,
                       item->why, format_size(pool, item->bytes));
    }
    if (lost)
        return result < 0
                   ? -1
                   : print_json(json_pack("{sb sO sI so so sO}", "dry_run", job->dry_run, "removed",
                                          removed, "freed", (json_int_t)total, "size",
                                          job->max_size == UINT64_MAX
                                              ? json_null()
                                              : json_integer((json_int_t)job->left),
                                          "in_use", json_texts(&job->in_use), "lost", gone),
                                err);
    vec_each (name, &job->in_use)
        print_line("kept %s (in use)", *name);
    if (job->left > job->max_size)
        print_line("%s stays, which is over max-size; see crewrt cache list",
                   format_size(pool, job->left));
    print_line("%s %s", job->dry_run ? "would free" : "freed", format_size(pool, total));
    return result;
}

int verb_cache_clean(const struct invocation *in, struct error *err)
{
    if (housekeeping_confine(in->pool, in->facts, TIDY_EXPIRING, err) < 0)
        return -1;
    struct eviction job = {.all = in->all, .repo = in->facts->repo};
    job.agent = in->request.agent ? cache_of(in->pool, in->facts).agent : NULL;
    return evict_and_print(in->pool, in->facts, &job, NULL, err);
}

/* Lost repos are only listed: a home may hold a login, and a disk may just be unmounted. */
int verb_cache_gc(const struct invocation *in, struct error *err)
{
    if (housekeeping_confine(in->pool, in->facts, TIDY_EXPIRING, err) < 0)
        return -1;
    struct eviction job = eviction_by_policy(in->pool, in->facts);
    json_t *lost = in->json ? allocated(json_object()) : NULL;
    job.dry_run = in->dry_run;
    if (!in->dry_run)
        state_tidy(in->pool, in->facts, false);
    strings repos = runs_list_repos(in->pool, in->facts->state);
    vec_each (repo, &repos) {
        const char *workspace = repo_lost_workspace(in->pool, in->facts->state, *repo);
        if (workspace && lost)
            json_object_set_new(lost, *repo, json_text(workspace));
        else if (workspace)
            print_line("the workspace %s is gone; to remove what is kept for it, crewrt forget "
                       "--repo %s",
                       workspace, *repo);
    }
    return evict_and_print(in->pool, in->facts, &job, lost, err);
}

int verb_cache_warm(const struct invocation *in, struct error *err)
{
    if (!flag_given(in, KEY_WORKSPACE))
        return fail(err,
                    "cache warm needs --workspace DIR: what it installs reaches every repo, so "
                    "name a folder that you trust");
    if (!in->request.command.count)
        return fail(
            err,
            "cache warm needs a command, as in crewrt cache warm --workspace DIR -- bun install");
    return cache_warm(in->pool, in->caller, in->request, err);
}
