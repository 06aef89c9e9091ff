/* Questions about both sides go to the draft's git, which borrows the checkout's objects. */
#include "draft/commits.h"

#include <stdlib.h>

#include "base/path.h"
#include "draft/merge.h"
#include "draft/walk.h"

const char *commits_tips(const struct repo *repo)
{
    buffer out;
    return repo->dir && git_do(repo, WORDS("show-ref", "--head", "--heads"), NULL, &out, NULL) == 0
               ? buffer_text(&out)
               : "";
}

/* A line for each stash: its ID, and those of its parents. */
static int list_stashes(const struct repo *repo, strings *out, struct error *err)
{
    return git_list(
        repo,
        WORDS("rev-list", "--ignore-missing", "--walk-reflogs", "--parents", "refs/stash", "--"),
        NULL, out, err);
}

static void add_revisions(struct pool *pool, buffer *in, const char *sign, const strings *lines)
{
    vec_each (line, lines) {
        const char *id = pool_strndup(pool, *line, strcspn(*line, " "));
        if (is_object_id(id))
            buffer_printf(pool, in, "%s%s\n", sign, id);
    }
}

/* Each file is ":MODE MODE ID ID STATUS" and then its path. */
int commits_compare(const struct repo *repo, const char *from, const char *to, tree_files *out,
                    struct error *err)
{
    struct pool *pool = repo->git->pool;
    strings pieces;
    if (!from && !(from = git_line(repo, WORDS("hash-object", "-t", "tree", "--stdin"))))
        return err ? fail(err, "git cannot read %s", repo->dir) : -1;
    if (git_list(repo,
                 WORDS(to ? "diff-tree" : "diff-index", to ? "-r" : "--cached", "-z",
                       "--no-renames", "--ignore-submodules=none", from, to ? to : "--"),
                 NULL, &pieces, err) < 0)
        return -1;
    for (size_t i = 0; i + 1 < pieces.count; i += 2) {
        strings fields = text_split(pool, pieces.items[i], ' ');
        const char *path = pieces.items[i + 1];
        if (fields.count == 5 && is_object_id(fields.items[2]) && is_object_id(fields.items[3]) &&
            path_stays_below(path))
            vec_push(pool, out,
                     (struct tree_file){
                         path, fields.items[3], (uint32_t)strtoul(fields.items[1], NULL, 8),
                         fields.items[2], (uint32_t)strtoul(fields.items[0] + 1, NULL, 8)});
    }
    vec_sort(out, compare_paths);
    return 0;
}

int commits_list_unstaged(const struct repo *repo, strings *out)
{
    int result = git_list(repo, WORDS("diff-files", "--name-only", "-z", "--ignore-submodules"),
                          NULL, out, NULL);
    vec_sort(out, compare_paths);
    return result;
}

/* Whether the index has a version of a file that is not in HEAD, the work tree or the checkout. */
static bool has_stray_version(const struct repo *draft, const struct repo *checkout)
{
    const char *head = git_line(draft, WORDS("rev-parse", "-q", "--verify", "HEAD"));
    tree_files staged = {0};
    strings edited = {0};
    if (commits_compare(draft, is_object_id(head) ? head : NULL, NULL, &staged, NULL) < 0 ||
        (staged.count && commits_list_unstaged(draft, &edited) < 0))
        return true;
    vec_each (file, &staged)
        if (file->mode && paths_find(&edited, file->path) &&
            !git_line(checkout, WORDS("cat-file", "-e", file->id)))
            return true;
    return false;
}

/* Without its work tree, a linked worktree's branches are still in the git folder. */
static struct repo checkout_at(const struct draft_git *git, const char *top)
{
    struct repo repo = repo_at(git, SIDE_CHECKOUT, top);
    return repo.dir || *top || !git->draft->git
               ? repo
               : (struct repo){git, git->draft->git, git->draft->git, .reads[SIDE_CHECKOUT] = true};
}

/* Commits are gathered by ID, since a repository may have moved, or have several work trees. */
struct commit_tally {
    const struct draft_git *git;
    const char *reflog; /* --reflog, or an option of rev-list that changes nothing */
    buffer theirs;      /* the checkout's tips, as rev-list takes what it is to leave out */
    strings left, stash_parts;
};

static int add_theirs(struct commit_tally *t, const strings *tops, struct error *err)
{
    vec_each (top, tops) {
        struct repo checkout = checkout_at(t->git, *top);
        strings tips = {0}, stashes = {0};
        if (checkout.dir && (git_list(&checkout, WORDS("rev-list", "--no-walk", "--all", t->reflog),
                                      NULL, &tips, err) < 0 ||
                             list_stashes(&checkout, &stashes, err) < 0))
            return -1;
        add_revisions(t->git->pool, &t->theirs, "^", &tips);
        add_revisions(t->git->pool, &t->theirs, "^", &stashes);
    }
    return 0;
}

/* In a repository that the command cloned, what its remotes have is not the draft's work. */
static int add_ours(struct commit_tally *t, struct repo draft, const struct repo *checkout,
                    struct error *err)
{
    struct pool *pool = t->git->pool;
    strings stashes, left;
    buffer in = {0};
    draft.borrows = checkout->dir ? checkout->common : checkout_at(t->git, "").common;
    if (list_stashes(&draft, &stashes, err) < 0)
        return -1;
    add_revisions(pool, &in, "", &stashes);
    buffer_add(pool, &in, buffer_text(&t->theirs), t->theirs.count);
    if (git_list(&draft,
                 WORDS("rev-list", "--ignore-missing", "--stdin", "--branches", "--tags", "HEAD",
                       t->reflog, "--not", checkout->dir ? "--" : "--remotes"),
                 &in, &left, err) < 0)
        return -1;
    vec_each (id, &left)
        vec_push(pool, &t->left, *id);
    vec_each (stash, &stashes) {
        strings ids = text_split(pool, *stash, ' ');
        for (size_t i = 2; i < ids.count; i++)
            vec_push(pool, &t->stash_parts, ids.items[i]);
    }
    return 0;
}

int commits_left(const struct changes *changes, bool strays, struct error *err)
{
    struct commit_tally t = {changes->git, strays ? "--reflog" : "--ignore-missing"};
    int count = 0;
    if (add_theirs(&t, &changes->tops, err) < 0 || add_theirs(&t, &changes->left_tops, err) < 0)
        return -1;
    vec_each (top, &changes->tops) {
        struct repo draft = repo_at(t.git, SIDE_DRAFT, *top), checkout = checkout_at(t.git, *top);
        if (!draft.dir || draft.reads[SIDE_CHECKOUT])
            continue;
        if (add_ours(&t, draft, &checkout, err) < 0)
            return -1;
        count += strays && has_stray_version(&draft, &checkout);
    }
    vec_sort(&t.left, compare_strings);
    vec_sort(&t.stash_parts, compare_strings);
    vec_each (id, &t.left)
        count += (id == t.left.items || !same(*id, id[-1])) && !sorted_contain(&t.stash_parts, *id);
    return count;
}

/* Git stores only the executable bit, so the other permissions are taken from the draft. */
static bool entry_from_git(struct originals *from, struct tree_file file, struct entry *out)
{
    AUTO_POOL struct pool pool = {0};
    struct stat st;
    buffer bytes;
    *out = entry_absent(file.path);
    if (!mode_kept(file.mode) || blob_read(from, file.id, &pool, &bytes) < 0)
        return !file.mode;
    bool is_alike = side_look(from->tops[SIDE_DRAFT], file.path, &st) == 0 && S_ISREG(st.st_mode) &&
                    !((st.st_mode ^ file.mode) & S_IXUSR);
    out->state = S_ISLNK(file.mode)
                     ? (struct state){.mode = S_IFLNK | 0777}
                     : (struct state){.size = (int64_t)bytes.count,
                                      .mode = mode_kept(is_alike ? st.st_mode : file.mode),
                                      .pack = PACK_BLOB};
    out->target = S_ISLNK(file.mode) ? pool_strdup(from->git->pool, bytes.items) : file.id;
    return true;
}

/* The last commit in both HEADs, or NULL. `draft` gets a repository that sees both sides. */
static const char *last_shared(const struct draft_git *git, const char *top, const char *unless,
                               struct repo *draft)
{
    struct repo checkout = repo_at(git, SIDE_CHECKOUT, top);
    *draft = repo_at(git, SIDE_DRAFT, top);
    draft->borrows = checkout.common;
    const char *head = draft->dir && checkout.dir
                           ? git_line(&checkout, WORDS("rev-parse", "--verify", "HEAD"))
                           : NULL;
    const char *shared = head && is_object_id(head) && !same(head, unless)
                             ? git_line(draft, WORDS("merge-base", "HEAD", head))
                             : NULL;
    return shared && is_object_id(shared) && !same(shared, unless) ? shared : NULL;
}

/* Pulled versions follow the path's other entries. A denied path is not the draft's to change. */
void commits_add_pulled(struct changes *changes)
{
    struct pool *pool = changes->pool;
    struct base *base = &changes->base;
    const char *known = pool_strndup(pool, base->tips, strcspn(base->tips, " "));
    struct repo draft;
    const char *shared = is_object_id(known) ? last_shared(changes->git, "", known, &draft) : NULL;
    const char *start = shared ? git_line(&draft, WORDS("merge-base", known, shared)) : NULL;
    tree_files pulled = {0};
    entries all = {0};
    struct entry version, old;
    size_t at = 0;
    if (!shared || !is_object_id(start) || same(start, shared) ||
        commits_compare(&draft, start, shared, &pulled, NULL) < 0)
        return;
    vec_each (file, &pulled) {
        while (at < base->entries.count &&
               path_compare(base->entries.items[at].path, file->path) <= 0)
            vec_push(pool, &all, base->entries.items[at++]);
        if (marks_hide(&changes->marks, file->path) || has_git_name(file->path) ||
            !entry_from_git(&changes->originals, *file, &version))
            continue;
        if (!all.count || !same(vec_last(&all)->path, file->path))
            vec_push(pool, &all, entry_absent(file->path));
        if (entry_from_git(&changes->originals,
                           (struct tree_file){file->path, file->old_id, file->old_mode}, &old))
            merge_pulled(&changes->originals, &all, &old, &version);
        vec_push(pool, &all, version);
    }
    while (at < base->entries.count)
        vec_push(pool, &all, base->entries.items[at++]);
    *base = (struct base){all, pool_printf(pool, "%s%s", shared, base->tips + strlen(known))};
}

bool commits_find_shared(struct changes *changes, const char *path, struct entry *out)
{
    tree_files *files = NULL;
    const char *top = path;
    struct repo draft;
    do {
        if (!*top)
            return false;
        top = path_above(changes->pool, top);
    } while (!repo_at(changes->git, SIDE_DRAFT, top).dir);
    vec_each (known, &changes->shared)
        if (same(known->top, top))
            files = &known->files;
    if (!files) {
        const char *shared = last_shared(changes->git, top, "", &draft);
        vec_push(changes->pool, &changes->shared, (struct shared_commit){top});
        files = &vec_last(&changes->shared)->files;
        if (shared)
            (void)commits_compare(&draft, NULL, shared, files, NULL);
    }
    const struct tree_file *file = paths_find(files, *top ? path_below(path, top) : path);
    return entry_from_git(&changes->originals,
                          (struct tree_file){path, file ? file->id : NULL, file ? file->mode : 0},
                          out);
}
