/* A file that cannot be read gives no rules, as in git. More paths are then listed, never fewer. */
#include "draft/ignore_reader.h"

#include <unistd.h>

#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "draft/path_set.h"
#include "git/index.h"

enum {
    RULES_LIMIT = 1 << 20
};

struct tracked {
    struct pool *pool;
    size_t start; /* of the part of a path that lies in this work tree */
    strings paths;
};

static const char *rules_in(struct git_reader *git, const char *path)
{
    const char *text = git_file_text(git, path, RULES_LIMIT);
    return after_prefix(text, "\ufeff") ? text + 3 : text;
}

int ignore_reader_begin(struct pool *pool, const struct host_facts *facts,
                        struct ignore_reader *out, struct error *err)
{
    const struct caller *caller = facts->caller;
    const char *xdg = path_parent(pool, caller_folder(pool, caller, "XDG_CONFIG_HOME", ".config"));
    const char *global = environment_get(&caller->environment, "GIT_CONFIG_GLOBAL");
    const char *configs[] = {"/etc/gitconfig", global ? NULL : path_join(pool, xdg, "git/config"),
                             global ? global : path_join(pool, caller->home, ".gitconfig"),
                             facts->git.dir ? path_join(pool, facts->git.common, "config") : NULL};
    const char *excludes = path_join(pool, xdg, "git/ignore");
    struct git_reader git = {pool, caller->home, err};
    git_files files = {0};
    array_each (path, configs)
        if (*path && **path == '/' && git_files_read(&git, *path, &files) < 0)
            return -1;
    vec_each (file, &files)
        vec_each (entry, &file->entries) {
            const char *named = git_entry_path(&git, entry, "core", "excludesfile");
            if (named && !file->only_if)
                excludes = path_join(pool, facts->workspace.path, named);
        }
    *out = (struct ignore_reader){{pool}, facts->workspace.path, rules_in(&git, excludes), err};
    return git.faulty ? -1 : 0;
}

static void add_tracked(const struct git_index_entry *entry, void *context)
{
    struct tracked *tracked = context;
    vec_push(tracked->pool, &tracked->paths, pool_strdup(tracked->pool, entry->path));
}

static struct tracked *read_index(struct git_reader *git, const struct repository *repo)
{
    struct tracked *tracked = pool_alloc(git->pool, sizeof(*tracked));
    tracked->pool = git->pool;
    (void)git_index_read(git, repo->dir, repo->common,
                         &(struct git_index_walk){add_tracked, tracked});
    vec_sort(&tracked->paths, compare_paths);
    return tracked;
}

static bool holds(const struct found *folder, const char *name, mode_t *type)
{
    AUTO_POOL struct pool pool = {0};
    struct stat st = {0};
    (void)fstatat(folder->dir, pool_printf(&pool, "%s/%s", folder->name, name), &st,
                  AT_SYMLINK_NOFOLLOW);
    return (*type = st.st_mode & S_IFMT) != 0;
}

static void read_folder(struct ignore_reader *reader, const struct found *folder)
{
    struct pool *pool = reader->rules.pool;
    struct git_reader git = {pool, .err = reader->err};
    const struct tracked **tracked = &reader->tracked[folder->depth];
    const char *path = path_join(pool, reader->workspace, folder->path);
    struct ignore_file file = {pool_strdup(pool, folder->path), ""};
    mode_t type;
    if (holds(folder, ".gitignore", &type) && S_ISREG(type))
        file.text = rules_in(&git, path_join(pool, path, ".gitignore"));
    if (holds(folder, ".git", &type)) {
        struct repository repo = repository_find(&git, path);
        struct tracked *own = read_index(&git, &repo);
        own->start = strlen(folder->path) + (folder->depth > 0);
        *tracked = own;
        file.is_top = true;
        file.text =
            pool_printf(pool, "%s\n%s\n%s", reader->excludes,
                        rules_in(&git, path_join(pool, repo.common, "info/exclude")), file.text);
    }
    if (*tracked && *file.text)
        vec_push(pool, &reader->rules.files, file);
}

size_t ignore_reader_visit(struct ignore_reader *reader, const struct found *found)
{
    const struct tracked *tracked = found->depth ? reader->tracked[found->depth - 1] : NULL;
    size_t ignored_at = tracked && !paths_reach_below(&tracked->paths, found->path + tracked->start)
                            ? ignore_judge(&reader->rules, found)
                            : 0;
    if (S_ISDIR(found->st.st_mode)) {
        reader->tracked[found->depth] = tracked;
        if (!ignored_at)
            read_folder(reader, found);
        ignore_enter(&reader->rules, found);
    }
    return ignored_at;
}
