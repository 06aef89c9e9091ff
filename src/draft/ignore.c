/* Each path is put to the nearest repository above it. What lies in an ignored repository is
 * ignored with it. */
#include "draft/ignore.h"

#include <errno.h>

#include "base/fd.h"
#include "base/path.h"
#include "base/report.h"
#include "base/text.h"
#include "draft/walk.h"

typedef VEC(struct question *) batch;

static const char *within(const char *path, const char *top)
{
    return *top ? path_below(path, top) : path;
}

/* With "./" no name is taken for a pathspec's magic, and with the last "/" a folder need not exist
 * on this side. Git refuses a path that leads through a link. */
static const char *as_asked(struct pool *pool, int tree, const char *path, bool is_folder)
{
    AUTO_FD int there = open_below(tree, is_folder ? path : path_above(pool, path), O_PATH);
    return there < 0 && errno == ELOOP ? NULL
                                       : pool_printf(pool, "./%s%s", path, is_folder ? "/" : "");
}

/* Given the index, check-ignore would search all of it for each path, so that is read apart. */
static int ask_repo(const struct repo *repo, const char *top, const batch *list, struct error *err)
{
    struct pool *pool = repo->git->pool;
    AUTO_FD int tree = open_direct(AT_FDCWD, repo->tree, O_PATH | O_DIRECTORY);
    buffer in = {0}, out, index = {0};
    const char **asked = pool_alloc(pool, list->count * sizeof(*asked));
    vec_each (question, list) {
        const char *text =
            as_asked(pool, tree, within((*question)->path, top), (*question)->is_folder);
        asked[question - list->items] = text;
        if (text)
            buffer_add(pool, &in, text, strlen(text) + 1);
    }
    if (git_ask(repo, WORDS("check-ignore", "--no-index", "--stdin", "-z"), &in, &out, err) < 0 ||
        (out.count && git_do(repo, WORDS("ls-files", "-z"), NULL, &index, err) < 0))
        return -1;
    strings ruled = buffer_pieces(pool, &out), tracked = buffer_pieces(pool, &index);
    vec_sort(&ruled, compare_strings);
    vec_sort(&tracked, compare_paths);
    for (size_t i = 0; i < list->count; i++) {
        struct question *question = list->items[i];
        question->is_open = false;
        question->by_rule = asked[i] && sorted_contain(&ruled, asked[i]);
        question->ignored =
            question->by_rule && !paths_reach_below(&tracked, within(question->path, top));
    }
    return 0;
}

struct asked_repo {
    struct repo repo;
    struct question itself; /* to the repository above */
    batch asked;
};

static void assign(struct pool *pool, const strings *tops, struct asked_repo *members,
                   struct question *question)
{
    AUTO_POOL struct pool scratch = {0};
    const char *above = path_above(&scratch, question->path);
    ssize_t length = *question->path ? paths_cover(tops, above) : -1;
    question->is_open = true;
    if (length >= 0) {
        size_t place = paths_place(tops, pool_strndup(&scratch, above, (size_t)length));
        vec_push(pool, &members[place].asked, question);
    }
}

void ignore_ask(const struct draft_git *git, enum side side, const strings *tops, questions *list)
{
    struct pool *pool = git->pool;
    struct asked_repo *members = pool_alloc(pool, (tops->count + 1) * sizeof(*members));
    strings found = {0};
    struct error err;
    for (size_t i = 0; list->count && i < tops->count; i++) {
        const char *top = tops->items[i];
        members[found.count] = (struct asked_repo){repo_at(git, side, top), {top, true}};
        if (members[found.count].repo.dir)
            vec_push(pool, &found, top);
    }
    vec_each (question, list)
        assign(pool, &found, members, question);
    for (size_t i = found.count; i-- > 0;)
        if (members[i].asked.count)
            assign(pool, &found, members, &members[i].itself);
    for (struct asked_repo *member = members; member < members + found.count; member++) {
        if (member->itself.ignored)
            vec_each (question, &member->asked)
                **question =
                    (struct question){(*question)->path, (*question)->is_folder, true, true};
        else if (member->asked.count &&
                 ask_repo(&member->repo, member->itself.path, &member->asked, &err) < 0)
            report_warning("cannot tell what is ignored in %s: %s", member->repo.tree, err.text);
    }
}
