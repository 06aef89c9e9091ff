/* The base is in the order of the walk, so the two are compared in one pass. A file is read only if
 * its stamp has changed and its size has not. Git is asked only about what differs. */
#include "draft/changes.h"

#include <errno.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/path.h"
#include "draft/commits.h"
#include "draft/conflicts.h"
#include "draft/ignore.h"
#include "draft/merge.h"
#include "draft/walk.h"

static bool is_file_or_link(uint32_t mode)
{
    return S_ISREG(mode) || S_ISLNK(mode);
}

static const char *kind_of(const struct change *change)
{
    bool was = is_file_or_link(change->was.state.mode);
    if (is_file_or_link(change->now.state.mode))
        return was ? "modified" : "added";
    return was ? "deleted" : NULL;
}

const char *change_name(const struct change *change)
{
    return change->outcome == CHANGE_HAD ? NULL : kind_of(change);
}

static bool is_wanted(const struct changes *changes, const char *path)
{
    return is_apply(changes) ? changes_include(changes, path) : !marks_hide(&changes->marks, path);
}

/* Compares a path with its entries in the base, which come next there if it has any. */
static void compare(struct changes *changes, struct entry now, bool watched)
{
    const entries *base = &changes->base.entries;
    struct change change = {.now = now, .first = changes->passed, .watched = watched};
    while (changes->passed < base->count && same(base->items[changes->passed].path, now.path))
        changes->passed++;
    change.end = changes->passed;
    change_find_base(changes, &change);
    if (entries_equal(&changes->originals, &change.was, &now))
        return;
    const char *path = change.now.path = change.was.path = pool_strdup(changes->pool, now.path);
    if (S_ISDIR(change.was.state.mode) && !S_ISDIR(now.state.mode) &&
        repo_at(changes->git, changes_target(changes), path).dir)
        vec_push(changes->pool, &changes->left_tops, path);
    bool leads_to_named = !change.was.state.mode && S_ISDIR(now.state.mode) &&
                          paths_reach_below(&changes->named, path);
    if (leads_to_named || is_wanted(changes, path))
        vec_push(changes->pool, &changes->list, change);
}

/* Takes the base's entries before `path`, or all that are left if it is NULL, as deleted. */
static void pass_deleted(struct changes *changes, const char *path)
{
    const entries *base = &changes->base.entries;
    while (changes->passed < base->count &&
           (!path || path_compare(base->items[changes->passed].path, path) < 0))
        compare(changes, entry_absent(base->items[changes->passed].path), false);
}

/* Git takes any folder with a HEAD and a few folders for a repository, and obeys its settings. */
static bool could_arm_git(const struct tree_entry *found)
{
    struct stat st;
    return (same(found->name, "HEAD") || same(found->name, "config") ||
            same(found->name, "commondir")) &&
           fstatat(found->dir, "HEAD", &st, AT_SYMLINK_NOFOLLOW) == 0;
}

static int skip(struct changes *changes, const char *path)
{
    const entries *base = &changes->base.entries;
    while (changes->passed < base->count && path_below(base->items[changes->passed].path, path))
        changes->passed++;
    return TREE_SKIP;
}

static int compare_one(const struct tree_entry *found, void *context, struct error *err)
{
    struct changes *changes = context;
    if (!found->depth)
        return 0;
    if (same(found->name, ".git"))
        vec_push(changes->pool, &changes->tops, path_above(changes->pool, found->path));
    if (!mode_kept(found->stat.stx_mode) || is_git_name(found->name) || is_staging(found->path))
        return TREE_SKIP;
    pass_deleted(changes, found->path);
    /* As at the snapshot, what the user cannot read stays out of the draft. */
    if (!is_apply(changes) && !S_ISLNK(found->stat.stx_mode) &&
        faccessat(found->dir, found->name, R_OK, AT_EACCESS) < 0 && errno == EACCES)
        return skip(changes, found->path);
    const struct statx *at = &found->stat;
    const struct stat st = {.st_ino = at->stx_ino,
                            .st_mode = at->stx_mode,
                            .st_size = (off_t)at->stx_size,
                            .st_ctim = {at->stx_ctime.tv_sec, at->stx_ctime.tv_nsec}};
    compare(changes, entry_from_stat(&changes->originals, changes->source, found->path, &st),
            is_apply(changes) && could_arm_git(found));
    return !S_ISDIR(st.st_mode) || is_wanted(changes, found->path) ||
                   paths_reach_below(&changes->named, found->path)
               ? 0
               : skip(changes, found->path);
}

/* A path is ignored if it was at the snapshot, or is new and ignored by the checkout, so a command
 * cannot hide a change by adding a rule. The source's git can then only bring it back. */
static void find_ignored(struct changes *changes)
{
    questions fresh = {0}, suspects = {0};
    vec_each (change, &changes->list) {
        change->now.state.ignored = change->was.state.mode && change->was.state.ignored;
        if (!change->was.state.mode)
            vec_push(changes->pool, &fresh,
                     (struct question){&change->now, S_ISDIR(change->now.state.mode)});
    }
    ignore_ask(changes->git, SIDE_CHECKOUT, &changes->tops, &fresh);
    vec_each (change, &changes->list) {
        uint32_t mode = change->now.state.mode ? change->now.state.mode : change->was.state.mode;
        if (change->now.state.ignored)
            vec_push(changes->pool, &suspects, (struct question){&change->now, S_ISDIR(mode)});
    }
    ignore_ask(changes->git, changes->source, &changes->tops, &suspects);
}

/* The named paths that are ignored themselves. Only those bring what is ignored in them. */
static strings named_ignored(const struct changes *changes)
{
    questions asked = {0};
    strings found = {0};
    vec_each (path, &changes->named) {
        struct entry *entry = pool_alloc(changes->pool, sizeof(*entry));
        struct stat st;
        *entry = (struct entry){*path, .state.ignored = **path != '\0'};
        (void)side_look(changes->originals.tops[SIDE_DRAFT], *path, &st);
        vec_push(changes->pool, &asked,
                 (struct question){entry, !is_file_or_link(st.st_mode), true});
    }
    ignore_ask(changes->git, SIDE_DRAFT, &changes->tops, &asked);
    vec_each (question, &asked)
        if (question->entry->state.ignored)
            vec_push(changes->pool, &found, question->entry->path);
    return found;
}

/* The list is read backwards, so that an ignored folder is kept if something in it is. */
static void leave_out_ignored(struct changes *changes)
{
    strings named = named_ignored(changes);
    struct change *end = changes->list.items + changes->list.count, *kept = end;
    for (struct change *change = end; change-- > changes->list.items;) {
        const char *path = change->now.path;
        if (!change->now.state.ignored || paths_cover(&named, path) ||
            paths_find(&changes->named, path) || (kept < end && path_below(kept->now.path, path)))
            *--kept = *change;
        else
            changes->ignored += kind_of(change) != NULL;
    }
    changes->list.items = kept;
    changes->list.capacity = changes->list.count = (size_t)(end - kept);
}

/* A mistyped name must not pass for a path that has no changes. */
static int check_named(const struct changes *changes, struct error *err)
{
    vec_each (path, &changes->named) {
        AUTO_FD int there =
            open_below(changes->originals.tops[SIDE_DRAFT], *path, O_PATH | O_NOFOLLOW);
        if (there < 0 && !paths_reach_below(&changes->base.entries, *path))
            return fail(err, "the draft %s has no %s, and never had; see crewrt draft diff %s",
                        changes->draft->name, *path, changes->address);
    }
    return 0;
}

static void judge(struct changes *changes, struct change *change)
{
    bool is_link = S_ISLNK(change->now.state.mode) || S_ISLNK(change->was.state.mode);
    if (is_apply(changes)) {
        change->barred = marks_bar(&changes->marks, change->now.path, is_link);
        change->watched |= marks_watch(&changes->marks, change->now.path, is_link);
    }
    change_judge(changes, change);
    changes->listed += change_name(change) != NULL;
}

int changes_find(struct changes *changes, struct error *err)
{
    const struct draft *draft = changes->draft;
    const char *tree = draft_part(changes->pool, draft, DRAFT_TREE);
    struct originals *from = &changes->originals;
    *from = (struct originals){changes->git,
                               {open_direct(AT_FDCWD, tree, O_PATH | O_DIRECTORY),
                                open_direct(AT_FDCWD, draft->workspace, O_PATH | O_DIRECTORY)}};
    if (from->tops[SIDE_DRAFT] < 0)
        return fail(err, "cannot open %s", tree);
    /* The last command may have closed the top, which would keep git out. */
    fd_give_owner(from->tops[SIDE_DRAFT], 0700);
    if (manifest_read(changes->pool, draft, &changes->base, err) < 0)
        return -1;
    commits_add_pulled(changes);
    from->unread = NULL; /* the walk meets such a path again, unless it is left out */
    const struct walk walk = {compare_one, changes, draft->workspace,
                              is_apply(changes)
                                  ? "remove that in a run in the draft, or name other paths"
                                  : "remove that, or deny it in a policy",
                              "comparing"};
    if (check_named(changes, err) < 0 || draft_walk(from->tops[changes->source], &walk, err) < 0)
        return -1;
    pass_deleted(changes, NULL);
    /* The checkout's rules hold even if the command has removed the draft's repository. */
    if (!strings_contain(&changes->tops, ""))
        vec_push(changes->pool, &changes->tops, "");
    vec_sort(&changes->tops, compare_paths);
    if (changes->list.count) {
        find_ignored(changes);
        leave_out_ignored(changes);
    }
    vec_each (change, &changes->list)
        judge(changes, change);
    if (from->unread)
        return fail(err, "cannot read %s: %s", from->unread, strerror(from->unread_why));
    return conflicts_find(changes, err);
}

struct count {
    struct changes changes;
    struct work_left *left;
    bool strays;
};

static int count(void *context, struct error *err)
{
    struct count *c = context;
    struct changes *changes = &c->changes;
    if (marks_gather(changes->pool, changes->draft, NULL, &changes->marks, err) < 0 ||
        changes_find(changes, err) < 0)
        return -1;
    c->left->changes = (int)changes->listed;
    c->left->unlisted = (int)(changes->ignored + changes->undone.count);
    return c->left->commits = commits_left(changes, c->strays, err);
}

struct work_left draft_work_left(const struct host_facts *facts, const struct draft *draft,
                                 bool strays, struct error *err)
{
    AUTO_POOL struct pool pool = {0};
    const struct draft_git git = draft_git_find(&pool, facts, draft);
    struct count c = {{&pool, draft, &git}, shared_memory(sizeof(*c.left)), strays};
    *c.left = (struct work_left){-1, -1};
    (void)worker_run(&(struct job){count, NULL, &c, &git}, err);
    return *c.left;
}
