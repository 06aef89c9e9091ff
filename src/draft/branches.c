/* The files have been merged already, so git moves only refs and the index. */
#include "draft/branches.h"

#include <unistd.h>

#include "base/fd.h"
#include "base/folders.h"
#include "base/path.h"
#include "base/report.h"
#include "base/tree.h"
#include "draft/commits.h"
#include "draft/index.h"
#include "draft/mounts.h"
#include "draft/objects.h"

#define HEADS "refs/heads/"
#define NAMESPACE "refs/namespaces/checkout/"

static int fetch_one(const struct changes *changes, const struct repo_pair *pair, struct error *err)
{
    struct pool *pool = changes->pool;
    const char *lfs = path_join(pool, pair->checkout.common, "lfs/objects");
    if (objects_share(pool, changes->draft, path_join(pool, pair->checkout.common, "objects"),
                      draft_objects_inside(pool, changes->marks.plan->facts), err) < 0)
        return -1;
    if (marks_deny(&changes->marks, lfs))
        return 0;
    AUTO_FD int from = open_direct(AT_FDCWD, lfs, O_PATH | O_DIRECTORY);
    AUTO_FD int to =
        from < 0 ? -1 : folders_make(AT_FDCWD, draft_source(pool, changes->draft, lfs), 0777);
    if (from >= 0 && (to < 0 || tree_copy(from, ".", to, NULL) < 0))
        return fail(err, "cannot copy %s: %m", lfs);
    return 0;
}

/* The tips are read before the objects are taken, so that the objects include all that they name. A
 * pointer in the checkout may be forged too, and must not bring in a denied repository. */
int branches_fetch(const struct changes *changes, repo_pairs *out, struct error *err)
{
    struct pool *pool = changes->pool;
    vec_each (top, &changes->tops) {
        struct repo_pair pair = {repo_at(changes->git, SIDE_DRAFT, *top),
                                 repo_at(changes->git, SIDE_CHECKOUT, *top)};
        const char *own =
            pair.checkout.dir ? draft_source(pool, changes->draft, pair.checkout.common) : NULL;
        if (!own || !pair.draft.common || !same(own, pair.draft.common) ||
            marks_deny(&changes->marks, pair.checkout.common) ||
            marks_deny(&changes->marks, path_join(pool, pair.checkout.common, "objects")))
            continue;
        if (!changes->git->program)
            return fail(err, "updating a repository needs git, which is not on PATH");
        repo_allow_writes(&pair.draft);
        vec_each (folder, &changes->git->outside) /* only what the command can read too */
            if (layout_mount_at(&changes->marks.plan->layout, *folder)->kind == MOUNT_READ)
                vec_push(pool, &pair.draft.granted, (struct reach){*folder, REACH_READ});
        pair.tips = commits_tips(&pair.checkout);
        if (fetch_one(changes, &pair, err) < 0)
            return -1;
        vec_push(pool, out, pair);
    }
    struct repo bare = repo_bare(changes->git, DRAFT_BASE_GIT);
    const char *format = out->count ? repo_object_format(&out->items->checkout) : NULL;
    return format ? repo_bare_make(&bare, format, err) : 0;
}

static int remove_lock(const struct tree_entry *found, void *context)
{
    if (S_ISREG(found->stat.stx_mode) && has_suffix(found->name, ".lock"))
        (void)unlinkat(found->dir, found->name, 0);
    return same(found->name, "objects") ? TREE_SKIP : 0;
}

/* With no run in the draft, a lock can only be that of a git that was killed. */
static void remove_locks(const struct repo *repo)
{
    AUTO_FD int folder = open_direct(AT_FDCWD, repo->common, O_PATH | O_DIRECTORY);
    if (folder >= 0 && !draft_is_running(repo->git->draft))
        (void)tree_walk(folder, ".", &(struct tree_walk){remove_lock});
}

/* The remote is the draft's own repository, seen through a namespace that holds the checkout's
 * branches, so git fetch and git pull work. A remote that is the user's keeps its name. */
static const char *add_remote(const struct repo *repo, struct error *err)
{
    struct pool *pool = repo->git->pool;
    const char *url = git_line(repo, WORDS("config", "--get", "remote.checkout.url"));
    const char *name = url && !same(url, ".") ? "crewrt-checkout" : "checkout";
    if (!same(name, "checkout"))
        report_notice("a remote is named checkout already, so the checkout's branches are %s/*",
                      name);
    if (git_line(repo, WORDS("config", "--get", pool_printf(pool, "remote.%s.uploadpack", name))))
        return name;
    const char *text =
        pool_printf(pool,
                    "\n[remote \"%s\"]\n\turl = .\n\tpushurl = /dev/null\n"
                    "\tfetch = +" HEADS "*:refs/remotes/%s/*\n\tskipFetchAll = true\n"
                    "\tuploadpack = git --namespace=checkout upload-pack\n",
                    name, name);
    const char *path = path_join(pool, repo->common, "config");
    AUTO_FD int config = open_direct(AT_FDCWD, path, O_WRONLY | O_APPEND | O_NONBLOCK);
    if (config >= 0 && fd_write_all(config, text, strlen(text)) == 0)
        return name;
    error_set(err, "cannot write %s: %m", path);
    return NULL;
}

struct tip {
    const char *ref, *id;
};

typedef VEC(struct tip) tip_list;

static tip_list parse_tips(struct pool *pool, const char *text)
{
    strings lines = text_split(pool, text, '\n');
    tip_list tips = {0};
    vec_each (line, &lines) {
        strings words = text_split(pool, *line, ' ');
        if (words.count == 2 && is_object_id(words.items[0]))
            vec_push(pool, &tips, (struct tip){words.items[1], words.items[0]});
    }
    vec_sort(&tips, compare_paths);
    return tips;
}

static const char *tip_of(const tip_list *tips, const char *ref)
{
    const struct tip *found = paths_find(tips, ref);
    return found ? found->id : NULL;
}

/* Deletions come before updates, since a branch a/b may have taken the place of a. */
static int set_refs(const struct repo *repo, const char *prefix, const tip_list *theirs,
                    struct error *err)
{
    struct pool *pool = repo->git->pool;
    buffer deletions = {0}, updates = {0};
    strings refs;
    if (git_list(repo, WORDS("for-each-ref", "--format=%(refname)", prefix), NULL, &refs, err) < 0)
        return -1;
    vec_each (ref, &refs)
        if (after_prefix(*ref, prefix) &&
            !tip_of(theirs, pool_printf(pool, HEADS "%s", after_prefix(*ref, prefix))))
            buffer_printf(pool, &deletions, "delete %s\n", *ref);
    vec_each (tip, theirs)
        if (after_prefix(tip->ref, HEADS))
            buffer_printf(pool, &updates, "update %s%s %s\n", prefix, after_prefix(tip->ref, HEADS),
                          tip->id);
    const char *const *words = WORDS("update-ref", "--no-deref", "--stdin");
    return deletions.count && git_do(repo, words, &deletions, NULL, err) < 0
               ? -1
               : git_do(repo, words, &updates, NULL, err);
}

/* Fast-forwards branches. One still at the checkout's old tip follows even a rebase there. */
static int move_up(const struct changes *changes, const struct repo_pair *pair,
                   const tip_list *theirs, strings *moved, struct error *err)
{
    struct pool *pool = changes->pool;
    const char *const *ask_branch = WORDS("symbolic-ref", "-q", "HEAD");
    const char *current = git_line(&pair->draft, ask_branch);
    const char *users = git_line(&pair->checkout, ask_branch);
    tip_list ours = parse_tips(pool, commits_tips(&pair->draft));
    tip_list before = parse_tips(pool, *pair->draft.top ? "" : changes->base.tips);
    if (!*pair->draft.top && current && users && !same(current, users))
        report_note("the checkout is on %s and the draft on %s, where the checkout's files arrive "
                    "as uncommitted changes",
                    users, current);
    if (current && !tip_of(&ours, current))
        vec_push(pool, &ours, (struct tip){current, NULL}); /* it has no commit yet */
    vec_each (tip, &ours) {
        /* Git leaves a submodule detached, at whichever commit the repository above names. */
        bool is_head = same(tip->ref, "HEAD");
        const char *to = tip_of(theirs, tip->ref), *old = tip_of(&before, tip->ref);
        if (!to || (tip->id && same(to, tip->id)) ||
            (is_head && (*pair->draft.top ? current && users : current || users)))
            continue;
        if (tip->id && (is_head || !old || !same(old, tip->id)) &&
            !git_line(&pair->draft, WORDS("merge-base", "--is-ancestor", tip->id, to)))
            continue;
        current = is_head ? NULL : current;
        if ((same(tip->ref, current ? current : "HEAD") &&
             index_move(&pair->draft, &pair->checkout, &changes->marks, tip->id, to, err) < 0) ||
            git_do(&pair->draft,
                   WORDS("update-ref", "--no-deref", "-m", "crewrt draft update", tip->ref, to,
                         tip->id ? tip->id : ""),
                   NULL, NULL, err) < 0)
            return -1;
        if (!*pair->draft.top)
            vec_push(pool, moved, is_head ? tip->ref : tip->ref + strlen(HEADS));
    }
    return 0;
}

int branches_follow(struct changes *changes, const repo_pairs *repos, strings *moved,
                    struct error *err)
{
    struct pool *pool = changes->pool;
    vec_each (pair, repos) {
        tip_list theirs = parse_tips(pool, pair->tips);
        /* Git takes a submodule's commit for present only if a ref leads to it. */
        const char *head = tip_of(&theirs, "HEAD"), *head_ref = NAMESPACE "HEAD";
        remove_locks(&pair->draft);
        const char *remote = add_remote(&pair->draft, err);
        if (!remote || set_refs(&pair->draft, NAMESPACE HEADS, &theirs, err) < 0 ||
            (head && git_do(&pair->draft, WORDS("update-ref", "--no-deref", head_ref, head), NULL,
                            NULL, err) < 0) ||
            set_refs(&pair->draft, pool_printf(pool, "refs/remotes/%s/", remote), &theirs, err) <
                0 ||
            move_up(changes, pair, &theirs, moved, err) < 0)
            return -1;
        if (!*pair->draft.top)
            changes->base.tips = pair->tips;
    }
    return 0;
}
