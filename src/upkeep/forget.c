/* The records go last, since they lead to the quarantines. After a failure they stay, so that a
 * second try finds all that the first did. */
#include "upkeep/forget.h"

#include <errno.h>

#include "base/fd.h"
#include "base/path.h"
#include "base/report.h"
#include "base/tree.h"
#include "draft/drop.h"
#include "plan/homes.h"
#include "records/runs.h"
#include "upkeep/expiry.h"
#include "upkeep/housekeeping.h"

/* While the claim is held, a new run of the repo waits. */
static int claim_repo(struct pool *pool, const struct host_facts *facts, int *claims,
                      struct error *err)
{
    AUTO_FOLDER struct folder state = NO_FOLDER;
    if (folder_open(pool, facts->state, false, &state, err) < 0)
        return err->code == ENOENT ? 0 : -1;
    /* If the disk has no room for the claims file, no run has made a claim. */
    if ((*claims = claims_open(&state, err)) < 0)
        return err->code == ENOSPC || err->code == EDQUOT ? 0 : -1;
    if (claim(*claims, CLAIM_REPO, facts->repo, F_WRLCK, false) == 0)
        return 0;
    if (errno != EAGAIN)
        return fail(err, "cannot lock %s: %m", facts->repo);
    return fail(err,
                "%s is in use, so nothing was removed; wait for its runs to end, or end them with "
                "crewrt stop --repo %s",
                facts->repo, facts->repo);
}

static void count(struct forgetting *f, const char *part, uint64_t bytes)
{
    json_int_t before = json_integer_value(json_object_get(f->removed, part));
    json_object_set_new(f->removed, part, json_integer(before + (json_int_t)bytes));
}

static void remove_part(struct pool *pool, struct forgetting *f, const char *part, const char *path)
{
    uint64_t bytes = 0;
    if (!path || (lstat(path = path_clean(pool, path), &(struct stat){0}) < 0 && errno == ENOENT))
        return;
    if (f->dry_run) {
        (void)tree_measure(AT_FDCWD, path, &bytes, "measuring");
    } else if (tree_remove(AT_FDCWD, path, &bytes, "removing") < 0 && errno != ENOENT) {
        report_notice("cannot remove all of %s: %m; " LOOK_FOR_OTHERS, path);
        f->failures++;
    }
    count(f, part, bytes);
}

static void remove_state(struct pool *pool, struct forgetting *f, const char *state,
                         const char *repo, const runs *own)
{
    strings quarantined = quarantine_names(pool, state);
    remove_part(pool, f, "homes", home_path(pool, state, repo, f->agent ? f->agent : ""));
    remove_part(pool, f, "copies", private_path(pool, state, repo, f->agent ? f->agent : ""));
    vec_each (run, own) {
        strings names = quarantines_of(pool, &quarantined, run->id);
        remove_part(pool, f, "copies", private_path_for_run(pool, state, run->id));
        vec_each (name, &names)
            remove_part(pool, f, "quarantine",
                        pool_printf(pool, "%s/" QUARANTINE "/%s", state, *name));
    }
    if (!f->agent)
        remove_part(pool, f, "logs",
                    pool_printf(pool, "%s/" LOGS "/%s", state, repo_key(pool, repo)));
    vec_each (run, own) {
        remove_part(pool, f, "logs", f->agent ? run->log : NULL);
        if (run->is_live && !f->failures)
            remove_part(pool, f, "records", pool_printf(pool, "%s" SOCKET_SUFFIX, run->path));
        if ((f->agent || run->is_live) && !f->failures)
            remove_part(pool, f, "records", run->path);
    }
    if (!f->agent && !f->failures)
        remove_part(pool, f, "records",
                    pool_printf(pool, "%s/" RUNS "/%s", state, repo_key(pool, repo)));
}

int repo_forget(struct pool *pool, const struct host_facts *facts, struct forgetting *f,
                struct error *err)
{
    struct eviction job = {.repo = facts->repo, .agent = f->agent, .dry_run = f->dry_run};
    AUTO_FD int claims = -1;
    runs all = {0}, own = {0};
    /* Drafts belong to no agent. They come first, since judging one needs its workspace. */
    if (claim_repo(pool, facts, &claims, err) < 0 ||
        (!f->agent &&
         drafts_forget(pool, facts, f->dry_run, &f->drafts, &f->kept_drafts, err) < 0) ||
        housekeeping_confine(pool, facts, TIDY_REPO_STATE, err) < 0 ||
        runs_list(pool, facts->state, LIST_LOGGED, facts->repo, &all, err) < 0)
        return -1;
    vec_each (run, &all)
        if (run_is_of(run, facts->repo, f->agent))
            vec_push(pool, &own, *run);
    remove_state(pool, f, facts->state, facts->repo, &own);
    int result = evict(pool, store_path(pool, facts->cache_root.path), &job, err);
    vec_each (item, &job.removed)
        count(f, "caches", item->bytes);
    vec_each (warning, &job.warnings)
        report_notice("%s", *warning);
    f->failures += job.warnings.count + job.in_use.count;
    return result;
}
