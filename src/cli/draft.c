/* crewrt draft list, drop and restore, and the last line of a run */
#include "cli/draft.h"

#include <stdio.h>

#include "base/child.h"
#include "base/fd.h"
#include "draft/drop.h"
#include "draft/mounts.h"
#include "draft/open.h"

static json_t *draft_json(struct pool *pool, const struct draft *draft)
{
    return json_pack("{so so so so ss}", "name", json_text(draft->name), "repo",
                     json_text(draft->repo), "workspace", json_text(draft->workspace), "path",
                     json_text(draft->path), "created", format_time(pool, draft->created));
}

/* In the table, a count is right-aligned. */
static json_t *count_json(const struct invocation *in, int count)
{
    if (in->json)
        return count < 0 ? json_null() : json_integer(count);
    return count < 0 ? json_sprintf("%7s", "?") : json_sprintf("%7d", count);
}

int verb_draft_list(const struct invocation *in, struct error *err)
{
    drafts all = {0};
    if (drafts_list(in->pool, in->facts->state, in->request.repo, &all, err) < 0)
        return -1;
    drafts_sweep(in->pool, in->facts->state, in->request.repo);
    dropped_expire_later(in->pool, in->facts, NULL);
    json_auto_t *list = allocated(json_array());
    vec_each (draft, &all) {
        struct work_left left = draft_work_left(in->facts, draft, false, err);
        json_t *row = draft_json(in->pool, draft);
        if (left.commits < 0)
            report_warning("%s: %s", draft->name, err->text);
        json_object_set_new(row, "changes", count_json(in, left.changes));
        json_object_set_new(row, "commits", count_json(in, left.commits));
        json_object_set_new(row, "running", json_boolean(draft_is_running(draft)));
        json_array_append_new(list, row);
    }
    int result = print_rows(
        in, list, WORDS("name", "repo", "changes", "commits", "created", "running", "workspace"),
        err);
    drafts dropped = dropped_list(in->pool, in->facts->state, in->request.repo);
    (void)fflush(stdout);
    vec_each (draft, &dropped)
        report_note("the dropped draft %s of %s can still be restored", draft->name, draft->repo);
    return result;
}

static bool options_name_data_root(const struct invocation *in, const struct host_facts *facts)
{
    return policy_get(&facts->policy, KEY_DATA_ROOT) &&
           (facts->data_root_from.layer >= LAYER_OPTION ||
            (facts->data_root_from.layer == LAYER_ADMIN && in->request.sources.config_dir));
}

const char *draft_address(const struct invocation *in, const struct host_facts *facts,
                          const struct draft *draft)
{
    struct pool *pool = in->pool;
    const char *text = "", *config_dir = in->request.sources.config_dir;
    if (config_dir)
        text = pool_printf(pool, "%s--config-dir %s ", text, text_for_shell(pool, config_dir));
    if (options_name_data_root(in, facts))
        text = pool_printf(pool, "%s--data-root %s ", text,
                           text_for_shell(pool, facts->data_root.path));
    if (in->request.repo || policy_get(&facts->policy, KEY_WORKSPACE))
        text = pool_printf(pool, "%s--repo %s ", text, facts->repo);
    return pool_printf(pool, "%s%s", text, draft->name);
}

/* Git gives its helper no options, so the draft's folder has to tell it the data root. */
static const char *git_address(const struct invocation *in, const struct host_facts *facts,
                               const struct draft *draft)
{
    if (!facts->git.dir)
        return NULL;
    if (options_name_data_root(in, facts))
        return pool_printf(in->pool, "crewrt::%s", text_for_shell(in->pool, draft->path));
    return pool_printf(in->pool, "crewrt::%s/%s", draft->repo, draft->name);
}

/* With --now, a name may also be that of a draft that has been dropped already. */
static int take_idle(const struct invocation *in, const char *name, drafts *named,
                     struct error *err)
{
    struct draft live, *draft = &live;
    vec_each (earlier, named)
        if (same(earlier->name, name))
            return 0;
    if (draft_in_repo(in->pool, in->facts, name, &live, err) < 0 &&
        !(in->now && (draft = dropped_find(in->pool, in->facts, name))))
        return -1;
    AUTO_FD int lock = draft_lock(in->pool, draft, LOCK_TO_DROP, err);
    vec_push(in->pool, named, *draft);
    return lock < 0 ? -1 : 0;
}

static int drop_all(const struct invocation *in, const drafts *named, struct error *err)
{
    json_auto_t *list = allocated(json_array());
    vec_each (draft, named) {
        int kept = draft_drop(in->pool, in->facts, draft, in->now, err);
        if (kept < 0)
            return -1;
        json_t *row = draft_json(in->pool, draft);
        json_object_set_new(row, "restorable",
                            kept == DROP_UNJUDGED ? json_null() : json_boolean(kept));
        json_array_append_new(list, row);
        if (!in->json)
            print_line("dropped %s", draft->name);
        (void)fflush(stdout);
        const char *address = draft_address(in, in->facts, draft);
        if (kept)
            report_notice("%sthe draft %s has work left%s for seven days, crewrt draft restore %s "
                          "brings it back",
                          kept == DROP_KEPT ? "" : "if ", draft->name,
                          kept == DROP_KEPT ? ";" : ", then", address);
        else if (in->now && dropped_find(in->pool, in->facts, draft->name))
            report_notice("an earlier draft named %s can still be restored; crewrt draft drop "
                          "--now %s removes that too",
                          draft->name, address);
    }
    return in->json ? print_json(json_incref(list), err) : 0;
}

/* Every name is checked before the first draft goes. */
int verb_draft_drop(const struct invocation *in, struct error *err)
{
    drafts named = {0};
    if (!in->operands.count)
        return fail(err, "name a draft; crewrt draft list shows them");
    drafts_sweep(in->pool, in->facts->state, in->facts->repo);
    vec_each (name, &in->operands)
        if (take_idle(in, *name, &named, err) < 0)
            return -1;
    int result = drop_all(in, &named, err);
    dropped_expire_later(in->pool, in->facts, NULL);
    return result;
}

int verb_draft_restore(const struct invocation *in, struct error *err)
{
    if (in->operands.count != 1)
        return fail(err, "name one draft to restore");
    drafts_sweep(in->pool, in->facts->state, in->facts->repo);
    struct draft *draft = dropped_find(in->pool, in->facts, in->operands.items[0]);
    if (!draft)
        return fail(err,
                    "the repo %s has no dropped draft %.200s; only one with work left is kept, for "
                    "seven days",
                    in->facts->repo, in->operands.items[0]);
    if (draft_restore(in->pool, in->facts, draft, err) < 0)
        return -1;
    if (in->json)
        return print_json(json_pack("[o]", draft_json(in->pool, draft)), err);
    print_line("restored %s", draft->name);
    return 0;
}

void draft_print_summary(const struct invocation *in, const struct plan *plan)
{
    const struct draft *draft = draft_of(plan);
    struct pool *pool = in->pool;
    struct error err;
    if (in->verbosity == VERBOSITY_QUIET)
        return;
    struct work_left left = draft_work_left(plan->facts, draft, false, &err);
    if (left.commits < 0)
        report_warning("cannot count the %s in the draft %s: %s",
                       left.changes < 0 ? "changes" : "commits", draft->name, err.text);
    if (left.changes < 0)
        return;
    const char *address = git_address(in, plan->facts, draft);
    report_note("the draft %s has %s%s; next: crewrt draft diff %s, then apply or drop it%s",
                draft->name, counted(pool, (size_t)left.changes, "change"),
                left.commits > 0 || (address && !left.commits)
                    ? pool_printf(pool, " and %s", counted(pool, (size_t)left.commits, "commit"))
                    : "",
                draft_address(in, plan->facts, draft),
                address ? pool_printf(pool, ", or git fetch %s BRANCH", address) : "");
}
