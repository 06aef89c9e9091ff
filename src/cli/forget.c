/* crewrt forget */
#include <errno.h>

#include "base/fd.h"
#include "base/text.h"
#include "base/tree.h"
#include "cache/cache.h"
#include "cli/verbs.h"
#include "draft/drop.h"
#include "records/records.h"
#include "upkeep/housekeeping.h"
#include "upkeep/repos.h"

struct forgetting {
    const struct invocation *in;
    struct host_facts facts;
    json_t *removed; /* {what: bytes} */
    strings drafts, kept_drafts;
    size_t failures;
};

static int fail_in_use(const char *repo, struct error *err)
{
    return fail(err,
                "%s is in use, so nothing was removed; wait for its runs to end, or end them with "
                "crewrt stop --repo %s",
                repo, repo);
}

/* While the claim is held, a new run of the repo waits. */
static int claim_repo(struct forgetting *f, int *claims, struct error *err)
{
    AUTO_FOLDER struct folder state = NO_FOLDER;
    const char *repo = f->facts.repo;
    if (folder_open(f->in->pool, f->facts.state, false, &state, err) < 0 && err->code != ENOENT)
        return -1;
    if (state.fd >= 0 && (*claims = claims_open(&state, err)) < 0 && err->code != ENOSPC &&
        err->code != EDQUOT)
        return -1; /* but with no room for that file, no run has made a claim */
    if (*claims >= 0 && claim(*claims, CLAIM_REPO, repo, F_WRLCK, false) < 0)
        return errno == EAGAIN ? fail_in_use(repo, err) : fail(err, "cannot lock %s: %m", repo);
    return 0;
}

static void count(struct forgetting *f, const char *what, uint64_t bytes)
{
    json_int_t before = json_integer_value(json_object_get(f->removed, what));
    json_object_set_new(f->removed, what, json_integer(before + (json_int_t)bytes));
}

/* After a failure the records stay, so that a second try finds all that the first did. */
static void remove_parts(struct forgetting *f, const repo_parts *parts)
{
    static const char *const names[] = {[PART_HOMES] = "homes",
                                        [PART_COPIES] = "copies",
                                        [PART_QUARANTINE] = "quarantine",
                                        [PART_LOGS] = "logs",
                                        [PART_RECORDS] = "records"};
    vec_each (part, parts) {
        uint64_t bytes = 0;
        if (f->failures && part->kind == PART_RECORDS)
            continue;
        if (f->in->dry_run) {
            (void)tree_measure(AT_FDCWD, part->path, &bytes, "measuring");
        } else if (tree_remove(AT_FDCWD, part->path, &bytes, "removing") < 0 && errno != ENOENT) {
            report_notice("cannot remove all of %s: %m; look for a mount or another user's files "
                          "in it",
                          part->path);
            f->failures++;
        }
        count(f, names[part->kind], bytes);
    }
}

static int remove_caches(struct forgetting *f, struct error *err)
{
    struct eviction job = {
        .repo = f->facts.repo, .agent = f->in->request.agent, .dry_run = f->in->dry_run};
    int result = evict(f->in->pool, cache_of(f->in->pool, &f->facts).store, &job, err);
    vec_each (item, &job.removed)
        count(f, "caches", item->bytes);
    vec_each (warning, &job.warnings)
        report_notice("%s", *warning);
    f->failures += job.warnings.count + job.in_use.count;
    return result;
}

static int print_result(const struct forgetting *f, struct error *err)
{
    const char *did = f->in->dry_run ? "would remove" : "removed", *repo = f->facts.repo, *what;
    json_t *bytes;
    if (f->in->json)
        return print_json(json_pack("{ss sb sO so so}", "repo", repo, "dry_run", f->in->dry_run,
                                    "removed", f->removed, "drafts", json_texts(&f->drafts),
                                    "kept_drafts", json_texts(&f->kept_drafts)),
                          err);
    json_object_foreach (f->removed, what, bytes)
        print_line("%s the %s of %s (%s)", did, what, repo,
                   format_size(f->in->pool, (uint64_t)json_integer_value(bytes)));
    vec_each (name, &f->drafts)
        print_line("%s the draft %s, which holds no work", did, *name);
    vec_each (name, &f->kept_drafts)
        print_line(
            "kept the draft %s, which may hold work; to remove it, crewrt draft drop --now --repo "
            "%s %s",
            *name, repo, *name);
    if (!json_object_size(f->removed) && !f->drafts.count && !f->kept_drafts.count)
        print_line("nothing is kept for %s under %s", repo, f->facts.data_root.path);
    return 0;
}

int verb_forget(const struct invocation *in, struct error *err)
{
    json_auto_t *removed = allocated(json_object());
    struct forgetting f = {in, .removed = removed};
    AUTO_FD int claims = -1;
    repo_parts parts = {0};
    if (!in->request.repo)
        return fail(err, "forget needs --repo ID; crewrt ps --all and crewrt cache list show them");
    if (host_facts_gather(in->pool, in->caller, &in->request, &f.facts, err) < 0 ||
        claim_repo(&f, &claims, err) < 0)
        return -1;
    /* Drafts belong to no agent. They come first, since judging one needs its workspace. */
    if (!in->request.agent &&
        drafts_forget(in->pool, &f.facts, in->dry_run, &f.drafts, &f.kept_drafts, err) < 0)
        return -1;
    if (housekeeping_confine(in->pool, &f.facts, TIDY_REPO_STATE, err) < 0 ||
        repo_parts_list(in->pool, f.facts.state, f.facts.repo, in->request.agent, &parts, err) < 0)
        return -1;
    remove_parts(&f, &parts);
    if (remove_caches(&f, err) < 0 || print_result(&f, err) < 0)
        return -1;
    return f.failures ? fail(err, "some of %s is left; mend that, and try again", f.facts.repo) : 0;
}
