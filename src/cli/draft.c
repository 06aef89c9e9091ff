/* crewrt draft list, diff, apply and drop */
#include "cli/draft.h"

#include <stdio.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/path.h"
#include "draft/apply.h"
#include "draft/conflicts.h"
#include "draft/drop.h"
#include "draft/mounts.h"
#include "draft/patch.h"
#include "draft/path_set.h"

static const char *counted(struct pool *pool, size_t count, const char *thing)
{
    return pool_printf(pool, "%zu %s%s", count, thing, count == 1 ? "" : "s");
}

static json_t *draft_json(struct pool *pool, const struct draft *draft)
{
    return json_pack("{so so so so ss}", "name", json_text(draft->name), "repo",
                     json_text(draft->repo), "workspace", json_text(draft->workspace), "path",
                     json_text(draft->path), "created", format_time(pool, draft->created));
}

int verb_draft_list(const struct invocation *in, struct error *err)
{
    struct host_facts facts;
    drafts all = {0};
    int name_width = 4, repo_width = 4;
    if (host_facts_gather(in->pool, in->caller, &in->request, &facts, err) < 0 ||
        drafts_list(in->pool, facts.state, in->request.repo, &all, err) < 0)
        return -1;
    drafts_sweep(in->pool, facts.state, in->request.repo);
    vec_each (draft, &all) {
        name_width = MAX(name_width, (int)strlen(draft->name));
        repo_width = MAX(repo_width, (int)strlen(draft->repo));
    }
    json_auto_t *list = allocated(json_array());
    if (!in->json)
        print_line("%-*s  %-*s  %7s  %-20s  %-7s  %s", name_width, "NAME", repo_width, "REPO",
                   "CHANGES", "CREATED", "RUNNING", "WORKSPACE");
    vec_each (draft, &all) {
        int count = draft_count_changes(draft, err);
        bool running = draft_is_running(draft);
        json_t *row = draft_json(in->pool, draft);
        if (count < 0)
            report_warning("%s: %s", draft->name, err->text);
        json_object_set_new(row, "changes", count < 0 ? json_null() : json_integer(count));
        json_object_set_new(row, "running", json_boolean(running));
        json_array_append_new(list, row);
        if (!in->json)
            print_line("%-*s  %-*s  %7s  %-20s  %-7s  %s", name_width, draft->name, repo_width,
                       draft->repo, count < 0 ? "?" : pool_printf(in->pool, "%d", count),
                       json_field(row, "created"), running ? "yes" : "no", draft->workspace);
    }
    return in->json ? print_json(json_incref(list), err) : 0;
}

static bool options_name_data_root(const struct invocation *in, const struct host_facts *facts)
{
    return policy_get(&facts->policy, KEY_DATA_ROOT) &&
           (facts->data_root_from.layer >= LAYER_OPTION ||
            (facts->data_root_from.layer == LAYER_ADMIN && in->request.sources.config_dir));
}

/* The command that finds the same draft from the same folder. */
static const char *diff_command(const struct invocation *in, const struct host_facts *facts,
                                const struct draft *draft)
{
    struct pool *pool = in->pool;
    const char *text = "crewrt draft diff", *config_dir = in->request.sources.config_dir;
    if (config_dir)
        text = pool_printf(pool, "%s --config-dir %s", text, text_for_shell(pool, config_dir));
    if (options_name_data_root(in, facts))
        text = pool_printf(pool, "%s --data-root %s", text,
                           text_for_shell(pool, facts->data_root.path));
    if (in->request.repo || policy_get(&facts->policy, KEY_WORKSPACE))
        text = pool_printf(pool, "%s --repo %s", text, facts->repo);
    return pool_printf(pool, "%s %s", text, draft->name);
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

static int take_draft(const struct invocation *in, struct host_facts *facts, struct draft *out,
                      struct error *err)
{
    if (!in->operands.count)
        return fail(err, "name a draft; crewrt draft list shows them");
    return draft_named(in, in->operands.items[0], facts, out, err);
}

/* As in git, a path starts from the current folder. Outside the workspace it starts from the top.
 * Only the text counts, since the draft's links are not the checkout's. */
static int take_paths(const struct invocation *in, const char *workspace, strings *out,
                      struct error *err)
{
    const char *cwd = in->caller->cwd;
    const char *start = cwd && path_below(cwd, workspace) ? cwd : workspace;
    for (size_t i = 1; i < in->operands.count; i++) {
        const char *typed = in->operands.items[i], *path = *typed == '/' ? "/" : start;
        strings parts = text_split(in->pool, typed, '/');
        vec_each (part, &parts)
            path =
                same(*part, "..") ? path_parent(in->pool, path) : path_join(in->pool, path, *part);
        if (!*typed || !path_below(path, workspace))
            return fail(err, "'%s' is not a path in the workspace %s", typed, workspace);
        vec_each (part, &parts)
            if (is_git_name(*part))
                return fail(err, "%s is git's own; commits come by git fetch crewrt::NAME", typed);
        vec_push(in->pool, out, path_below(path, workspace));
    }
    vec_sort(out, compare_paths);
    return 0;
}

/* Without its workspace, a draft can still be looked at. */
static int begin_changes(const struct invocation *in, struct host_facts *facts,
                         const struct draft *draft, bool needs_checkout, struct changes *out,
                         struct error *err)
{
    struct plan *plan = NULL;
    *out = (struct changes){in->pool, draft, .diff_command = diff_command(in, facts, draft),
                            .git_address = git_address(in, facts, draft)};
    if (needs_checkout || facts->workspace.presence != PATH_MISSING) {
        plan = pool_alloc(in->pool, sizeof(*plan));
        if (complete_offline(in->pool, facts, NULL, err) < 0 ||
            draft_check_workspace(draft, facts->workspace.path, err) < 0 ||
            plan_make(in->pool, facts, plan, err) < 0)
            return -1;
    }
    if (take_paths(in, draft->workspace, &out->named, err) < 0)
        return -1;
    return marks_gather(in->pool, draft, plan, &out->marks, err);
}

static json_t *change_json(const struct change *change)
{
    return json_pack("{so ss sb sb sb}", "path", json_text(change->now.path), "change",
                     change_name(change), "watched", change->watched, "protected", change->barred,
                     "ignored", change->now.state.ignored_at != 0);
}

static void print_change(const struct change *change)
{
    print_line("%-8s  %-9s  %s", change_name(change),
               change->barred    ? "protected"
               : change->watched ? "watched"
                                 : "",
               change->now.path);
}

/* A JSON text is made from a C string, which would end at the first NUL of the patch. */
static json_t *patch_json(struct pool *pool, const buffer *patch)
{
    buffer text = {0};
    vec_each (c, patch)
        buffer_add(pool, &text, *c ? c : "\\x00", *c ? 1 : 4);
    return json_text(buffer_text(&text));
}

/* On a terminal, only tabs and the ends of lines stay as they are. */
static void print_patch(struct pool *pool, const buffer *patch)
{
    report_progress(NULL, 0);
    if (!isatty(STDOUT_FILENO)) {
        (void)fwrite(buffer_text(patch), 1, patch->count, stdout);
        return;
    }
    for (size_t at = 0, length; at < patch->count; at += length + 1) {
        const char *text = patch->items + at;
        length = strcspn(text, "\t\n");
        (void)fputs(text_printable(pool, pool_strndup(pool, text, length)), stdout);
        (void)(text[length] ? putchar(text[length]) : fputs("\\x00", stdout));
    }
}

struct listing {
    const struct invocation *in;
    struct changes changes;
};

static int print_one(const struct listing *l, const struct change *change, json_t *list,
                     struct error *err)
{
    AUTO_POOL struct pool pool = {0};
    buffer patch = {0};
    if (l->in->patch && patch_make(&pool, &l->changes, change, &patch, err) < 0)
        return -1;
    if (l->in->json) {
        json_t *row = change_json(change);
        if (l->in->patch)
            json_object_set_new(row, "patch", patch_json(&pool, &patch));
        json_array_append_new(list, row);
    } else if (l->in->patch) {
        if (change->watched || change->barred)
            print_line("# %s: %s", change->barred ? "protected" : "watched", change->now.path);
        print_patch(&pool, &patch);
    } else {
        print_change(change);
    }
    return 0;
}

static int print_diff(void *context, struct error *err)
{
    struct listing *l = context;
    const struct invocation *in = l->in;
    json_auto_t *list = allocated(json_array());
    if (changes_find(&l->changes, err) < 0)
        return -1;
    vec_each (change, &l->changes.list)
        if (change_name(change) && print_one(l, change, list, err) < 0)
            return -1;
    if (in->json && print_json(json_incref(list), err) < 0)
        return -1;
    if (l->changes.ignored)
        (in->json || in->patch ? report_note : print_line)(
            "%s in ignored paths; to see or apply such a path, name it",
            counted(in->pool, l->changes.ignored, "change"));
    return 0;
}

int verb_draft_diff(const struct invocation *in, struct error *err)
{
    struct host_facts facts;
    struct draft draft;
    struct listing listing = {in};
    if (take_draft(in, &facts, &draft, err) < 0 ||
        begin_changes(in, &facts, &draft, false, &listing.changes, err) < 0)
        return -1;
    listing.changes.count_ignored = true;
    const struct job job = {print_diff,
                            NULL,
                            &listing,
                            {{draft.path, REACH_READ}, {draft.workspace, REACH_READ}, PATCH_REACH}};
    return worker_run(&job, err);
}

static int print_applied(const struct apply *apply, const char *kept, struct error *err)
{
    const struct invocation *in = apply->context;
    const struct changes *changes = &apply->changes;
    json_auto_t *list = allocated(json_array());
    strings barred = {0};
    vec_each (change, &changes->list) {
        if (!change_name(change))
            continue;
        if (change->barred)
            vec_push(in->pool, &barred, change->now.path);
        else if (in->json)
            json_array_append_new(list, change_json(change));
        else
            print_change(change);
    }
    (void)fflush(stdout);
    if (barred.count)
        report_notice("left out, as protected or denied: %s; the draft keeps them in %s",
                      first_few(in->pool, barred),
                      draft_part(in->pool, changes->draft, DRAFT_TREE));
    report_note("applied %s to %s%s%s", counted(in->pool, changes->listed - barred.count, "change"),
                changes->draft->workspace,
                kept ? "; until the draft is dropped, the old files are in " : "",
                kept ? kept : "");
    return in->json ? print_json(json_incref(list), err) : 0;
}

int verb_draft_apply(const struct invocation *in, struct error *err)
{
    struct host_facts facts;
    struct draft draft;
    struct apply apply = {.reviewed = in->reviewed, .tell = print_applied, .context = in};
    if (take_draft(in, &facts, &draft, err) < 0)
        return -1;
    AUTO_FD int lock = draft_lock_to_change(in->pool, &draft, err);
    if (lock < 0 || begin_changes(in, &facts, &draft, true, &apply.changes, err) < 0)
        return -1;
    return draft_apply(&apply, err);
}

static int take_idle(const struct invocation *in, const struct host_facts *facts, const char *name,
                     drafts *named, struct error *err)
{
    struct draft draft;
    vec_each (earlier, named)
        if (same(earlier->name, name))
            return 0;
    if (draft_in_repo(in->pool, facts, name, &draft, err) < 0)
        return -1;
    vec_push(in->pool, named, draft);
    AUTO_FD int lock = draft_lock_to_change(in->pool, &draft, err);
    return lock < 0 ? -1 : 0;
}

/* Every name is checked before the first draft goes. */
int verb_draft_drop(const struct invocation *in, struct error *err)
{
    struct host_facts facts;
    drafts named = {0};
    if (!in->operands.count)
        return fail(err, "name a draft; crewrt draft list shows them");
    if (host_facts_gather(in->pool, in->caller, &in->request, &facts, err) < 0)
        return -1;
    drafts_sweep(in->pool, facts.state, facts.repo);
    vec_each (name, &in->operands)
        if (take_idle(in, &facts, *name, &named, err) < 0)
            return -1;
    json_auto_t *list = allocated(json_array());
    vec_each (draft, &named) {
        if (draft_drop(in->pool, draft, err) < 0)
            return -1;
        json_array_append_new(list, draft_json(in->pool, draft));
        if (!in->json)
            print_line("dropped %s", draft->name);
    }
    return in->json ? print_json(json_incref(list), err) : 0;
}

void draft_print_summary(const struct invocation *in, const struct plan *plan)
{
    const struct draft *draft = plan->draft;
    struct error err;
    if (in->verbosity == VERBOSITY_QUIET)
        return;
    int count = draft_count_changes(draft, &err);
    if (count < 0) {
        report_warning("cannot count the changes in the draft %s: %s", draft->name, err.text);
        return;
    }
    const char *address = git_address(in, plan->facts, draft);
    report_note("the draft %s has %s; next: %s, then apply or drop it%s", draft->name,
                counted(in->pool, (size_t)count, "change"), diff_command(in, plan->facts, draft),
                address ? pool_printf(in->pool, ", or git fetch %s BRANCH", address) : "");
}
