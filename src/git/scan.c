/* What each kind of item leads to. settings.c has the part that reads configuration. */
#include "git/scan.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "git/index.h"
#include "git/repository.h"

enum {
    DEPTH_LIMIT = 40 /* under modules/ */
};

/* A failure is noted in the reader, as its own are. */
struct scanner {
    struct git_scan *scan;
    struct pool *pool;
    struct git_reader reader;
    struct git_repo *repo; /* of the item that is being expanded */
};

static void add(struct scanner *s, enum git_kind kind, const char *folder, const char *name,
                struct git_repo *repo)
{
    if (!s->reader.faulty)
        s->reader.faulty =
            git_scan_add(s->scan, kind, path_join(s->pool, folder, name), repo, s->reader.err) < 0;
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

/* The folder comes last, so that a watcher has disarmed a config file before it is read for paths.
 * A record without its commondir would be a git folder like any other. */
static void add_files_of(struct scanner *s, struct git_repo *repo)
{
    bool is_linked = !same(repo->dir, repo->common);
    add(s, GIT_COMMONDIR, repo->dir, "commondir", repo);
    add(s, GIT_CONFIG, repo->dir, "config.worktree", repo);
    if (!is_linked || repo->exposed) {
        add(s, GIT_CONFIG, repo->dir, "config", repo);
        add(s, GIT_HOOKS, repo->dir, "hooks", repo);
    }
    bool holds_writable = false;
    vec_each (folder, &s->scan->writable)
        holds_writable |= path_below(*folder, repo->tree) != NULL;
    if (!same(repo->tree, repo->dir) && (holds_writable || git_scan_can_write(s->scan, repo->tree)))
        add(s, GIT_INDEX, repo->dir, "index", repo);
    if (git_scan_can_write(s->scan, repo->dir)) {
        add(s, GIT_MODULES, repo->dir, "modules", repo);
        add(s, GIT_RECORDS, repo->common, "worktrees", NULL);
    }
    add(s, GIT_FOLDER, repo->dir, "", repo);
}

/* Every git folder that has been found has an item for its commondir. */
static bool is_known(struct scanner *s, const char *dir)
{
    return git_scan_find(s->scan, GIT_COMMONDIR, path_join(s->pool, dir, "commondir"));
}

static void add_main_repo(struct scanner *s, const char *common)
{
    const char *tree = same(path_name(common), ".git") ? path_parent(s->pool, common) : common;
    if (!is_known(s, common))
        add_files_of(s, git_scan_add_repo(s->scan, (struct git_repo){tree, common, common}));
}

/* `dir` is as it was named. A linked worktree's repository comes before the worktree. */
static struct git_repo *add_repo(struct scanner *s, const char *tree, const char *dir,
                                 bool removable)
{
    const char *real = git_real(&s->reader, dir);
    struct git_repo found = {tree ? tree : real, real, real};
    if (git_is_record(s->pool, real)) {
        found.common = path_parent(s->pool, path_parent(s->pool, real));
        found.exposed = removable;
        add_main_repo(s, found.common);
    }
    size_t known = s->scan->repos.count;
    struct git_repo *repo = git_scan_add_repo(s->scan, found);
    if (s->scan->repos.count > known)
        add_files_of(s, repo);
    add(s, GIT_FOLDER, dir, "", repo);
    return repo;
}

/* Where .git is missing or spoilt, git tries the folder itself as a bare repository. */
static void expand_head(struct scanner *s, const char *tree)
{
    mode_t head = type_of(s, tree, "HEAD");
    if (head && head != S_IFDIR &&
        (type_of(s, tree, "commondir") ||
         (S_ISDIR(git_mode(&s->reader, path_join(s->pool, tree, "objects"), 0)) &&
          type_of(s, tree, "refs"))))
        (void)add_repo(s, NULL, tree, false);
}

static void expand_entry(struct scanner *s, struct git_item *item)
{
    const char *tree = path_parent(s->pool, item->at.path), *dir = item->at.path;
    mode_t mode = git_mode(&s->reader, dir, 0);
    if (S_ISREG(mode))
        dir = git_pointer_read(&s->reader, tree, ".git", "gitdir: ");
    else if (!mode && !type_of(s, tree, ".git"))
        dir = NULL;
    struct resolved at;
    if (dir && path_resolve(s->pool, dir, &at, s->reader.err) < 0)
        s->reader.faulty = true;
    else if (dir && git_scan_leads_astray(s->scan, &at))
        add(s, GIT_STRAY, tree, ".git", NULL);
    else if (dir)
        item->repo = add_repo(s, tree, dir, !item->is_root);

    if (!dir)
        expand_head(s, tree);
    if (dir || item->is_root)
        add(s, GIT_HEAD, tree, "HEAD", NULL);
}

static void add_tree(struct scanner *s, const char *tree)
{
    const char *real = git_real(&s->reader, tree);
    if (git_scan_can_write(s->scan, real))
        add(s, GIT_ENTRY, real, ".git", NULL);
}

static void expand_children(struct scanner *s, const char *workspace)
{
    AUTO_DIR DIR *dir = opendir(workspace);
    strings children = {0};
    for (struct dirent *entry; dir && (entry = dir_next(dir));)
        if (entry->d_type != DT_REG && !same(entry->d_name, ".git"))
            vec_push(s->pool, &children, path_join(s->pool, workspace, entry->d_name));
    if (errno)
        git_note_failure(&s->reader, workspace);
    vec_sort(&children, compare_strings);
    vec_each (child, &children)
        if (!git_scan_find(s->scan, GIT_ENTRY, path_join(s->pool, *child, ".git")) &&
            (type_of(s, *child, ".git") || type_of(s, *child, "HEAD")))
            add_tree(s, *child);
}

static void add_gitlink(const struct git_index_entry *entry, void *context)
{
    struct scanner *s = context;
    const char *tree = entry->is_gitlink && !s->reader.faulty
                           ? path_join(s->pool, s->repo->tree, entry->path)
                           : NULL;
    if (tree && !git_scan_find(s->scan, GIT_ENTRY, path_join(s->pool, tree, ".git")))
        add_tree(s, tree);
}

/* A submodule's git folder. It need be neither checked out nor in the index. */
static void add_module(struct scanner *s, const char *dir)
{
    if (is_known(s, dir))
        return;
    git_entries config = git_config_read(&s->reader, path_join(s->pool, dir, "config"));
    const char *named = git_config_get(&config, "core", "worktree");
    const char *tree = named ? git_real(&s->reader, path_join(s->pool, dir, named)) : NULL;
    (void)add_repo(s, tree, dir, false);
    if (tree)
        add_tree(s, tree);
}

static bool is_gits_own(const char *name)
{
    static const char *const names[] = {"hooks",   "info",    "lfs",  "logs",
                                        "modules", "objects", "refs", "worktrees"};
    array_each (own, names)
        if (same(*own, name))
            return true;
    return false;
}

/* Submodules' names may hold slashes, so their git folders lie at any depth. A planted `config`
 * must not end the search, so only git's own folders are passed over. */
static void search_modules(struct scanner *s, const char *folder, int depth)
{
    strings names = list(s, folder);
    bool is_module =
        depth > 0 && (sorted_contain(&names, "config") || sorted_contain(&names, "HEAD"));
    if (is_module)
        add_module(s, folder);
    if (depth > DEPTH_LIMIT && !s->reader.faulty) {
        s->reader.faulty = true;
        error_set(s->reader.err, "%s lies more than 40 folders deep in modules/; remove it",
                  folder);
    }
    vec_each (name, &names) {
        mode_t type =
            s->reader.faulty || (is_module && is_gits_own(*name)) ? 0 : type_of(s, folder, *name);
        if (type == S_IFDIR)
            search_modules(s, path_join(s->pool, folder, *name), depth + 1);
        else if (type == S_IFLNK && !is_module)
            add_module(s, path_join(s->pool, folder, *name));
    }
}

/* The names in .gitmodules lead to what the search passes over. */
static void expand_modules(struct scanner *s, const char *folder)
{
    if (!type_of(s, folder, ""))
        return;
    search_modules(s, folder, 0);
    git_entries declared =
        git_config_read(&s->reader, path_join(s->pool, s->repo->tree, ".gitmodules"));
    vec_each (entry, &declared) {
        const char *name = git_entry_is(entry, "submodule", "path") ? entry->subsection : NULL;
        if (name && path_stays_below(name) && type_of(s, path_join(s->pool, folder, name), "HEAD"))
            add_module(s, path_join(s->pool, folder, name));
    }
}

static void expand_records(struct scanner *s, const char *folder)
{
    strings names = list(s, folder);
    vec_each (name, &names)
        if (type_of(s, folder, *name) != S_IFREG)
            add(s, GIT_RECORD, path_join(s->pool, folder, *name), "gitdir", NULL);
}

/* A record that is new is disarmed, whoever made it, since the command could write there until it
 * was covered. */
static void expand_record(struct scanner *s, const char *file)
{
    const char *record = path_parent(s->pool, file),
               *entry = git_pointer_read(&s->reader, record, "gitdir", "");
    const char *tree = entry ? git_real(&s->reader, path_parent(s->pool, entry)) : NULL;
    bool is_sibling = tree && !git_scan_can_write(s->scan, tree) && type_of(s, tree, ".git");
    if (!type_of(s, record, ""))
        return;
    if (!is_sibling || s->scan->running)
        (void)add_repo(s, tree, record, true);
    if (is_sibling)
        add(s, GIT_SIBLING, record, "", NULL);
    else if (tree)
        add_tree(s, tree);
}

/* A hook is often a link to a script in the work tree. */
static void expand_hooks(struct scanner *s, const char *folder)
{
    AUTO_DIR DIR *dir = opendir(folder);
    for (struct dirent *entry; dir && (entry = dir_next(dir));)
        if (entry->d_type == DT_LNK ||
            (entry->d_type == DT_UNKNOWN && type_of(s, folder, entry->d_name) == S_IFLNK))
            add(s, GIT_SCRIPT, folder, entry->d_name, s->repo);
    if (errno)
        git_note_failure(&s->reader, folder);
}

static int scan_repo(struct git_scan *scan, struct git_repo *repo, struct error *err)
{
    AUTO_POOL struct pool pool = {0};
    struct scanner s = {scan, &pool, {&pool, scan->home, err}, repo};
    if (repo && scan->running)
        add_files_of(&s, repo);
    return s.reader.faulty ? -1 : git_scan_settings(scan, &s.reader, repo);
}

static void expand_index(struct scanner *s, struct git_item *item)
{
    struct git_index_walk walk = {add_gitlink, s};
    item->damaged = !git_index_read(&s->reader, s->repo->dir, s->repo->common, &walk);
    item->is_split = walk.shared;
}

static int expand(struct git_scan *scan, struct git_item *item, struct error *err)
{
    AUTO_POOL struct pool pool = {0};
    struct scanner s = {scan, &pool, {&pool, scan->home, err}, item->repo};
    const char *path = item->at.path;
    switch (item->kind) {
    case GIT_ENTRY:
        expand_entry(&s, item);
        break;
    case GIT_CHILDREN:
        expand_children(&s, path);
        break;
    case GIT_FOLDER:
        return scan_repo(scan, item->repo, err);
    case GIT_INDEX:
        expand_index(&s, item);
        break;
    case GIT_MODULES:
        expand_modules(&s, path);
        break;
    case GIT_RECORDS:
        expand_records(&s, path);
        break;
    case GIT_RECORD:
        expand_record(&s, path);
        break;
    case GIT_HEAD:
        if (scan->running)
            expand_head(&s, path_parent(&pool, path));
        break;
    case GIT_HOOKS:
        expand_hooks(&s, path);
        break;
    default:
        break;
    }
    return s.reader.faulty ? -1 : 0;
}

/* The user's own settings count in every repository. */
static int reread_user(struct git_scan *scan, struct error *err)
{
    struct git_reader reader = {scan->pool, scan->home, err};
    git_files user = {0};
    vec_each (file, &scan->user)
        if (!file->depth && git_files_read(&reader, file->path, &user) < 0)
            return -1;
    scan->user = user;
    for (size_t i = 0; i < scan->repos.count; i++)
        if (scan_repo(scan, scan->repos.items[i], err) < 0)
            return -1;
    return scan_repo(scan, NULL, err);
}

/* A setting, or a link that has come in the way, may lead to other places now. */
int git_scan_again(struct git_scan *scan, struct git_item *item, struct error *err)
{
    if (expand(scan, item, err) < 0)
        return -1;
    if (!git_kind_is_obeyed(item->kind) && item->kind != GIT_LINK)
        return 0;
    if (item->repo)
        return scan_repo(scan, item->repo, err);
    return item->kind == GIT_CONFIG ? reread_user(scan, err) : scan_repo(scan, NULL, err);
}

/* A repository above a writable folder may have hooks or submodules in it. Anyone can put a .git in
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

int git_scan_all(struct git_scan *scan, const char *workspace, struct error *err)
{
    AUTO_POOL struct pool pool = {0};
    struct scanner s = {scan, &pool, {&pool, scan->home, err}};
    size_t first = scan->items.count;
    vec_each (folder, &scan->writable)
        if (type_of(&s, *folder, "") == S_IFDIR)
            add(&s, GIT_ENTRY, *folder, ".git", NULL);
    for (size_t i = first; i < scan->items.count; i++)
        scan->items.items[i]->is_root = true;
    if (workspace)
        add_enclosing(&s, workspace);
    if (workspace && git_scan_can_write(scan, workspace) && !type_of(&s, workspace, ".git") &&
        !is_git_folder(&s.reader, workspace))
        add(&s, GIT_CHILDREN, workspace, "", NULL);
    if (s.reader.faulty || scan_repo(scan, NULL, err) < 0)
        return -1;
    for (size_t i = first; i < scan->items.count; i++)
        if (expand(scan, scan->items.items[i], err) < 0)
            return -1;
    return 0;
}
