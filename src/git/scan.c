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

struct scanner {
    struct git_audit *audit;
    struct pool *pool;
    struct git_reader reader; /* it notes any failure */
    struct git_repo *repo;    /* of the path that is being scanned */
};

static struct watched_path *add(struct scanner *s, enum git_kind kind, const char *folder,
                                const char *name, struct git_repo *repo)
{
    return git_path_add(s->audit, kind, path_join(s->pool, folder, name), repo);
}

static bool is_known(struct scanner *s, enum git_kind kind, const char *folder, const char *name)
{
    return git_path_find(s->audit, kind, path_join(s->pool, folder, name), NULL);
}

static mode_t type_of(struct scanner *s, const char *folder, const char *name)
{
    return git_mode(&s->reader, path_join(s->pool, folder, name), AT_SYMLINK_NOFOLLOW) & S_IFMT;
}

static strings list(struct scanner *s, const char *folder)
{
    strings names = {0};
    if (dir_list(s->pool, AT_FDCWD, folder, &names) < 0)
        git_note_failure(&s->reader, folder);
    return names;
}

/* The folder comes last, so that a config file is disarmed before it is read for paths. A record
 * without its commondir would be a git folder like any other. */
static void add_files_of(struct scanner *s, struct git_repo *repo)
{
    add(s, GIT_COMMONDIR, repo->dir, "commondir", repo);
    add(s, GIT_CONFIG, repo->dir, "config.worktree", repo);
    if (same(repo->dir, repo->common) || repo->exposed) {
        add(s, GIT_CONFIG, repo->dir, "config", repo);
        add(s, GIT_HOOKS, repo->dir, "hooks", repo);
    }
    bool holds_writable = false;
    vec_each (folder, &s->audit->writable)
        holds_writable |= path_below(*folder, repo->tree) != NULL;
    if (!same(repo->tree, repo->dir) && (holds_writable || git_can_write(s->audit, repo->tree)))
        add(s, GIT_INDEX, repo->dir, "index", repo);
    if (git_can_write(s->audit, repo->dir)) {
        add(s, GIT_REBASE, repo->dir, "rebase-merge/git-rebase-todo", repo);
        add(s, GIT_MODULES, repo->dir, "modules", repo);
        add(s, GIT_RECORDS, repo->common, "worktrees", NULL);
    }
    add(s, GIT_FOLDER, repo->dir, "", repo);
}

static struct git_repo *keep_repo(struct scanner *s, struct git_repo found)
{
    struct git_audit *a = s->audit;
    const struct watched_path *known = git_path_find(a, GIT_FOLDER, found.dir, found.tree);
    if (known && same(known->repo->dir, found.dir))
        return known->repo;
    struct git_repo *repo = pool_alloc(a->pool, sizeof(*repo));
    *repo = (struct git_repo){pool_strdup(a->pool, found.tree),
                              pool_strdup(a->pool, found.dir),
                              pool_strdup(a->pool, found.common),
                              stamp_at(AT_FDCWD, found.dir, AT_SYMLINK_NOFOLLOW).inode,
                              found.exposed || a->stage != AUDIT_START,
                              s->repo && s->repo->is_bystander};
    add_files_of(s, repo);
    return repo;
}

/* `dir` is as it was named. A linked worktree's repository comes before the worktree. */
static struct git_repo *add_repo(struct scanner *s, const char *tree, const char *dir,
                                 bool removable)
{
    const char *real = git_real(&s->reader, dir), *common = real;
    if (git_is_record(s->pool, real)) {
        common = path_parent(s->pool, path_parent(s->pool, real));
        const char *main = same(path_name(common), ".git") ? path_parent(s->pool, common) : common;
        if (!is_known(s, GIT_COMMONDIR, common, "commondir"))
            keep_repo(s, (struct git_repo){main, common, common});
    }
    struct git_repo *repo = keep_repo(s, (struct git_repo){tree ? tree : real, real, common,
                                                           .exposed = removable && common != real});
    add(s, GIT_FOLDER, dir, "", repo);
    return repo;
}

/* Where .git is missing or spoilt, git tries the folder itself as a bare repository. */
static void scan_head(struct scanner *s, const char *tree)
{
    mode_t head = type_of(s, tree, "HEAD");
    if (head && head != S_IFDIR &&
        (type_of(s, tree, "commondir") ||
         (S_ISDIR(git_mode(&s->reader, path_join(s->pool, tree, "objects"), 0)) &&
          type_of(s, tree, "refs"))))
        add_repo(s, NULL, tree, false);
}

static void scan_entry(struct scanner *s, struct watched_path *entry)
{
    const char *tree = path_parent(s->pool, entry->at.path), *dir = entry->at.path;
    if (S_ISREG(git_mode(&s->reader, dir, 0)))
        dir = git_pointer_read(&s->reader, tree, ".git", "gitdir: ");
    else if (!entry->stamp.mode)
        dir = NULL;
    struct resolved at;
    if (dir && path_resolve(s->pool, dir, &at, s->reader.err) < 0)
        s->reader.faulty = true;
    else if (dir && git_leads_astray(s->audit, &at))
        add(s, GIT_STRAY, tree, ".git", entry->repo);
    else if (dir)
        entry->repo = add_repo(s, tree, dir, !entry->is_root);

    if (!dir)
        scan_head(s, tree);
    if (dir || entry->is_root)
        add(s, GIT_HEAD, tree, "HEAD", NULL);
}

static struct watched_path *add_tree(struct scanner *s, const char *tree)
{
    const char *real = git_real(&s->reader, tree);
    struct git_repo *above = s->repo && s->repo->is_bystander ? s->repo : NULL;
    return git_can_write(s->audit, real) ? add(s, GIT_ENTRY, real, ".git", above) : NULL;
}

static bool is_gitlink(const struct git_index_entry *entry, void *unused)
{
    return entry->is_gitlink;
}

/* A stamp does not show every write through a mapping, so only the start relies on a memo. */
static void scan_index(struct scanner *s, struct watched_path *index)
{
    struct git_audit *a = s->audit;
    struct git_index_query query = {s->repo->dir, s->repo->common, is_gitlink, .name = "gitlinks"};
    if (a->stage == AUDIT_START || a->stage == AUDIT_END)
        query.memos = &a->memos;
    query.must_read = a->stage != AUDIT_START;
    git_index_select(&s->reader, &query);
    index->is_damaged = query.is_damaged;
    index->is_split = query.is_split;
    vec_each (path, &query.found) {
        const char *tree = path_join(s->pool, s->repo->tree, *path);
        if (!is_known(s, GIT_ENTRY, tree, ".git"))
            add_tree(s, tree);
    }
}

/* A submodule's git folder. It need be neither checked out nor in the index. */
static void add_module(struct scanner *s, const char *dir)
{
    if (is_known(s, GIT_COMMONDIR, dir, "commondir"))
        return;
    git_entries config = git_config_read(&s->reader, path_join(s->pool, dir, "config"));
    const char *named = git_config_get(&config, "core", "worktree");
    const char *tree = named ? git_real(&s->reader, path_join(s->pool, dir, named)) : NULL;
    add_repo(s, tree, dir, false);
    if (tree)
        add_tree(s, tree);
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
static void scan_module_folder(struct scanner *s, const char *folder, bool is_top)
{
    strings names = list(s, folder);
    bool is_module =
        !is_top && (sorted_contain(&names, "config") || sorted_contain(&names, "HEAD"));
    if (is_module)
        add_module(s, folder);
    if (strlen(folder) > MODULE_PATH_LIMIT) {
        git_audit_fail(s->audit, "%s lies too deep in modules/; remove it", folder);
        return;
    }
    vec_each (name, &names) {
        mode_t type = is_module && is_gits_own(*name) ? 0 : type_of(s, folder, *name);
        if (type == S_IFDIR)
            add(s, GIT_MODULE_FOLDER, folder, *name, s->repo);
        else if (type == S_IFLNK && !is_module)
            add_module(s, path_join(s->pool, folder, *name));
    }
}

/* The names in .gitmodules lead to what the search passes over. */
static void scan_modules(struct scanner *s, const char *folder)
{
    scan_module_folder(s, folder, true);
    git_entries declared =
        git_config_read(&s->reader, path_join(s->pool, s->repo->tree, ".gitmodules"));
    vec_each (entry, &declared) {
        const char *name = git_entry_is(entry, "submodule", "path") ? entry->subsection : NULL;
        if (name && path_stays_below(name) && type_of(s, path_join(s->pool, folder, name), "HEAD"))
            add_module(s, path_join(s->pool, folder, name));
    }
}

static void scan_records(struct scanner *s, const char *folder)
{
    strings names = list(s, folder);
    vec_each (name, &names)
        if (type_of(s, folder, *name) != S_IFREG)
            add(s, GIT_RECORD, path_join(s->pool, folder, *name), "gitdir", NULL);
}

/* A record that is new is disarmed, whoever made it, since the command could write there until it
 * was covered. */
static void scan_record(struct scanner *s, const char *record)
{
    const char *entry = git_pointer_read(&s->reader, record, "gitdir", "");
    const char *tree = entry ? git_real(&s->reader, path_parent(s->pool, entry)) : NULL;
    bool is_sibling = tree && !git_can_write(s->audit, tree) && type_of(s, tree, ".git");
    if (!type_of(s, record, ""))
        return;
    if (!is_sibling || s->audit->stage != AUDIT_START)
        add_repo(s, tree, record, true);
    if (is_sibling)
        add(s, GIT_SIBLING, record, "", NULL);
    else if (tree)
        add_tree(s, tree);
}

/* A hook is often a link to a script in the work tree. */
static void scan_hooks(struct scanner *s, const char *folder)
{
    AUTO_DIR DIR *dir = opendir(folder);
    for (struct dirent *entry; dir && (entry = dir_next(dir));)
        if (entry->d_type == DT_LNK ||
            (entry->d_type == DT_UNKNOWN && type_of(s, folder, entry->d_name) == S_IFLNK))
            add(s, GIT_SCRIPT, folder, entry->d_name, s->repo);
    if (errno)
        git_note_failure(&s->reader, folder);
}

static void scan_settings(struct scanner *s, struct git_repo *repo)
{
    struct git_reader reader = {s->pool, s->audit->home, s->reader.err};
    if (repo && s->audit->stage != AUDIT_START)
        add_files_of(s, repo);
    s->reader.faulty |= git_scan_settings(s->audit, &reader, repo) < 0;
}

/* The user's own settings count in every repository. */
static void reread_user(struct scanner *s)
{
    struct git_audit *a = s->audit;
    struct git_reader reader = {a->pool, a->home, s->reader.err};
    git_files user = {0};
    vec_each (file, &a->user)
        s->reader.faulty |= !file->depth && git_files_read(&reader, file->path, &user) < 0;
    a->user = user;
    for (size_t i = 0; i < a->paths.count; i++)
        if (a->paths.items[i]->kind == GIT_FOLDER)
            scan_settings(s, a->paths.items[i]->repo);
}

void git_scan_path(struct git_audit *a, struct watched_path *p)
{
    AUTO_POOL struct pool pool = {0};
    struct error err;
    struct scanner s = {a, &pool, {&pool, a->home, &err}, p->repo};
    const char *path = p->at.path;
    if (p->kind == GIT_ENTRY)
        scan_entry(&s, p);
    else if (p->kind == GIT_RECORD)
        scan_record(&s, path_parent(&pool, path));
    else if (!p->stamp.mode && !p->has_changed)
        return;
    else if (p->kind == GIT_FOLDER)
        scan_settings(&s, p->repo);
    else if (p->kind == GIT_INDEX)
        scan_index(&s, p);
    else if (p->kind == GIT_MODULES)
        scan_modules(&s, path);
    else if (p->kind == GIT_MODULE_FOLDER)
        scan_module_folder(&s, path, false);
    else if (p->kind == GIT_RECORDS)
        scan_records(&s, path);
    else if (p->kind == GIT_HEAD && a->stage != AUDIT_START)
        scan_head(&s, path_parent(&pool, path));
    else if (p->kind == GIT_HOOKS)
        scan_hooks(&s, path);

    /* A setting, or a link that has come in the way, may lead to other places now. */
    if (a->stage != AUDIT_START && (git_kind_is_obeyed(p->kind) || p->kind == GIT_LINK)) {
        if (!p->repo && p->kind == GIT_CONFIG)
            reread_user(&s);
        scan_settings(&s, p->repo);
    }
    if (s.reader.faulty)
        git_audit_fail(a, "%s", err.text);
}

static bool may_be_repository(struct scanner *s, const char *folder)
{
    return type_of(s, folder, ".git") || type_of(s, folder, "HEAD");
}

/* A repository above the workspace may have hooks or submodules in it. Anyone can put a .git in
 * /tmp, so the search stops at a sticky folder. */
static void add_enclosing(struct scanner *s, const char *folder)
{
    while (!type_of(s, folder, ".git")) {
        folder = path_parent(s->pool, folder);
        if (same(folder, "/") || (git_mode(&s->reader, folder, 0) & S_ISVTX))
            return;
    }
    add(s, GIT_ENTRY, folder, ".git", NULL);
}

static void add_children(struct scanner *s, const char *workspace)
{
    AUTO_DIR DIR *dir = opendir(workspace);
    for (struct dirent *entry; dir && (entry = dir_next(dir));) {
        const char *child =
            entry->d_type == DT_REG ? NULL : path_join(s->pool, workspace, entry->d_name);
        struct watched_path *p = child && may_be_repository(s, child) ? add_tree(s, child) : NULL;
        if (p)
            p->is_child = true;
    }
    if (errno)
        git_note_failure(&s->reader, workspace);
}

void git_scan_roots(struct git_audit *a)
{
    AUTO_POOL struct pool pool = {0};
    struct error err;
    struct scanner s = {a, &pool, {&pool, a->home, &err}};
    const char *top = a->workspace;
    vec_each (folder, &a->writable) {
        struct watched_path *entry = NULL;
        if ((top && path_below(top, *folder)) || may_be_repository(&s, *folder))
            entry = add(&s, GIT_ENTRY, *folder, ".git", NULL);
        if (entry)
            entry->is_root = true;
    }
    if (top)
        add_enclosing(&s, top);
    if (top && git_can_write(a, top) && !type_of(&s, top, ".git") && !is_git_folder(&s.reader, top))
        add_children(&s, top);
    scan_settings(&s, NULL);
    if (s.reader.faulty)
        git_audit_fail(a, "%s", err.text);
}
