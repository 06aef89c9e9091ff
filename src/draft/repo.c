/* Finding git, and the repositories of a draft and of its checkout. */
#include "draft/confined_git.h"

#include <errno.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/folders.h"
#include "base/path.h"
#include "base/text.h"
#include "draft/mounts.h"
#include "git/repository.h"
#include "plan/writable.h"

static const char *find_program(struct pool *pool, const struct host_facts *facts)
{
    const char *path = environment_get(&facts->caller->environment, "PATH");
    strings folders = text_split(pool, path ? path : "/usr/bin:/bin", ':');
    vec_each (folder, &folders) {
        const char *program = path_join(pool, *folder, "git");
        if (**folder == '/' && access(program, X_OK) == 0 && !run_could_write(pool, facts, program))
            return path_real(pool, program);
    }
    return NULL;
}

static void add_installation(struct draft_git *git)
{
    const char *bin = path_parent(git->pool, git->program);
    const char *const paths[] = {"/usr",
                                 "/bin",
                                 "/lib",
                                 "/lib64",
                                 "/nix/store",
                                 "/gnu/store",
                                 "/etc/ld.so.cache",
                                 git->program,
                                 path_join(git->pool, path_parent(git->pool, bin), "lib")};
    array_each (path, paths)
        vec_push(git->pool, &git->needs, (struct reach){*path, REACH_RUN});
    vec_push(git->pool, &git->needs, (struct reach){"/dev/urandom", REACH_READ});
}

static bool add_setting(struct draft_git *git, const char *path)
{
    struct stat st;
    if (stat(path, &st) < 0 || !S_ISREG(st.st_mode))
        return false;
    vec_push(git->pool, &git->needs, (struct reach){path, REACH_READ});
    return true;
}

static void add_repository(struct draft_git *git, const char *home)
{
    struct pool *pool = git->pool;
    struct git_reader reader = {pool, home};
    struct repository found = repository_find(&reader, git->draft->workspace);
    git_files files = {0};
    if (!found.dir || !is_git_folder(&reader, found.common))
        return;
    vec_push(pool, &git->outside, found.common);
    strings borrowed = git_alternates(pool, found.common);
    vec_each (folder, &borrowed)
        if (same(path_name(*folder), "objects"))
            vec_push(pool, &git->outside, *folder);
    (void)git_files_read(&reader, found.common, "config", &files);
    vec_each (file, &files)
        if (file->depth)
            add_setting(git, file->path);
}

struct draft_git draft_git_find(struct pool *pool, const struct host_facts *facts,
                                const struct draft *draft)
{
    struct draft_git git = {pool, draft, find_program(pool, facts)};
    vec_push(pool, &git.needs, (struct reach){"/dev/null", REACH_WRITE});
    if (!git.program)
        return git;
    add_installation(&git);
    add_repository(&git, facts->caller->home);
    const char *named = git_user_setting(&git, facts->caller, "core.excludesFile");
    const char *ours = caller_folder(pool, facts->caller, "XDG_CONFIG_HOME", ".config");
    const char *path = named ? path_join(pool, draft->workspace, named)
                             : path_join(pool, path_parent(pool, ours), "git/ignore");
    git.excludes = add_setting(&git, path) ? path : "/dev/null";
    return git;
}

/* A pointer in the draft names a path as the command sees it. If the draft does not stand in for
 * that path, the command's git uses the checkout's git folder, or none. */
static void follow_draft_pointer(struct repo *repo, const char *shown)
{
    struct pool *pool = repo->git->pool;
    const char *text = read_link(pool, AT_FDCWD, repo->dir);
    char *file = text ? NULL : read_file(pool, AT_FDCWD, repo->dir, 1 << 13);
    if (file)
        text = after_prefix(text_trim(file), "gitdir: ");
    if (!text)
        return;
    const char *seen = path_real(pool, path_join(pool, shown, text));
    const char *own = draft_source(pool, repo->git->draft, seen);
    repo->reads[SIDE_CHECKOUT] = !own;
    repo->dir = repo->common = own ? own : seen;
    if (same(path_name(path_parent(pool, repo->dir)), "worktrees"))
        repo->common = path_parent(pool, path_parent(pool, repo->dir));
}

struct repo repo_at(const struct draft_git *git, enum side side, const char *top)
{
    struct pool *pool = git->pool;
    const char *shown = path_join(pool, git->draft->workspace, top);
    struct repo repo = {git, .top = top,
                        .tree = side == SIDE_DRAFT ? draft_source(pool, git->draft, shown) : shown};
    AUTO_FD int there =
        open_direct(AT_FDCWD, path_join(pool, repo.tree, ".git"), O_PATH | O_NOFOLLOW);
    repo.reads[side] = true;
    if (there < 0)
        return repo;
    repo.dir = repo.common = path_join(pool, repo.tree, ".git");
    if (side == SIDE_DRAFT) {
        follow_draft_pointer(&repo, shown);
    } else {
        struct repository found = repository_find(&(struct git_reader){pool}, shown);
        repo.dir = found.dir;
        repo.common = found.common;
    }
    if (!repo.dir || (access(path_join(pool, repo.dir, "HEAD"), F_OK) < 0 && errno != EACCES))
        repo.dir = repo.common = NULL;
    return repo;
}

void repo_allow_writes(struct repo *repo)
{
    const struct draft_git *git = repo->git;
    const char *tree = draft_part(git->pool, git->draft, DRAFT_TREE);
    const char *part =
        path_below(repo->common, tree) ? tree : draft_part(git->pool, git->draft, DRAFT_GIT);
    vec_push(git->pool, &repo->granted, (struct reach){part, REACH_WRITE});
}

struct repo repo_bare(const struct draft_git *git, const char *part)
{
    const char *dir = draft_part(git->pool, git->draft, part);
    return (struct repo){git, dir, dir, .reads[SIDE_DRAFT] = true};
}

const char *repo_object_format(const struct repo *repo)
{
    const char *name =
        repo->dir ? git_line(repo, WORDS("rev-parse", "--show-object-format")) : NULL;
    return name && (same(name, "sha1") || same(name, "sha256")) ? name : NULL;
}

int repo_bare_make(const struct repo *bare, const char *object_format, struct error *err)
{
    static const char *const folders[] = {"objects", "refs", "info"};
    struct pool *pool = bare->git->pool;
    const char *const files[][2] = {
        {"config", pool_printf(pool,
                               "[core]\nrepositoryFormatVersion = 1\n"
                               "[extensions]\nobjectFormat = %s\n",
                               object_format)},
        {"info/attributes", "* -text -filter -ident -working-tree-encoding\n"},
        {"HEAD", "ref: refs/heads/main\n"}};
    array_each (name, folders) {
        AUTO_FD int folder = folders_make(AT_FDCWD, path_join(pool, bare->dir, *name), 0777);
        if (folder < 0)
            return fail(err, "cannot make %s: %m", bare->dir);
    }
    array_each (file, files)
        if (file_replace(pool, path_join(pool, bare->dir, (*file)[0]),
                         &(buffer){(char *)(*file)[1], strlen((*file)[1])}) < 0)
            return fail(err, "cannot write in %s: %m", bare->dir);
    return 0;
}
