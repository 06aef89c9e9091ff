/* Questions about both sides go to the draft's git, which borrows the checkout's objects. */
#include "draft/commits.h"

#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"

const char *commits_tips(const struct repo *repo)
{
    struct error ignored;
    buffer out;
    if (!repo->dir ||
        git_ask(repo, WORDS("show-ref", "--head", "--heads"), NULL, &out, &ignored) < 0)
        return "";
    return buffer_text(&out);
}

static int ask_lines(const struct repo *repo, const char *const *words, const buffer *in,
                     strings *lines, struct error *err)
{
    buffer out;
    if (git_do(repo, words, in, &out, err) < 0)
        return -1;
    *lines = text_split(repo->git->pool, buffer_text(&out), '\n');
    return 0;
}

/* A line for each stash: its ID, and those of its parents. */
static int list_stashes(const struct repo *repo, strings *out, struct error *err)
{
    return ask_lines(
        repo,
        WORDS("rev-list", "--ignore-missing", "--walk-reflogs", "--parents", "refs/stash", "--"),
        NULL, out, err);
}

static void add_revisions(struct pool *pool, buffer *in, const char *sign, const strings *lines)
{
    vec_each (line, lines) {
        const char *id = pool_strndup(pool, *line, strcspn(*line, " "));
        const char *text = pool_printf(pool, "%s%s\n", sign, id);
        if (is_object_id(id))
            buffer_add(pool, in, text, strlen(text));
    }
}

static int count_in(struct repo draft, const struct repo *checkout, struct error *err)
{
    struct pool *pool = draft.git->pool;
    strings stashes, theirs = {0}, their_stashes = {0}, left;
    buffer in = {0};
    draft.borrows = checkout->common;
    if (list_stashes(&draft, &stashes, err) < 0 ||
        (checkout->dir &&
         (ask_lines(checkout, WORDS("rev-list", "--no-walk", "--all"), NULL, &theirs, err) < 0 ||
          (stashes.count && list_stashes(checkout, &their_stashes, err) < 0))))
        return -1;
    add_revisions(pool, &in, "", &stashes);
    add_revisions(pool, &in, "^", &theirs);
    add_revisions(pool, &in, "^", &their_stashes);
    /* In a repository that the command cloned, what its remotes have is not the draft's work. */
    if (ask_lines(&draft,
                  WORDS("rev-list", "--ignore-missing", "--stdin", "--branches", "--tags", "HEAD",
                        "--not", checkout->dir ? "--" : "--remotes"),
                  &in, &left, err) < 0)
        return -1;
    vec_sort(&left, compare_strings);
    size_t count = left.count;
    strings parts = {0};
    vec_each (stash, &stashes) {
        strings ids = text_split(pool, *stash, ' ');
        for (size_t i = 2; i < ids.count; i++)
            if (sorted_contain(&left, ids.items[i]) && !strings_contain(&parts, ids.items[i]))
                vec_push(pool, &parts, ids.items[i]);
    }
    return (int)(count - parts.count);
}

int commits_left(const struct draft_git *git, const strings *tops, struct error *err)
{
    int total = 0;
    vec_each (top, tops) {
        struct repo draft = repo_at(git, SIDE_DRAFT, *top);
        struct repo checkout = repo_at(git, SIDE_CHECKOUT, *top);
        /* Without its work tree, a linked worktree's branches are still in the git folder. */
        if (!checkout.dir && !**top && git->draft->git)
            checkout =
                (struct repo){git, git->draft->git, git->draft->git, .reads[SIDE_CHECKOUT] = true};
        int count = draft.dir && !draft.reads[SIDE_CHECKOUT] ? count_in(draft, &checkout, err) : 0;
        if (count < 0)
            return -1;
        total += count;
    }
    return total;
}

/* Each file is ":MODE MODE ID ID STATUS" and then its path. */
int commits_compare(const struct repo *repo, const char *from, const char *to, tree_changes *out,
                    struct error *err)
{
    struct pool *pool = repo->git->pool;
    buffer answer;
    if (git_do(repo,
               WORDS("diff-tree", "-r", "-z", "--no-renames", "--ignore-submodules=none", from, to),
               NULL, &answer, err) < 0)
        return -1;
    strings pieces = answer_pieces(pool, &answer);
    for (size_t i = 0; i + 1 < pieces.count; i += 2) {
        strings fields = text_split(pool, pieces.items[i], ' ');
        const char *path = pieces.items[i + 1];
        if (fields.count == 5 && is_object_id(fields.items[3]) && path_stays_below(path))
            vec_push(pool, out,
                     (struct tree_change){(uint32_t)strtoul(fields.items[1], NULL, 8),
                                          fields.items[3], path});
    }
    return 0;
}

static int by_path(const void *a, const void *b)
{
    return path_compare(((const struct entry *)a)->path, ((const struct entry *)b)->path);
}

static void add_version(struct originals *from, const struct tree_change *change, entries *out)
{
    struct pool *pool = from->git->pool;
    struct entry entry = {{.mode = mode_kept(change->mode)}, change->path, ""};
    AUTO_FD int blob = entry.state.mode ? blob_open(from, change->id, &entry.state.size) : -1;
    buffer target;
    if (blob >= 0 && S_ISREG(change->mode)) {
        entry.state.pack = PACK_BLOB;
        entry.target = change->id;
    } else if (blob >= 0 && S_ISLNK(change->mode) && lseek(blob, 0, SEEK_SET) == 0 &&
               fd_read_all(pool, blob, PATH_MAX, &target) == 0) {
        entry.state = (struct state){.mode = S_IFLNK | 0777};
        entry.target = buffer_text(&target);
    } else if (change->mode) {
        return;
    }
    vec_push(pool, out, entry);
}

entries commits_pulled(struct originals *from, const char **tips)
{
    const struct draft_git *git = from->git;
    const char *known = pool_strndup(git->pool, *tips, strcspn(*tips, " "));
    struct repo draft = repo_at(git, SIDE_DRAFT, ""), checkout = repo_at(git, SIDE_CHECKOUT, "");
    entries versions = {0};
    tree_changes changed = {0};
    struct error ignored;
    if (!is_object_id(known) || !draft.dir || !checkout.dir)
        return versions;
    draft.borrows = checkout.common;
    const char *head = git_line(&checkout, WORDS("rev-parse", "--verify", "HEAD"));
    const char *shared = is_object_id(head) && !same(head, known)
                             ? git_line(&draft, WORDS("merge-base", "HEAD", head))
                             : NULL;
    const char *start = is_object_id(shared) && !same(shared, known)
                            ? git_line(&draft, WORDS("merge-base", known, shared))
                            : NULL;
    if (!is_object_id(start) || same(start, shared) ||
        commits_compare(&draft, start, shared, &changed, &ignored) < 0)
        return versions;
    vec_each (change, &changed)
        add_version(from, change, &versions);
    vec_sort(&versions, by_path);
    *tips = pool_printf(git->pool, "%s%s", shared, *tips + strlen(known));
    return versions;
}
