/* Each path is put to the nearest repository above it. What lies in an ignored repository is
 * ignored with it. */
#include "draft/ignore.h"

#include <errno.h>

#include "base/fd.h"
#include "base/path.h"
#include "base/report.h"
#include "draft/walk.h"

struct asked_repo {
    struct entry top; /* the repository above is asked about it */
    struct repo repo;
    questions asked;
};

typedef VEC(struct asked_repo) asked_repos;

static const char *within(const char *path, const char *top)
{
    return *top ? path_below(path, top) : path;
}

/* With "./" no name is taken for a pathspec's magic, and with the last "/" a folder need not exist
 * on this side. */
static const char *as_asked(struct pool *pool, const char *path, bool is_folder)
{
    return pool_printf(pool, "./%s%s", path, is_folder ? "/" : "");
}

/* With the index, check-ignore would search all of it for each path, so ls-files reads it. */
static int ask_repo(const struct asked_repo *of, struct error *err)
{
    struct pool *pool = of->repo.git->pool;
    AUTO_FD int tree = open_direct(AT_FDCWD, of->repo.tree, O_PATH | O_DIRECTORY);
    strings ruled, tracked = {0};
    buffer in = {0};
    vec_each (question, &of->asked) {
        const char *path = within(question->entry->path, of->top.path);
        AUTO_FD int there =
            open_below(tree, question->is_folder ? path : path_above(pool, path), O_PATH);
        if (there >= 0 || errno != ELOOP) /* git refuses a path that leads through a link */
            buffer_printf(pool, &in, "%s%c", as_asked(pool, path, question->is_folder), 0);
    }
    if (git_list(&of->repo, WORDS("check-ignore", "--no-index", "--stdin", "-z"), &in, &ruled,
                 err) < 0 ||
        (ruled.count && git_list(&of->repo, WORDS("ls-files", "-z"), NULL, &tracked, err) < 0))
        return -1;
    vec_sort(&ruled, compare_paths);
    vec_sort(&tracked, compare_paths);
    vec_each (question, &of->asked) {
        const char *path = within(question->entry->path, of->top.path);
        question->entry->state.ignored =
            paths_find(&ruled, as_asked(pool, path, question->is_folder)) &&
            (question->even_if_tracked || !paths_reach_below(&tracked, path));
    }
    return 0;
}

static void assign(struct pool *pool, const asked_repos *repos, struct question question)
{
    AUTO_POOL struct pool scratch = {0};
    struct asked_repo *nearest = paths_cover(repos, path_above(&scratch, question.entry->path));
    if (nearest && *question.entry->path)
        vec_push(pool, &nearest->asked, question);
}

void ignore_ask(const struct draft_git *git, enum side side, const strings *tops,
                const questions *list)
{
    asked_repos repos = {0};
    struct error err;
    for (size_t i = 0; list->count && i < tops->count; i++) {
        struct repo repo = repo_at(git, side, tops->items[i]);
        if (repo.dir)
            vec_push(git->pool, &repos, (struct asked_repo){{tops->items[i]}, repo});
    }
    vec_each (question, list)
        assign(git->pool, &repos, *question);
    for (size_t i = repos.count; i-- > 0;)
        if (repos.items[i].asked.count)
            assign(git->pool, &repos, (struct question){&repos.items[i].top, true});
    vec_each (each, &repos)
        if (each->top.state.ignored)
            vec_each (question, &each->asked)
                question->entry->state.ignored = true;
        else if (each->asked.count && ask_repo(each, &err) < 0)
            report_warning("cannot tell what is ignored in %s: %s", each->repo.tree, err.text);
}
