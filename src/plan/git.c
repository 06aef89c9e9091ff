/* Rules for a workspace that is a repository: its git folder if that lies outside, and protection
 * for whatever tells the host's git to run code. All that is read here may be forged, which can
 * only add protection. */
#include "plan/planner.h"

#include <errno.h>

#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"

enum {
    DEPTH_LIMIT = 10, /* of includes, as in git; and of submodules */
    VISIT_LIMIT = 10000,
};

struct guard {
    struct planner *p;
    struct origin origin;
    size_t visits;
    strings hook_paths; /* core.hooksPath of the user's and the system's config */
};

/* The first folder that exists above a missing path must not be swapped for another. */
static int pin_above(struct guard *g, const char *path)
{
    struct stat st;
    do
        path = path_parent(g->p->pool, path);
    while (lstat(path, &st) < 0 && !same(path, "/"));
    return rule_add_path(g->p, MOUNT_PIN, RULE_PLUMBING, path, g->origin);
}

/* Returns 1 if the path exists. */
static int protect(struct guard *g, const char *folder, const char *name, unsigned flags)
{
    struct planner *p = g->p;
    if (rule_add_path(p, MOUNT_PROTECT, flags | RULE_HOST_ONLY, path_join(p->pool, folder, name),
                      g->origin) < 0)
        return -1;
    struct resolved at = vec_last(&p->plan->layout.rules)->at;
    if (at.presence == PATH_MISSING && (flags & RULE_ABSENT) &&
        !same(path_parent(p->pool, at.path), folder))
        return pin_above(g, at.path);
    return at.presence == PATH_FOUND;
}

static int visit(struct guard *g, const char *path)
{
    if (++g->visits <= VISIT_LIMIT)
        return 0;
    return fail(g->p->err,
                "%s: the repository has more than 10,000 includes, hooks and submodule "
                "folders; remove some, or set git.protect = no",
                path);
}

/* A hook is often a link to a script in the work tree. */
static int protect_hooks(struct guard *g, const char *folder, const char *name)
{
    int found = protect(g, folder, name, RULE_ABSENT);
    const char *hooks = path_join(g->p->pool, folder, name);
    AUTO_DIR DIR *dir = found > 0 ? opendir(hooks) : NULL;
    for (struct dirent *entry; dir && (entry = dir_next(dir));)
        if ((entry->d_type == DT_LNK || entry->d_type == DT_UNKNOWN) &&
            (visit(g, hooks) < 0 || protect(g, hooks, entry->d_name, RULE_ABSENT) < 0))
            return -1;
    return found < 0 ? -1 : 0;
}

static const char *expand_home(struct guard *g, const char *path)
{
    const char *rest = after_prefix(path, "~/");
    return rest ? path_join(g->p->pool, g->p->site->caller->home, rest + strspn(rest, "/")) : path;
}

/* Protects a config file and its includes, whatever their conditions, and notes core.hooksPath. */
static int protect_config(struct guard *g, const char *path, unsigned flags, int depth,
                          strings *hook_paths)
{
    struct pool *pool = g->p->pool;
    git_entries entries = {0};
    int found = visit(g, path) < 0 ? -1 : protect(g, "/", path, flags);
    if (found <= 0 || depth > DEPTH_LIMIT)
        return found < 0 ? -1 : 0;
    if (git_config_read(pool, path, &entries) < 0)
        return fail(g->p->err, "cannot read %s: %m; mend it, or set git.protect = no", path);
    vec_each (entry, &entries) {
        const char *value = expand_home(g, entry->value);
        if (same(entry->section, "core") && same(entry->key, "hookspath") && *value)
            vec_push(pool, hook_paths, value);
        if (after_prefix(entry->section, "include") && same(entry->key, "path") && *value &&
            protect_config(g, path_join(pool, path_parent(pool, path), value), flags, depth + 1,
                           hook_paths) < 0)
            return -1;
    }
    return 0;
}

static int protect_user_config(struct guard *g)
{
    struct pool *pool = g->p->pool;
    const struct caller *caller = g->p->site->caller;
    const char *base = path_parent(pool, caller_folder(pool, caller, "XDG_CONFIG_HOME", ".config"));
    const char *paths[] = {"/etc/gitconfig", path_join(pool, base, "git/config"),
                           path_join(pool, caller->home, ".gitconfig"),
                           environment_get(&caller->environment, "GIT_CONFIG_GLOBAL")};
    array_each (path, paths)
        if (*path && **path == '/' &&
            protect_config(g, *path, RULE_ABSENT | RULE_PLUMBING, 0, &g->hook_paths) < 0)
            return -1;
    return 0;
}

/* `dir` is a work tree's own git folder, `common` the shared one, and `tree` the work tree. */
static int protect_folder(struct guard *g, const char *dir, const char *common, const char *tree)
{
    struct pool *pool = g->p->pool;
    strings hook_paths = {0};
    vec_each (path, &g->hook_paths)
        vec_push(pool, &hook_paths, *path);
    if (protect_config(g, path_join(pool, common, "config"), RULE_ABSENT, 0, &hook_paths) < 0 ||
        protect_config(g, path_join(pool, dir, "config.worktree"), RULE_ABSENT, 0, &hook_paths) <
            0 ||
        protect(g, dir, "commondir", RULE_ABSENT) < 0 || protect_hooks(g, common, "hooks") < 0 ||
        protect(g, common, "worktrees", 0) < 0)
        return -1;
    vec_each (path, &hook_paths)
        if (protect_hooks(g, tree, *path) < 0)
            return -1;
    return 0;
}

static int protect_tree(struct guard *g, const char *tree, const struct repository *repo,
                        int depth);

/* Submodules' names may hold slashes, so their git folders lie at any depth under modules/. A
 * planted `config` must not end the search, so only git's own large folders are passed over. */
static int protect_modules(struct guard *g, const char *folder, bool is_module, int depth)
{
    struct pool *pool = g->p->pool;
    strings names = {0};
    if (dir_list(pool, AT_FDCWD, folder, &names) < 0 || depth > 4 * DEPTH_LIMIT)
        return (errno == ENOENT || errno == ENOTDIR) && !names.count
                   ? 0
                   : -(protect(g, "/", folder, 0) < 0);
    is_module = is_module && strings_contain(&names, "config");
    if (is_module) {
        git_entries config = {0};
        (void)git_config_read(pool, path_join(pool, folder, "config"), &config);
        const char *tree = git_config_get(&config, "core", "worktree");
        tree = tree ? path_real(pool, path_join(pool, folder, tree)) : folder;
        struct stat st;
        if (protect_folder(g, folder, folder, tree) < 0 ||
            (tree != folder &&
             !(lstat(path_join(pool, tree, ".git"), &st) == 0 && S_ISDIR(st.st_mode)) &&
             protect(g, tree, ".git", RULE_ABSENT) < 0))
            return -1;
    }
    vec_each (name, &names) {
        const char *path = path_join(pool, folder, *name);
        struct stat st;
        if ((is_module && (same(*name, "objects") || same(*name, "refs") || same(*name, "logs") ||
                           same(*name, "lfs"))) ||
            lstat(path, &st) < 0 || !S_ISDIR(st.st_mode))
            continue;
        if (visit(g, path) < 0 || protect_modules(g, path, true, depth + 1) < 0)
            return -1;
    }
    return 0;
}

/* A submodule that is not checked out has nothing to protect, but could be given something. */
static int protect_declared(struct guard *g, const char *tree, const char *dir,
                            const struct git_entry *entry, int depth)
{
    struct pool *pool = g->p->pool;
    const char *sub = path_join(pool, tree, entry->value);
    const char *stored = pool_printf(pool, "%s/modules/%s", dir, entry->subsection);
    struct stat st;
    if (visit(g, sub) < 0 || (lstat(stored, &st) < 0 && protect(g, "/", stored, RULE_ABSENT) < 0))
        return -1;
    if (lstat(path_join(pool, sub, ".git"), &st) < 0)
        return protect(g, sub, ".git", RULE_ABSENT) < 0 ? -1 : 0;
    struct repository repo = repository_find(pool, path_real(pool, sub));
    return depth < DEPTH_LIMIT && repo.dir ? protect_tree(g, sub, &repo, depth + 1) : 0;
}

static int protect_tree(struct guard *g, const char *tree, const struct repository *repo, int depth)
{
    struct pool *pool = g->p->pool;
    const char *entry = path_join(pool, tree, ".git");
    git_entries declared = {0};
    struct stat st;
    if (!same(repo->dir, entry) || (lstat(entry, &st) == 0 && !S_ISDIR(st.st_mode))) {
        bool leads_to_folder = stat(entry, &st) == 0 && S_ISDIR(st.st_mode);
        const char *pointed = git_pointer_read(pool, tree, ".git", "gitdir: ");
        if ((leads_to_folder ? rule_add_path(g->p, MOUNT_PIN, RULE_PLUMBING, entry, g->origin)
                             : protect(g, tree, ".git", RULE_ABSENT)) < 0 ||
            (pointed && rule_add_path(g->p, MOUNT_PIN, RULE_PLUMBING, pointed, g->origin) < 0))
            return -1;
    }
    if (protect_folder(g, repo->dir, repo->common, tree) < 0 ||
        protect_modules(g, path_join(pool, repo->dir, "modules"), false, 0) < 0)
        return -1;
    (void)git_config_read(pool, path_join(pool, tree, ".gitmodules"), &declared);
    vec_each (item, &declared)
        if (same(item->section, "submodule") && same(item->key, "path") && item->subsection &&
            path_stays_below(item->subsection) && path_stays_below(item->value) &&
            protect_declared(g, tree, repo->dir, item, depth) < 0)
            return -1;
    return 0;
}

/* What belongs to the main work tree, and the record that vouches for this one. */
static int protect_siblings(struct guard *g, const struct repository *repo)
{
    static const char *const theirs[] = {"HEAD", "index", "modules", "worktrees"};
    array_each (name, theirs)
        if (protect(g, repo->common, *name, 0) < 0)
            return -1;
    return protect(g, repo->dir, "gitdir", 0) < 0 ? -1 : 0;
}

static bool workspace_is_protected(const struct planner *p)
{
    vec_each (rule, &p->plan->layout.rules)
        if (rule->kind == MOUNT_PROTECT && same(rule->at.path, p->site->workspace.path))
            return true;
    return false;
}

int plan_git(struct planner *p)
{
    const struct repository *repo = &p->site->git;
    struct guard g = {p, {LAYER_BUILT_IN, "git.protect", 0}};
    struct origin granted = {LAYER_BUILT_IN, "the workspace's git folder", 0};
    if (!repo->dir)
        return 0;
    bool linked = !same(repo->dir, repo->common);
    enum mount_kind kind = workspace_is_protected(p) ? MOUNT_READ : MOUNT_WRITE;
    /* Both are real paths. If one has become a link since, the sandbox refuses to follow it. */
    if (repo->vouched)
        rule_add(p, kind, 0, &(struct resolved){repo->common, .mode = S_IFDIR}, granted);
    if (linked && (repo->vouched || path_below(repo->dir, p->site->workspace.path)))
        rule_add(p, kind, 0, &(struct resolved){repo->dir, .mode = S_IFDIR}, granted);
    if (linked && protect_siblings(&g, repo) < 0)
        return -1;
    if (!policy_number(p->policy, KEY_GIT_PROTECT))
        return 0;
    if (protect_user_config(&g) < 0 || protect_tree(&g, p->site->workspace.path, repo, 0) < 0)
        return -1;
    return linked ? protect_folder(&g, repo->common, repo->common, repo->main) : 0;
}
