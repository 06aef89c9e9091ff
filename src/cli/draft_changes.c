/* crewrt draft diff, apply and update */
#include "cli/draft.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/tree.h"
#include "draft/open.h"
#include "draft/patch.h"
#include "draft/transfer.h"

/* With `lock`, the changes are to be made, which takes the draft's lock and a checkout. */
static int open_changes(const struct invocation *in, int *lock, struct changes *out,
                        struct error *err)
{
    struct host_facts *facts = pool_alloc(in->pool, sizeof(*facts));
    struct draft *draft = pool_alloc(in->pool, sizeof(*draft));
    if (!in->operands.count)
        return fail(err, "name a draft; crewrt draft list shows them");
    if (draft_open(in->pool, in->caller, in->request, in->operands.items[0], facts, draft, err) <
            0 ||
        (lock && (*lock = draft_lock(in->pool, draft, LOCK_TO_CHANGE, err)) < 0))
        return -1;
    const strings paths = {in->operands.items + 1, in->operands.count - 1};
    *out = (struct changes){in->pool, draft, .address = draft_address(in, facts, draft)};
    return changes_prepare(out, facts, &paths, lock != NULL, err);
}

static json_t *change_json(const struct change *change)
{
    return json_pack("{so ss sb sb sb sb}", "path", json_text(change->now.path), "change",
                     change_name(change), "watched", change->watched, "protected", change->barred,
                     "ignored", change->now.state.ignored != 0, "clash",
                     change->outcome == CHANGE_CLASH);
}

static const char *mark_of(const struct change *change)
{
    return change->barred                    ? "protected"
           : change->watched                 ? "watched"
           : change->outcome == CHANGE_CLASH ? "clash"
                                             : "";
}

static void print_change(const struct change *change)
{
    print_line("%-8s  %-9s  %s", change_name(change), mark_of(change), change->now.path);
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

struct diff_job {
    const struct invocation *in;
    struct changes changes;
    const char *scratch; /* for --patch and --stat */
};

/* Git prints "ADDED\tDELETED\tPATH": dashes for a binary file, and twice for a change of type. */
static int add_line_counts(const struct diff_job *l, const struct change *change, json_t *row,
                           struct error *err)
{
    json_int_t added = 0, deleted = 0;
    buffer text;
    if (patches_summarize(&l->changes, change, &text, err) < 0)
        return -1;
    strings lines = text_split(l->in->pool, buffer_text(&text), '\n');
    vec_each (line, &lines) {
        char *rest;
        added += strtoll(*line, &rest, 10);
        deleted += strtoll(rest, NULL, 10);
    }
    return json_object_update_new(row,
                                  json_pack("{sI sI}", "insertions", added, "deletions", deleted));
}

static int print_one(const struct diff_job *l, const struct change *change, json_t *list,
                     struct error *err)
{
    AUTO_POOL struct pool pool = {0};
    if (l->in->json) {
        json_t *row = change_json(change);
        json_array_append_new(list, row);
        if (l->in->patch)
            json_object_set_new(row, "patch", patch_json(&pool, &change->patch));
        return l->in->stat ? add_line_counts(l, change, row, err) : 0;
    }
    if (l->in->patch && *mark_of(change))
        print_line("# %s: %s", mark_of(change), change->now.path);
    if (l->in->patch)
        print_patch(&pool, &change->patch);
    else if (!l->in->stat)
        print_change(change);
    return 0;
}

static int print_diff(void *context, struct error *err)
{
    struct diff_job *l = context;
    const struct invocation *in = l->in;
    json_auto_t *list = allocated(json_array());
    bool binary = in->patch && (in->json || !isatty(STDOUT_FILENO));
    buffer summary = {0};
    if (changes_find(&l->changes, err) < 0 ||
        (l->scratch && patches_make(&l->changes, l->scratch, binary, err) < 0) ||
        (in->stat && !in->json && patches_summarize(&l->changes, NULL, &summary, err) < 0))
        return -1;
    print_patch(in->pool, &summary);
    vec_each (change, &l->changes.list)
        if (change_name(change) && print_one(l, change, list, err) < 0)
            return -1;
    if (in->json && print_json(json_incref(list), err) < 0)
        return -1;
    if (l->changes.undone.count)
        report_notice("the draft has undone what update brought to %s; to see that, name the path",
                      first_few(in->pool, l->changes.undone));
    if (l->changes.ignored)
        (in->json || in->patch ? report_note : print_line)(
            "%s in ignored paths; to see or apply such a path, name it",
            counted(in->pool, l->changes.ignored, "change"));
    return 0;
}

static void remove_scratch(void *context)
{
    const struct diff_job *l = context;
    if (l->scratch)
        (void)tree_discard(AT_FDCWD, l->scratch);
}

int verb_draft_diff(const struct invocation *in, struct error *err)
{
    struct diff_job l = {in};
    if (in->patch && in->stat)
        return fail(err, "give --patch or --stat, not both");
    if (open_changes(in, NULL, &l.changes, err) < 0)
        return -1;
    const char *folder = l.changes.draft->path;
    if ((in->patch || in->stat) &&
        !(l.scratch = mkdtemp(pool_printf(in->pool, "%s/scratch-XXXXXX", folder))))
        return fail(err, "cannot write in %s: %m", folder);
    int result =
        worker_run(&(struct job){print_diff, remove_scratch, &l, l.changes.git, {l.scratch}}, err);
    remove_scratch(&l);
    return result;
}

static void note_update(const struct transfer *update, const strings *clashes)
{
    const struct changes *changes = update->changes;
    report_note("brought %s into the draft %s%s%s",
                counted(changes->pool, changes->listed, "change"), changes->draft->name,
                update->moved.count ? ", and moved up " : "",
                first_few(changes->pool, update->moved));
    if (clashes->count)
        report_notice(
            "settle the clash in %s in a run in the draft: remove the conflict markers, or "
            "else the checkout's version beside it, whose name ends in " BESIDE,
            first_few(changes->pool, *clashes));
}

static int print_applied(const struct transfer *apply, struct error *err)
{
    const struct invocation *in = apply->context;
    const struct changes *changes = apply->changes;
    json_auto_t *list = allocated(json_array());
    strings barred = {0}, clashes = {0};
    vec_each (change, &changes->list) {
        if (change->outcome == CHANGE_CLASH && !change->barred)
            vec_push(in->pool, &clashes, change->now.path);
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
    vec_each (top, &changes->left_tops)
        if (changes_include(changes, *top))
            report_notice("%s/.git stays, though the other side has removed that repository", *top);
    if (changes->ignored)
        report_note("left %s%s", counted(in->pool, changes->ignored, "ignored path"),
                    is_apply(changes) ? "; to apply such a path, name it" : "");
    if (!is_apply(changes))
        note_update(apply, &clashes);
    else
        report_note("applied %s to %s%s%s",
                    counted(in->pool, changes->listed - barred.count, "change"),
                    changes->draft->workspace,
                    apply->kept ? "; until the draft is dropped, the old files are in " : "",
                    apply->kept ? apply->kept : "");
    return in->json ? print_json(json_incref(list), err) : 0;
}

static int transfer_from(const struct invocation *in, enum side source, struct error *err)
{
    struct changes changes;
    AUTO_FD int lock = -1;
    if (open_changes(in, &lock, &changes, err) < 0)
        return -1;
    changes.source = source;
    return draft_transfer(&(struct transfer){&changes, in->reviewed, print_applied, in}, err);
}

int verb_draft_apply(const struct invocation *in, struct error *err)
{
    return transfer_from(in, SIDE_DRAFT, err);
}

int verb_draft_update(const struct invocation *in, struct error *err)
{
    if (in->operands.count > 1)
        return fail(err, "draft update takes one draft, but also got '%s'", in->operands.items[1]);
    return transfer_from(in, SIDE_CHECKOUT, err);
}
