/* git.protect: whatever tells the host's git to run code becomes read-only or, if it is missing,
 * must stay so. All that is read here may be forged, which can only add protection.
 *
 * A "tree" is a work tree, `dir` its own git folder, and `common` the one that worktrees share. */
#include "git/rules.h"

#include <errno.h>

#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"

#define ORIGIN BUILT_IN("git.protect")

enum {
    SUBMODULE_DEPTH = 10,
    FOLDER_DEPTH = 40, /* under modules/ */
    VISIT_LIMIT = 10000,
};

struct walk {
    struct planner *p;
    struct pool *pool;
    struct git_reader *reader;
    strings user_hooks; /* core.hooksPath in the user's and the system's configuration */
    size_t visits;
};

static int protect_tree(struct walk *w, const char *tree, const struct repository *repo, int depth);

/* The S_IFMT of the entry itself, or 0 if there is none. */
static mode_t type_of(struct walk *w, const char *path)
{
    return git_mode(w->reader, path, AT_SYMLINK_NOFOLLOW) & S_IFMT;
}

static int count_visit(struct walk *w, const char *path)
{
    if (++w->visits <= VISIT_LIMIT)
        return 0;
    return fail(w->p->err,
                "%s: the repository has more than 10,000 hooks and submodule folders; remove "
                "some, or set git.protect = no",
                path);
}

/* A git folder stays writable, but cannot be swapped for another. */
static int pin(struct walk *w, const char *path)
{
    return rule_add_path(w->p, MOUNT_PIN, RULE_ABSENT | RULE_PLUMBING, path, ORIGIN);
}

static int protect_path(struct walk *w, const char *path, unsigned flags)
{
    return rule_add_path(w->p, MOUNT_PROTECT, flags | RULE_HOST_ONLY | RULE_GIT, path, ORIGIN);
}

static int protect(struct walk *w, const char *folder, const char *name)
{
    return protect_path(w, path_join(w->pool, folder, name), RULE_ABSENT);
}

/* A hook is often a link to a script in the work tree. */
static int protect_hooks(struct walk *w, const char *hooks)
{
    if (count_visit(w, hooks) < 0 || protect_path(w, hooks, RULE_ABSENT) < 0)
        return -1;
    AUTO_DIR DIR *dir = opendir(hooks);
    for (struct dirent *entry; dir && (entry = dir_next(dir));) {
        bool may_be_link = entry->d_type == DT_LNK || entry->d_type == DT_UNKNOWN;
        if (may_be_link && (count_visit(w, hooks) < 0 || protect(w, hooks, entry->d_name) < 0))
            return -1;
    }
    return errno && is_fault(errno) ? fail(w->p->err, "cannot list %s: %m", hooks) : 0;
}

/* Adds each core.hooksPath in them to `hooks`. */
static int protect_configs(struct walk *w, const git_files *files, unsigned flags, strings *hooks)
{
    vec_each (file, files) {
        if (protect_path(w, file->path, RULE_ABSENT | flags) < 0)
            return -1;
        vec_each (entry, &file->entries) {
            const char *path = git_entry_path(w->reader, entry, "core", "hookspath");
            if (path)
                vec_push(w->pool, hooks, path);
        }
    }
    return 0;
}

static int protect_git_folder(struct walk *w, const char *dir, const char *common, const char *tree)
{
    git_files configs = {0};
    strings hooks = {0};
    vec_push(w->pool, &hooks, path_join(w->pool, common, "hooks"));
    vec_each (path, &w->user_hooks)
        vec_push(w->pool, &hooks, *path);
    if (git_files_read(w->reader, path_join(w->pool, common, "config"), &configs) < 0 ||
        git_files_read(w->reader, path_join(w->pool, dir, "config.worktree"), &configs) < 0 ||
        protect_configs(w, &configs, 0, &hooks) < 0)
        return -1;
    vec_each (path, &hooks)
        if (protect_hooks(w, path_join(w->pool, tree, *path)) < 0)
            return -1;
    if (protect(w, dir, "commondir") < 0)
        return -1;
    /* The host may add its first worktree at any time; see late_records. */
    const char *records = path_join(w->pool, common, "worktrees");
    return type_of(w, records) ? protect_path(w, records, RULE_ABSENT) : 0;
}

/* What leads from a work tree to its git folder: a folder, a link to one, or a pointer file. */
static int protect_entry(struct walk *w, const char *tree)
{
    const char *entry = path_join(w->pool, tree, ".git");
    /* With .git spoilt, git would try the tree itself as a git folder, which takes a HEAD. */
    if (protect_path(w, path_join(w->pool, tree, "HEAD"), RULE_ABSENT | RULE_PLUMBING) < 0)
        return -1;
    if (S_ISDIR(git_mode(w->reader, entry, 0)))
        return pin(w, entry);
    const char *pointed = git_pointer_read(w->reader, tree, ".git", "gitdir: ");
    return pointed && pin(w, pointed) < 0 ? -1 : protect(w, tree, ".git");
}

/* A submodule's git folder. Its work tree need not be in .gitmodules, which anyone can edit. */
static int protect_module(struct walk *w, const char *dir)
{
    struct git_file config = {path_join(w->pool, dir, "config")};
    if (git_file_read(w->reader, &config) < 0)
        return -1;
    const char *named = git_config_get(&config.entries, "core", "worktree");
    const char *tree = named ? git_real(w->reader, path_join(w->pool, dir, named)) : dir;
    if (named && protect_entry(w, tree) < 0)
        return -1;
    return protect_git_folder(w, dir, dir, tree);
}

static bool is_bulky(const char *name)
{
    return same(name, "objects") || same(name, "refs") || same(name, "logs") || same(name, "lfs");
}

/* Submodules' names may hold slashes, so their git folders lie at any depth under modules/. A
 * planted `config` must not end the search, so only git's own large folders are passed over. What
 * cannot be searched is protected whole. */
static int protect_modules(struct walk *w, const char *folder, int depth)
{
    strings names = {0};
    if (depth > FOLDER_DEPTH)
        return protect_path(w, folder, 0);
    if (dir_list(w->pool, AT_FDCWD, folder, &names) < 0) {
        if (is_fault(errno))
            return fail(w->p->err, "cannot list %s: %m", folder);
        return errno == ENOENT || errno == ENOTDIR ? 0 : protect_path(w, folder, 0);
    }
    bool is_module = depth > 0 && strings_contain(&names, "config");
    if (is_module && protect_module(w, folder) < 0)
        return -1;
    vec_each (name, &names) {
        const char *path = path_join(w->pool, folder, *name);
        if ((is_module && is_bulky(*name)) || type_of(w, path) != S_IFDIR)
            continue;
        if (count_visit(w, path) < 0 || protect_modules(w, path, depth + 1) < 0)
            return -1;
    }
    return 0;
}

/* A submodule that is not checked out has nothing to protect, but could be given something. */
static int protect_submodule(struct walk *w, const char *tree, const char *stored, int depth)
{
    if (count_visit(w, tree) < 0 ||
        (!type_of(w, stored) && protect_path(w, stored, RULE_ABSENT) < 0))
        return -1;
    if (!type_of(w, path_join(w->pool, tree, ".git")))
        return protect(w, tree, ".git");
    struct repository repo = repository_find(w->reader, git_real(w->reader, tree));
    return depth < SUBMODULE_DEPTH && repo.dir ? protect_tree(w, tree, &repo, depth + 1) : 0;
}

static int protect_declared(struct walk *w, const char *tree, const char *dir, int depth)
{
    struct git_file declared = {path_join(w->pool, tree, ".gitmodules")};
    if (git_file_read(w->reader, &declared) < 0)
        return -1;
    vec_each (entry, &declared.entries) {
        const char *name = entry->subsection;
        if (!same(entry->section, "submodule") || !same(entry->key, "path") || !name ||
            !path_stays_below(name) || !path_stays_below(entry->value))
            continue;
        const char *stored = path_join(w->pool, path_join(w->pool, dir, "modules"), name);
        if (protect_submodule(w, path_join(w->pool, tree, entry->value), stored, depth) < 0)
            return -1;
    }
    return 0;
}

static int protect_tree(struct walk *w, const char *tree, const struct repository *repo, int depth)
{
    bool bare = same(repo->dir, tree);
    /* In a bare repository, a new .git would come first. */
    if ((bare ? protect(w, tree, ".git") : protect_entry(w, tree)) < 0 ||
        protect_git_folder(w, repo->dir, repo->common, tree) < 0 ||
        protect_modules(w, path_join(w->pool, repo->dir, "modules"), 0) < 0)
        return -1;
    return protect_declared(w, tree, repo->dir, depth);
}

/* Linked worktrees that lie inside the main one. */
static int protect_inner_worktrees(struct walk *w, const char *workspace, const char *common)
{
    const char *records = path_join(w->pool, common, "worktrees");
    strings names = {0};
    if (dir_list(w->pool, AT_FDCWD, records, &names) < 0) {
        if (is_fault(errno))
            return fail(w->p->err, "cannot list %s: %m", records);
        w->p->plan->late_records = records;
    }
    vec_each (name, &names) {
        struct repository repo = {path_join(w->pool, records, *name), common};
        const char *entry = git_pointer_read(w->reader, repo.dir, "gitdir", "");
        if (!entry)
            continue;
        const char *tree = git_real(w->reader, path_parent(w->pool, entry));
        if (path_below(tree, workspace) && type_of(w, entry) &&
            (count_visit(w, tree) < 0 || protect_tree(w, tree, &repo, 0) < 0))
            return -1;
    }
    return 0;
}

/* What a linked worktree can reach of the main one. */
static int protect_main(struct walk *w, const char *workspace, const struct repository *repo)
{
    bool has_submodules = type_of(w, path_join(w->pool, workspace, ".gitmodules")) ||
                          type_of(w, path_join(w->pool, repo->common, "modules"));
    if (has_submodules && protect(w, repo->common, "modules") < 0)
        return -1;
    return protect_git_folder(w, repo->common, repo->common, repo->main);
}

int git_plan_protection(struct planner *p, struct git_reader *reader, const git_files *user)
{
    const struct repository *repo = &p->facts->git;
    const char *workspace = p->facts->workspace.path;
    struct walk w = {p, p->pool, reader};
    if (protect_configs(&w, user, RULE_PLUMBING, &w.user_hooks) < 0 ||
        protect_tree(&w, workspace, repo, 0) < 0)
        return -1;
    if (same(repo->dir, repo->common))
        return protect_inner_worktrees(&w, workspace, repo->common);
    return protect_main(&w, workspace, repo);
}
