/* A tree is listed whole before any of it is copied, so one that is past a limit is refused at
 * once. Git's objects are taken last, so that they include all that the copied refs name. */
#include "draft/snapshot.h"

#include <errno.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/path.h"
#include "base/report.h"
#include "base/text.h"
#include "draft/commits.h"
#include "draft/conflicts.h"
#include "draft/ignore.h"
#include "draft/index.h"
#include "draft/mounts.h"
#include "draft/objects.h"
#include "draft/walk.h"
#include "draft/worker.h"

struct snapshot {
    struct pool *pool;
    const struct plan *plan;
    const struct draft *draft;
    const struct draft_git *git;
    struct snapshot_copy copy; /* of the tree in hand */
    size_t git_depth;          /* of the git folder that the walk is in, or SIZE_MAX */
    strings objects;           /* the paths of objects folders, on the host */
    strings tops;              /* the folders in the workspace that hold a .git */
    strings unreadable;
};

/* A denied folder is still made if a deeper rule shows something in it. */
static bool is_denied(const struct layout *layout, const char *path)
{
    const struct mount *hider = layout_mount_at(layout, path);
    const struct mount *end = layout->mounts.items + layout->mounts.count;
    if (hider->kind != MOUNT_HIDE)
        return false;
    for (const struct mount *row = hider + 1; row < end && path_below(row->path, hider->path);
         row++)
        if (path_below(row->path, path))
            return false;
    return true;
}

static bool is_left_out(struct snapshot *s, const struct tree_entry *found, bool in_git)
{
    AUTO_POOL struct pool scratch = {0};
    const char *path = path_join(&scratch, s->copy.shown, found->path);
    /* A lock belongs to a git that is at work in the checkout, and would never go away. */
    if (!mode_kept(found->stat.stx_mode) || is_denied(&s->plan->layout, path) ||
        (in_git && S_ISREG(found->stat.stx_mode) && has_suffix(path, ".lock")) ||
        same(path, s->draft->workspace) || is_staging(found->path))
        return true;
    if (!S_ISDIR(found->stat.stx_mode) ||
        faccessat(found->dir, found->name, R_OK | X_OK, AT_EACCESS) == 0 || errno != EACCES)
        return false;
    vec_push(s->pool, &s->unreadable, pool_strdup(s->pool, path));
    return true;
}

static bool is_objects_folder(const struct tree_entry *found)
{
    return S_ISDIR(found->stat.stx_mode) && same(found->name, "objects") &&
           faccessat(found->dir, "HEAD", F_OK, 0) == 0 &&
           faccessat(found->dir, "config", F_OK, 0) == 0;
}

static int list_item(const struct tree_entry *found, void *context, struct error *err)
{
    struct snapshot *s = context;
    if (s->git_depth && found->depth <= s->git_depth)
        s->git_depth = is_git_name(found->name) ? found->depth : SIZE_MAX;
    bool in_git = s->git_depth != SIZE_MAX;
    if (found->depth && is_left_out(s, found, in_git))
        return TREE_SKIP;
    struct item item = {
        {pool_strdup(s->pool, found->path), "", {.mode = mode_kept(found->stat.stx_mode)}},
        {found->stat.stx_mtime.tv_sec, found->stat.stx_mtime.tv_nsec},
        in_git};
    if (same(found->name, ".git") && found->depth == s->git_depth)
        vec_push(s->pool, &s->tops, path_above(s->pool, found->path));
    if (S_ISLNK(found->stat.stx_mode) &&
        !(item.entry.target = read_link(s->pool, found->dir, found->name)))
        return errno == ENOENT ? 0 : fail(err, "cannot read %s/%s: %m", s->copy.shown, found->path);
    if (found->depth)
        vec_push(s->pool, &s->copy.items, item);
    if (!in_git || !is_objects_folder(found))
        return 0;
    vec_push(s->pool, &s->objects, path_join(s->pool, s->copy.shown, found->path));
    return TREE_SKIP;
}

/* The copy's top stays open until the worker ends. */
static int copy_tree(struct snapshot *s, const char *top, bool is_git, struct error *err)
{
    AUTO_FD int from = open_direct(AT_FDCWD, top, O_PATH | O_DIRECTORY);
    int to = open_direct(AT_FDCWD, draft_source(s->pool, s->draft, top), O_PATH | O_DIRECTORY);
    const struct walk walk = {list_item, s, top, "leave some of it out with --deny PATH",
                              "listing the workspace"};
    struct stat st;
    if (from < 0 || to < 0 || fstat(from, &st) < 0 || fd_chmod(to, (st.st_mode & 0777) | 0700) < 0)
        return fail(err, "cannot copy %s: %m", top);
    s->copy = (struct snapshot_copy){top, from, to};
    s->git_depth = is_git ? 0 : SIZE_MAX;
    if (draft_walk(from, &walk, err) < 0 || copy_items(&s->copy, err) < 0)
        return -1;
    vec_each (item, &s->copy.items)
        if (item->unreadable)
            vec_push(s->pool, &s->unreadable, path_join(s->pool, top, item->entry.path));
    return 0;
}

static int adopt_indexes(struct snapshot *s, items *copied, struct error *err)
{
    struct repo bare = repo_bare(s->git, DRAFT_BASE_GIT);
    const char *format = NULL;
    struct marks marks;
    if (marks_gather(s->pool, s->draft, s->plan, &marks, err) < 0)
        return -1;
    vec_each (top, &s->tops) {
        struct repo repo = repo_at(s->git, SIDE_DRAFT, *top);
        const char *own = repo.reads[SIDE_CHECKOUT] ? NULL : repo_object_format(&repo);
        if (own && !format && repo_bare_make(&bare, format = own, err) < 0)
            return -1;
        if (own && same(own, format) && index_adopt(&repo, &marks, copied, err) < 0)
            return -1;
    }
    return 0;
}

static void mark_ignored(struct snapshot *s, items *copied)
{
    questions asked = {0};
    vec_each (item, copied)
        if (!item->in_git && !item->entry.state.pack)
            vec_push(s->pool, &asked,
                     (struct question){&item->entry, S_ISDIR(item->entry.state.mode)});
    ignore_ask(s->git, SIDE_CHECKOUT, &s->tops, &asked);
}

/* The bytes that are kept come from the copy, which the user cannot be changing meanwhile. */
static int write_base(struct snapshot *s, const struct snapshot_copy *tree, struct error *err)
{
    struct repo top = repo_at(s->git, SIDE_DRAFT, "");
    struct base base = {.tips = commits_tips(&top)};
    struct pack pack = pack_open(s->draft, true);
    struct stat st;
    if (pack.fd < 0)
        return fail(err, "cannot write in %s: %m", s->draft->path);
    vec_each (item, &tree->items) {
        struct state *state = &item->entry.state;
        if (item->in_git || !state->mode)
            continue;
        bool is_kept = S_ISREG(state->mode) && !state->pack && !state->ignored;
        AUTO_FD int in = is_kept ? file_open(tree->to, item->entry.path, &st) : -1;
        if (is_kept && (in < 0 || pack_add(&pack, in, state) < 0))
            return fail(err, "cannot copy %s/%s: %m", tree->shown, item->entry.path);
        vec_push(s->pool, &base.entries, item->entry);
    }
    return manifest_write(s->pool, s->draft, &base, err);
}

static int take_snapshot(void *context, struct error *err)
{
    struct snapshot *s = context;
    mode_t mask = umask(0);
    if (copy_tree(s, s->draft->workspace, false, err) < 0)
        return -1;
    struct snapshot_copy tree = s->copy;
    if (s->draft->git && copy_tree(s, s->draft->git, true, err) < 0)
        return -1;
    umask(mask);
    vec_each (path, &s->objects)
        if (objects_share(s->pool, s->draft, *path, draft_objects_inside(s->pool, s->plan->facts),
                          err) < 0)
            return -1;
    vec_sort(&s->tops, compare_paths);
    if (adopt_indexes(s, &tree.items, err) < 0)
        return -1;
    mark_ignored(s, &tree.items);
    if (s->unreadable.count)
        report_warning("the draft lacks what you cannot read: %s",
                       first_few(s->pool, s->unreadable));
    return write_base(s, &tree, err);
}

static void remove_debris(void *context)
{
    struct snapshot *s = context;
    struct error ignored;
    (void)draft_remove(s->pool, s->draft, &ignored);
}

static int make_draft(const struct plan *plan, struct error *err)
{
    static const char *const parts[] = {DRAFT_TREE, DRAFT_GIT, DRAFT_OBJECTS, DRAFT_BASE,
                                        DRAFT_CONVERSATIONS};
    AUTO_POOL struct pool pool = {0};
    const struct draft *draft = draft_of(plan);
    const struct draft_git git = draft_git_find(&pool, plan->facts, draft);
    struct snapshot s = {&pool, plan, draft, &git};
    drafts_sweep(&pool, plan->facts->state, draft->repo);
    int result = draft_clear(&pool, draft, err);
    array_each (part, parts)
        if (result == 0 && mkdir(draft_part(&pool, draft, *part), 0700) < 0)
            result = fail(err, "cannot write in %s: %m", draft->path);
    if (result == 0 &&
        worker_run(&(struct job){take_snapshot, remove_debris, &s, &git, .fills_draft = true},
                   err) < 0)
        return -1;
    if (result == 0 && draft_write_record(&pool, draft, err) == 0)
        return 0;
    remove_debris(&s);
    return -1;
}

int draft_prepare(struct pool *pool, const struct plan *plan, struct error *err)
{
    struct draft now = *draft_of(plan);
    AUTO_FD int lock = draft_lock(pool, &now, LOCK_TO_RUN, err);
    if (lock < 0 || draft_check_workspace(&now, draft_of(plan)->workspace, err) < 0)
        return -1;
    if (!now.created && draft_of(plan)->created) {
        (void)draft_remove(pool, &now, err);
        return fail(err, "the draft %s has just been dropped; try again", now.name);
    }
    if (!now.created && make_draft(plan, err) < 0) {
        if (err->code == ENOSPC || err->code == EDQUOT)
            error_set(err, "%s; make room in %s", pool_strdup(pool, err->text),
                      plan->facts->data_root.path);
        return fail_within(err, "the draft %s was not made: ", now.name);
    }
    /* The last command may have left the top with any mode. */
    AUTO_FD int tree = open_direct(AT_FDCWD, draft_part(pool, &now, DRAFT_TREE), O_PATH);
    fd_give_owner(tree, 0700);
    if (marks_record(pool, plan, err) < 0 || draft_share(&now, lock, err) < 0)
        return -1;
    return fd_take(&lock);
}
