/* Keeping a draft's indexes in step with its files, at the snapshot and at an update. */
#include "draft/index.h"

#include "base/path.h"
#include "draft/commits.h"
#include "draft/objects.h"

static const char *from_top(struct pool *pool, const struct repo *repo, const char *path)
{
    return *repo->top ? pool_printf(pool, "%s/%s", repo->top, path) : path;
}

static bool is_missing_as_denied(const struct repo *repo, const struct marks *marks,
                                 const char *path)
{
    AUTO_POOL struct pool pool = {0};
    struct stat st;
    return marks_hide(marks, from_top(&pool, repo, path)) &&
           lstat(path_join(&pool, repo->tree, path), &st) < 0;
}

/* Tells git not to look for these tracked paths, so that it never takes them for deleted. */
static int index_skip(const struct repo *repo, const strings *paths, struct error *err)
{
    buffer in = {0};
    vec_each (path, paths)
        buffer_add(repo->git->pool, &in, *path, strlen(*path) + 1);
    return in.count ? git_do(repo, WORDS("update-index", "--skip-worktree", "-z", "--stdin"), &in,
                             NULL, err)
                    : 0;
}

/* A line is "TAG MODE ID STAGE\tPATH". Any tag but H means that git has not compared the file. */
static void note_blob(struct pool *pool, const char *line, struct entry *entry)
{
    size_t length = strcspn(line, "\t");
    if (length < 11 || !after_prefix(line, "H 100") || line[length - 1] != '0')
        return;
    const char *id = pool_strndup(pool, line + 9, length - 11);
    if (is_object_id(id) && S_ISREG(entry->state.mode) && entry->state.size <= MEMORY_LIMIT) {
        entry->state.pack = PACK_BLOB;
        entry->target = id;
    }
}

/* Git refreshes the index under the settings of base/git, where no file is converted. So a file
 * that it finds unchanged is its blob. */
int index_adopt(struct repo *repo, const struct marks *marks, items *copied, struct error *err)
{
    struct pool *pool = repo->git->pool;
    strings lines, differing = {0}, hidden = {0};
    repo->config_from = draft_part(pool, repo->git->draft, DRAFT_BASE_GIT);
    repo_allow_writes(repo);
    bool has_compared = git_do(repo,
                               WORDS("-c", "core.preloadIndex=false", "update-index", "--unmerged",
                                     "--ignore-submodules", "--refresh"),
                               NULL, NULL, NULL) == 0 ||
                        commits_list_unstaged(repo, &differing) == 0;
    bool has_blobs = has_compared && objects_are_all_linked(pool, repo->common);
    (void)git_list(repo, WORDS("ls-files", "-z", "-s", "-v"), NULL, &lines, NULL);
    vec_each (line, &lines) {
        const char *tab = strchr(*line, '\t'), *path = tab ? tab + 1 : "";
        struct item *item = paths_find(copied, from_top(pool, repo, path));
        if (item && has_blobs && !paths_find(&differing, path))
            note_blob(pool, *line, &item->entry);
        else if (!item && tab && tab[-1] == '0' && is_missing_as_denied(repo, marks, path))
            vec_push(pool, &hidden, path);
    }
    return index_skip(repo, &hidden, err);
}

/* Merges what the commits did to a file into its staged version. */
static bool merge_staged(const struct repo *repo, const char *from, const char *to,
                         const char *path)
{
    buffer patch;
    return git_do(repo,
                  WORDS("diff-tree", "--binary", "--full-index", from, to, "--",
                        pool_printf(repo->git->pool, ":(literal)%s", path)),
                  NULL, &patch, NULL) == 0 &&
           git_do(repo, WORDS("apply", "--cached", "--3way", "--whitespace=nowarn"), &patch, NULL,
                  NULL) == 0;
}

int index_move(const struct repo *repo, const struct repo *checkout, const struct marks *marks,
               const char *from, const char *to, struct error *err)
{
    struct pool *pool = repo->git->pool;
    tree_files changed = {0}, staged = {0};
    strings tagged, absent = {0};
    buffer in = {0};
    if (commits_compare(repo, from, to, &changed, err) < 0 ||
        (from && commits_compare(repo, from, NULL, &staged, err) < 0))
        return -1;
    /* The tag S marks what a sparse checkout leaves out. */
    (void)git_list(checkout, WORDS("ls-files", "-z", "-t"), NULL, &tagged, NULL);
    vec_sort(&tagged, compare_paths);
    vec_each (file, &changed) {
        const struct tree_file *own = paths_find(&staged, file->path);
        if (!own || same(own->id, file->id) || !merge_staged(repo, from, to, file->path))
            buffer_printf(pool, &in, "%o %s\t%s%c", file->mode, file->id, file->path, 0);
        if (file->mode && (paths_find(&tagged, pool_printf(pool, "S %s", file->path)) ||
                           is_missing_as_denied(repo, marks, file->path)))
            vec_push(pool, &absent, file->path);
    }
    return git_do(repo, WORDS("update-index", "-z", "--index-info"), &in, NULL, err) < 0
               ? -1
               : index_skip(repo, &absent, err);
}
