/* Git refreshes the index under the settings of base/git, where no file is converted. So a file
 * that it finds unchanged is its blob, and one under LFS or with other line ends is left as it was.
 */
#include "draft/index.h"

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

/* With --modified, git lists a file that differs a second time, with the tag C. */
int index_adopt(struct repo *repo, const struct marks *marks, const char *top, items *copied,
                struct error *err)
{
    struct pool *pool = repo->git->pool;
    strings lines, hidden = {0};
    repo->config_from = draft_part(pool, repo->git->draft, DRAFT_BASE_GIT);
    repo_allow_writes(repo);
    (void)git_do(repo,
                 WORDS("-c", "core.preloadIndex=false", "update-index", "-q", "--unmerged",
                       "--ignore-submodules", "--refresh"),
                 NULL, NULL, NULL);
    (void)git_list(repo, WORDS("ls-files", "-z", "-s", "-v", "--modified"), NULL, &lines, NULL);
    bool has_blobs = objects_are_all_linked(pool, repo->common);
    vec_each (line, &lines) {
        const char *tab = strchr(*line, '\t'), *path = tab ? tab + 1 : "";
        struct item *item = paths_find(copied, from_top(pool, top, path));
        if (item && has_blobs && !(line[1] && *line[1] == 'C'))
            note_blob(pool, *line, &item->entry);
        else if (!item && tab && tab[-1] == '0' && index_lacks_hidden(repo, marks, top, path))
            vec_push(pool, &hidden, path);
    }
    return index_skip(repo, &hidden, err);
}
