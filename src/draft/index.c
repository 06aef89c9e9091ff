/* Git refreshes the index under the settings of base/git, where no file is converted. So a file
 * that it finds unchanged is its blob, and one under LFS or with other line ends is left as it was.
 */
#include "draft/index.h"

#include <stdlib.h>

#include "base/fd.h"
#include "base/path.h"
#include "draft/objects.h"

static const char *from_top(struct pool *pool, const char *top, const char *path)
{
    return *top ? pool_printf(pool, "%s/%s", top, path) : path;
}

bool index_lacks_hidden(const struct repo *repo, const struct marks *marks, const char *top,
                        const char *path)
{
    AUTO_POOL struct pool pool = {0};
    struct stat st;
    return marks_hide(marks, from_top(&pool, top, path)) &&
           lstat(path_join(&pool, repo->tree, path), &st) < 0;
}

int index_skip(const struct repo *repo, const strings *paths, struct error *err)
{
    buffer in = {0};
    vec_each (path, paths)
        buffer_add(repo->git->pool, &in, *path, strlen(*path) + 1);
    return in.count ? git_do(repo, WORDS("update-index", "--skip-worktree", "-z", "--stdin"), &in,
                             NULL, err)
                    : 0;
}

static int by_path(const void *path, const void *item)
{
    return path_compare(path, ((const struct item *)item)->entry.path);
}

/* Each line is "TAG MODE ID STAGE\tPATH". Any tag but H means that git has not compared the file.
 */
static void note_blob(struct pool *pool, const char *line, const char *top,
                      const strings *differing, items *copied)
{
    const char *path = strchr(line, '\t');
    if (!path || path - line < 11 || !after_prefix(line, "H 100") || path[-1] != '0' ||
        sorted_contain(differing, path + 1))
        return;
    const char *id = pool_strndup(pool, line + 9, (size_t)(path - line) - 11);
    struct item *item = bsearch(from_top(pool, top, path + 1), copied->items, copied->count,
                                sizeof(*item), by_path);
    if (item && is_object_id(id) && S_ISREG(item->entry.state.mode) &&
        item->entry.state.size <= MEMORY_LIMIT) {
        item->entry.state.pack = PACK_BLOB;
        item->entry.target = id;
    }
}

int index_adopt(struct repo *repo, const struct marks *marks, const char *top, items *copied,
                struct error *err)
{
    struct pool *pool = repo->git->pool;
    const char *tree = draft_part(pool, repo->git->draft, DRAFT_TREE);
    buffer changed, listed;
    strings hidden = {0};
    repo->config_from = draft_part(pool, repo->git->draft, DRAFT_BASE_GIT);
    repo->writes =
        path_below(repo->dir, tree) ? tree : draft_part(pool, repo->git->draft, DRAFT_GIT);
    if (git_ask(repo, WORDS("update-index", "-q", "--unmerged", "--ignore-submodules", "--refresh"),
                NULL, NULL, err) < 0 ||
        git_do(repo,
               WORDS("diff-files", "--name-only", "-z", "--diff-filter=u",
                     "--ignore-submodules=dirty"),
               NULL, &changed, err) < 0 ||
        git_do(repo, WORDS("ls-files", "-z", "-s", "-v"), NULL, &listed, err) < 0)
        return 0;
    strings differing = answer_pieces(pool, &changed), lines = answer_pieces(pool, &listed);
    vec_sort(&differing, compare_strings);
    if (objects_are_all_linked(pool, repo->common))
        vec_each (line, &lines)
            note_blob(pool, *line, top, &differing, copied);
    vec_each (path, &differing)
        if (index_lacks_hidden(repo, marks, top, *path))
            vec_push(pool, &hidden, *path);
    return index_skip(repo, &hidden, err);
}
