/* What each kind of path leads to. settings.c has the part that reads configuration. */
#include "git/audit.h"

#include <errno.h>

#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "git/repository.h"

enum {
    MODULE_PATH_LIMIT = 2048, /* well short of a path that git could open and crewrt could not */
};

static struct watched_path *add(struct git_turn *t, enum git_kind kind, const char *folder,
                                const char *name, struct git_repo *repo)
{
    return git_path_add(t->audit, kind, path_join(t->pool, folder, name), repo);
}

static bool is_known(struct git_turn *t, enum git_kind kind, const char *folder, const char *name)
{
    return git_path_find(t->audit, kind, path_join(t->pool, folder, name), NULL);
}

static mode_t type_of(struct git_turn *t, const char *folder, const char *name)
{
    return git_mode(&t->reader, folder, name, AT_SYMLINK_NOFOLLOW) & S_IFMT;
}

static strings list(struct git_turn *t, const char *folder)
{
    strings names = {0};
    if (dir_list(t->pool, AT_FDCWD, folder, &names) < 0)
        git_note_failure(&t->reader, folder);
    return names;
}

/* The git folder is added last, so that a config file is disarmed before it is read for paths. A
 * record without its commondir would be a git folder like any other. */
static void add_files_of(struct git_turn *t, struct git_repo *repo)
{
    add(t, GIT_COMMONDIR, repo->dir, "commondir", repo);
    add(t, GIT_CONFIG, repo->dir, "config.worktree", repo);
    if (same(repo->dir, repo->common) || repo->exposed) {
        add(t, GIT_CONFIG, repo->dir, "config", repo);
        add(t, GIT_HOOKS, repo->dir, "hooks", repo);
    }
    bool has_writable = git_can_write(t->audit, repo->tree);
    vec_each (folder, &t->audit->writable)
        has_writable |= path_below(*folder, repo->tree) != NULL;
    if (has_writable && !same(repo->tree, repo->dir))
        add(t, GIT_INDEX, repo->dir, "index", repo);
    if (git_can_write(t->audit, repo->dir)) {
        add(t, GIT_REBASE, repo->dir, "rebase-merge/git-rebase-todo", repo);
        add(t, GIT_MODULES, repo->dir, "modules", repo);
        add(t, GIT_RECORDS, repo->common, "worktrees", NULL);
    }
    add(t, GIT_FOLDER, repo->dir, "", repo);
}

static struct git_repo *keep_repo(struct git_turn *t, struct git_repo found)
{
    struct git_audit *a = t->audit;
    const struct watched_path *known = git_path_find(a, GIT_FOLDER, found.dir, found.tree);
    if (known && same(known->repo->dir, found.dir))
        return known->repo;
    struct git_repo *repo = pool_alloc(a->pool, sizeof(*repo));
    *repo = (struct git_repo){pool_strdup(a->pool, found.tree),
                              pool_strdup(a->pool, found.dir),
                              pool_strdup(a->pool, found.common),
                              stamp_at(AT_FDCWD, found.dir, AT_SYMLINK_NOFOLLOW).inode,
                              found.exposed || a->stage != AUDIT_START,
                              t->path->repo && t->path->repo->is_bystander};
    add_files_of(t, repo);
    return repo;
}

/* `dir` is as it was named. A linked worktree's repository comes before the worktree. */
static struct git_repo *add_repo(struct git_turn *t, const char *tree, const char *dir,
                                 bool removable)
{
    const char *real = git_real(&t->reader, dir, ""), *common = real;
    if (git_is_record(t->pool, real)) {
        common = path_parent(t->pool, path_parent(t->pool, real));
        const char *main = same(path_name(common), ".git") ? path_parent(t->pool, common) : common;
        if (!is_known(t, GIT_COMMONDIR, common, "commondir"))
            keep_repo(t, (struct git_repo){main, common, common});
    }
    struct git_repo *repo = keep_repo(t, (struct git_repo){tree ? tree : real, real, common,
                                                           .exposed = removable && common != real});
    add(t, GIT_FOLDER, dir, "", repo);
    return repo;
}

/* Where .git is missing or damaged, git tries the folder itself as a bare repository. */
static void scan_head(struct git_turn *t, const char *tree)
{
    mode_t head = type_of(t, tree, "HEAD");
    if (head && head != S_IFDIR &&
        (type_of(t, tree, "commondir") ||
         (S_ISDIR(git_mode(&t->reader, tree, "objects", 0)) && type_of(t, tree, "refs"))))
        add_repo(t, NULL, tree, false);
}

static void scan_entry(struct git_turn *t, struct watched_path *entry)
{
    const char *tree = path_parent(t->pool, entry->at.path), *dir = entry->at.path;
    if (S_ISREG(git_mode(&t->reader, tree, ".git", 0)))
        dir = git_pointer_read(&t->reader, tree, ".git", "gitdir: ");
    else if (!entry->stamp.mode)
        dir = NULL;
    struct resolved at;
    struct error err;
    if (dir && path_resolve(t->pool, dir, &at, &err) < 0)
        git_fail(&t->audit->failure, "%s", err.text);
    else if (dir && git_leads_astray(t->audit, &at))
        add(t, GIT_STRAY, tree, ".git", entry->repo);
    else if (dir)
        entry->repo = add_repo(t, tree, dir, !entry->is_root);

    if (!dir)
        scan_head(t, tree);
    if (dir || entry->is_root)
        add(t, GIT_HEAD, tree, "HEAD", NULL);
}

static struct watched_path *add_tree(struct git_turn *t, const char *tree)
{
    const char *real = git_real(&t->reader, tree, "");
    struct git_repo *above = t->path->repo && t->path->repo->is_bystander ? t->path->repo : NULL;
    return git_can_write(t->audit, real) ? add(t, GIT_ENTRY, real, ".git", above) : NULL;
}

static bool is_gitlink(const struct git_index_entry *entry, void *unused)
{
    return entry->is_gitlink;
}

/* A stamp does not show every write through a mapping, so only the start relies on a memo. */
static void scan_index(struct git_turn *t, struct watched_path *index)
{
    struct git_audit *a = t->audit;
    struct git_index_query query = {&t->reader, index->repo->dir, index->repo->common, is_gitlink,
                                    .name = "gitlinks"};
    if (a->stage == AUDIT_START || a->stage == AUDIT_END)
        query.memos = &a->memos;
    query.must_read = a->stage != AUDIT_START;
    git_index_select(&query);
    index->is_damaged = query.is_damaged;
    index->is_split = query.is_split;
    vec_each (path, &query.found) {
        const char *tree = path_join(t->pool, index->repo->tree, *path);
        if (!is_known(t, GIT_ENTRY, tree, ".git"))
            add_tree(t, tree);
    }
}

/* A submodule's git folder. It need be neither checked out nor in the index. */
static void add_module(struct git_turn *t, const char *dir)
{
    if (is_known(t, GIT_COMMONDIR, dir, "commondir"))
        return;
    git_entries config = git_config_read(&t->reader, dir, "config");
    const char *named = git_config_get(&config, "core", "worktree");
    const char *tree = named ? git_real(&t->reader, dir, named) : NULL;
    add_repo(t, tree, dir, false);
    if (tree)
        add_tree(t, tree);
}

static bool is_gits_own(const char *name)
{
    static const char *const names[] = {"hooks",   "info",         "lfs",  "logs",     "modules",
                                        "objects", "rebase-merge", "refs", "reftable", "worktrees"};
    array_each (own, names)
        if (same(*own, name))
            return true;
    return false;
}

/* Submodules' names may hold slashes, so their git folders lie at any depth. A planted `config`
 * must not end the search, so only git's own folders are passed over. */
static void scan_module_folder(struct git_turn *t, const char *folder, bool is_top)
{
    strings names = list(t, folder);
    bool is_module =
        !is_top && (sorted_contain(&names, "config") || sorted_contain(&names, "HEAD"));
    if (is_module)
        add_module(t, folder);
    if (strlen(folder) > MODULE_PATH_LIMIT) {
        git_fail(&t->audit->failure, "%s lies too deep in modules/; remove it", folder);
        return;
    }
    vec_each (name, &names) {
        mode_t type = is_module && is_gits_own(*name) ? 0 : type_of(t, folder, *name);
        if (type == S_IFDIR)
            add(t, GIT_MODULE_FOLDER, folder, *name, t->path->repo);
        else if (type == S_IFLNK && !is_module)
            add_module(t, path_join(t->pool, folder, *name));
    }
}

/* The names in .gitmodules lead to what the search passes over. */
static void scan_modules(struct git_turn *t, const char *folder)
{
    scan_module_folder(t, folder, true);
    git_entries declared = git_config_read(&t->reader, t->path->repo->tree, ".gitmodules");
    vec_each (entry, &declared) {
        const char *name = git_entry_is(entry, "submodule", "path") ? entry->subsection : NULL;
        if (name && path_stays_below(name) && type_of(t, path_join(t->pool, folder, name), "HEAD"))
            add_module(t, path_join(t->pool, folder, name));
    }
}

static void scan_records(struct git_turn *t, const char *folder)
{
    strings names = list(t, folder);
    vec_each (name, &names)
        if (type_of(t, folder, *name) != S_IFREG)
            add(t, GIT_RECORD, path_join(t->pool, folder, *name), "gitdir", NULL);
}

/* A record that is new is disarmed, whoever made it, since the command could write there until it
 * was covered. */
static void scan_record(struct git_turn *t, const char *record)
{
    const char *entry = git_pointer_read(&t->reader, record, "gitdir", "");
    const char *tree = entry ? git_real(&t->reader, path_parent(t->pool, entry), "") : NULL;
    bool is_sibling = tree && !git_can_write(t->audit, tree) && type_of(t, tree, ".git");
    if (!type_of(t, record, ""))
        return;
    if (!is_sibling || t->audit->stage != AUDIT_START)
        add_repo(t, tree, record, true);
    if (is_sibling)
        add(t, GIT_SIBLING, record, "", NULL);
    else if (tree)
        add_tree(t, tree);
}

/* A hook is often a link to a script in the work tree. */
static void scan_hooks(struct git_turn *t, const char *folder)
{
    AUTO_DIR DIR *dir = opendir(folder);
    for (struct dirent *entry; dir && (entry = dir_next(dir));)
        if (entry->d_type == DT_LNK ||
            (entry->d_type == DT_UNKNOWN && type_of(t, folder, entry->d_name) == S_IFLNK))
            add(t, GIT_SCRIPT, folder, entry->d_name, t->path->repo);
    if (errno)
        git_note_failure(&t->reader, folder);
}

static void scan_settings(struct git_turn *t)
{
    if (t->path->repo && t->audit->stage != AUDIT_START)
        add_files_of(t, t->path->repo);
    git_scan_settings(t);
}

/* The user's own settings count in every repository. */
static void reread_user(struct git_audit *a)
{
    struct git_reader reader = {a->pool, a->home, &a->failure};
    git_files user = {0};
    vec_each (file, &a->user)
        if (!file->depth)
            (void)git_files_read(&reader, file->path, "", &user);
    a->user = user;
    for (size_t i = 0; i < a->paths.count; i++) {
        AUTO_POOL struct pool pool = {0};
        struct git_turn turn = git_turn_of(a, a->paths.items[i], &pool);
        if (turn.path->kind == GIT_FOLDER)
            scan_settings(&turn);
    }
}

void git_scan_path(struct git_turn *t)
{
    struct watched_path *p = t->path;
    const char *path = p->at.path;
    bool is_start = t->audit->stage == AUDIT_START;
    if (p->kind == GIT_ENTRY)
        scan_entry(t, p);
    else if (p->kind == GIT_RECORD)
        scan_record(t, path_parent(t->pool, path));
    else if (!p->stamp.mode && !p->has_changed)
        return;
    else if (p->kind == GIT_FOLDER)
        scan_settings(t);
    else if (p->kind == GIT_INDEX)
        scan_index(t, p);
    else if (p->kind == GIT_MODULES)
        scan_modules(t, path);
    else if (p->kind == GIT_MODULE_FOLDER)
        scan_module_folder(t, path, false);
    else if (p->kind == GIT_RECORDS)
        scan_records(t, path);
    else if (p->kind == GIT_HEAD && !is_start)
        scan_head(t, path_parent(t->pool, path));
    else if (p->kind == GIT_HOOKS)
        scan_hooks(t, path);

    /* A setting, or a link that has come in the way, may lead to other places now. */
    if (!is_start && !p->repo && p->kind == GIT_CONFIG)
        reread_user(t->audit);
    if (!is_start && (git_kind_is_obeyed(p->kind) || p->kind == GIT_LINK))
        scan_settings(t);
}

static bool may_be_repository(struct git_turn *t, const char *folder)
{
    return type_of(t, folder, ".git") || type_of(t, folder, "HEAD");
}

/* A repository above the workspace may have hooks or submodules in it. Anyone can put a .git in
 * /tmp, so the search stops at a sticky folder. */
static void add_enclosing(struct git_turn *t, const char *folder)
{
    while (!type_of(t, folder, ".git")) {
        folder = path_parent(t->pool, folder);
        if (same(folder, "/") || (git_mode(&t->reader, folder, "", 0) & S_ISVTX))
            return;
    }
    add(t, GIT_ENTRY, folder, ".git", NULL);
}

static void add_children(struct git_turn *t, const char *workspace)
{
    AUTO_DIR DIR *dir = opendir(workspace);
    for (struct dirent *entry; dir && (entry = dir_next(dir));) {
        const char *child =
            entry->d_type == DT_REG ? NULL : path_join(t->pool, workspace, entry->d_name);
        struct watched_path *p = child && may_be_repository(t, child) ? add_tree(t, child) : NULL;
        if (p)
            p->is_child = true;
    }
    if (errno)
        git_note_failure(&t->reader, workspace);
}

void git_scan_roots(struct git_audit *a)
{
    AUTO_POOL struct pool pool = {0};
    struct git_turn t = git_turn_of(a, &(struct watched_path){0}, &pool);
    const char *top = a->workspace;
    vec_each (folder, &a->writable) {
        struct watched_path *entry = NULL;
        if ((top && path_below(top, *folder)) || may_be_repository(&t, *folder))
            entry = add(&t, GIT_ENTRY, *folder, ".git", NULL);
        if (entry)
            entry->is_root = true;
    }
    if (top)
        add_enclosing(&t, top);
    if (top && git_can_write(a, top) && !type_of(&t, top, ".git") && !is_git_folder(&t.reader, top))
        add_children(&t, top);
    git_scan_settings(&t);
}
