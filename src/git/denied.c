/* Keeps git from tripping over denied paths. It fails on one that it does not ignore, so inside,
 * and only there, each repository with such paths gets an excludes file that names them. */
#include "git/rules.h"

#include "base/fd.h"
#include "base/path.h"
#include "base/stamp.h"
#include "base/text.h"
#include "git/repository.h"
#include "policy/lock.h"
#include "tools/tools.h"

enum {
    EXCLUDES_LIMIT = 1 << 20
};

/* The nearest work tree above a path, or else the workspace, which may become one; or NULL. */
static const char *tree_above(struct planner *p, const char *path)
{
    while (!same(path, "/")) {
        path = path_parent(p->pool, path);
        if (stamp_at(AT_FDCWD, path_join(p->pool, path, ".git"), AT_SYMLINK_NOFOLLOW).mode ||
            same(path, p->facts->workspace.path))
            return path;
    }
    return NULL;
}

/* The repository's excludes. The setting may be forged, so only a file readable inside counts. */
static const char *own_excludes(struct planner *p, const char *tree, const char *common)
{
    struct git_reader reader = {p->pool, p->facts->caller->home};
    git_entries own = git_config_read(&reader, common, "config");
    const char *named = git_config_get(&own, "core", "excludesfile");
    named = named ? git_path_expand(&reader, named) : git_plan_of(p->plan)->excludes;
    const char *real = git_real(&reader, tree, named);
    buffer text = {0};
    vec_each (rule, &p->plan->layout.rules)
        if ((rule->flags & RULE_SCRUBBED) && same(rule->text, real))
            return "";
    AUTO_FD int fd = is_readable_inside(p, real) ? open_direct(AT_FDCWD, real, O_PATH) : -1;
    if (fd >= 0)
        (void)git_file_load(p->pool, fd_path(fd).text, EXCLUDES_LIMIT, &text);
    return buffer_text(&text);
}

static const char *add_text(struct planner *p, const char *tree, const char *name, const char *text)
{
    const char *path =
        pool_printf(p->pool, "%s/git-%s-%s", p->facts->state, name, text_hash(p->pool, tree));
    rule_add(p, MOUNT_TEXT, RULE_PLUMBING, &(struct resolved){path, .mode = S_IFREG},
             BUILT_IN("git's settings inside"))
        ->text = text;
    return path;
}

/* GIT_CONFIG_PARAMETERS needs every word in single quotes. */
static const char *single_quoted(struct pool *pool, const char *text)
{
    const char *word = text_for_shell(pool, text);
    return *word == '\'' ? word : pool_printf(pool, "'%s'", word);
}

const char *git_include_for(struct planner *p, const char *dir, const char *name, const char *text)
{
    const char *setting =
        pool_printf(p->pool, "includeIf.gitdir:%s.path", git_escaped(p->pool, dir, GLOB_SPECIAL));
    return pool_printf(p->pool, "%s=%s", single_quoted(p->pool, setting),
                       single_quoted(p->pool, add_text(p, dir, name, text)));
}

/* Returns the setting that makes git take these lines in one repository. */
static const char *add_excludes(struct planner *p, const char *tree, const strings *lines)
{
    struct pool *pool = p->pool;
    struct repository repo = repository_find(&(struct git_reader){pool}, tree);
    const char *dir = repo.dir ? repo.dir : path_join(pool, tree, ".git");
    const char *own = own_excludes(p, tree, repo.dir ? repo.common : dir);
    const char *excludes = add_text(
        p, tree, "excludes", pool_printf(pool, "%s\n%s\n", own, text_join(pool, lines, "\n")));
    return git_include_for(
        p, dir, "config",
        pool_printf(pool, "[core]\n\texcludesFile = %s\n", git_quoted(pool, excludes)));
}

struct denied {
    const char *tree, *line;
};

static int by_tree(const void *a, const void *b)
{
    return strcmp(((const struct denied *)a)->tree, ((const struct denied *)b)->tree);
}

/* A pattern cannot hold a newline, so a wildcard stands for one. Git drops a last space unless it
 * is escaped. */
static const char *pattern_for(struct pool *pool, const char *below)
{
    char *line = pool_printf(pool, "/%s", git_escaped(pool, below, GLOB_SPECIAL " "));
    for (char *c = line; (c = strpbrk(c, "\r\n"));)
        *c = '?';
    return line;
}

struct denied_search {
    const struct plan *plan;
    const struct mount *last;
};

/* The index is sorted, so the files under one row lie together. One stands for all in a closed
 * folder, which git passes over. */
static bool is_denied(const struct git_index_entry *entry, void *context)
{
    struct denied_search *s = context;
    AUTO_POOL struct pool pool = {0};
    const struct mount *row = layout_mount_at(
        &s->plan->layout, path_join(&pool, s->plan->facts->workspace.path, entry->path));
    if (!entry->is_compared || row->kind != MOUNT_HIDE || (row == s->last && row->closed))
        return false;
    s->last = row;
    return true;
}

static strings find_tracked(struct planner *p, const char *workspace)
{
    strings rows = {0};
    bool is_any_hidden = false;
    vec_each (row, &p->plan->layout.mounts)
        if (path_below(row->path, workspace)) {
            is_any_hidden |= row->kind == MOUNT_HIDE;
            vec_push(p->pool, &rows, pool_printf(p->pool, "%d %s", row->kind, row->path));
        }
    struct git_index_query query = {
        &(struct git_reader){p->pool},
        p->facts->git.dir,
        p->facts->git.common,
        is_denied,
        &(struct denied_search){p->plan},
        &plan_audit(p->plan)->memos,
        pool_printf(p->pool, "denied %s", text_join(p->pool, &rows, "\n"))};
    if (is_any_hidden)
        git_index_select(&query);
    return query.found;
}

static const char *remedy_for(struct planner *p, const struct mount *mount)
{
    const struct origin *origin = &mount->rule->origin;
    const struct setting *lock = policy_forbids(p->policy, KEY_DENY, NULL);
    if (lock && origin->layer == LAYER_ADMIN)
        return lock_advice(p->pool, lock, KEY_DENY);
    setting_each (deny, p->policy, KEY_DENY)
        if (deny->pattern && deny->origin.line == origin->line &&
            same(deny->origin.file, origin->file))
            return pool_printf(p->pool, "write except = %s beside that line", mount->path);
    return pool_printf(p->pool, "write protect = %s instead", mount->path);
}

static bool leads_to_row(const struct layout *layout, const struct mount *in, const char *folder)
{
    const struct mount *end = layout->mounts.items + layout->mounts.count;
    for (const struct mount *row = in; row < end && path_below(row->path, in->path); row++)
        if (path_below(row->path, folder))
            return true;
    return false;
}

/* A denied folder stays open if a deeper rule shows something in it. What git tracks there would
 * look deleted, so it gets an unreadable stand-in. */
static void add_stand_in(struct planner *p, const struct mount *in, const char *path,
                         const char **last)
{
    const struct layout *layout = &p->plan->layout;
    struct resolved at = {path, .mode = S_IFREG};
    if (!in->is_folder || in->closed || layout->mounts.items[in->parent].kind != MOUNT_WRITE)
        return;
    while (!leads_to_row(layout, in, path_parent(p->pool, at.path)))
        at = (struct resolved){path_parent(p->pool, at.path), .mode = S_IFDIR};
    if (!same(at.path, *last) && !leads_to_row(layout, in, at.path))
        rule_add(p, MOUNT_HIDE, RULE_GIT | RULE_PLUMBING, &at, in->rule->origin);
    *last = at.path;
}

/* Only the index can make git pass over a tracked path, and that is the user's to change. */
static void handle_tracked(struct planner *p)
{
    const char *workspace = plan_audit(p->plan)->workspace, *last = "";
    strings tracked = workspace && p->facts->git.dir ? find_tracked(p, workspace) : (strings){0};
    const struct mount *warned = NULL;
    vec_each (name, &tracked) {
        const char *path = path_join(p->pool, workspace, *name);
        const struct mount *in = layout_mount_at(&p->plan->layout, path);
        if (!path_stays_below(*name) || in->kind != MOUNT_HIDE)
            continue;
        if (in != warned)
            planner_warn(p,
                         "%s: git tracks %s, so git stash, git reset --hard and others fail while "
                         "that is denied; %s, or have git pass over it with: git "
                         "--literal-pathspecs ls-files -z %s | xargs -0 git update-index "
                         "--skip-worktree --",
                         origin_text(p->pool, &in->rule->origin), *name, remedy_for(p, in),
                         text_for_shell(p->pool, in->path));
        warned = in;
        add_stand_in(p, in, path, &last);
    }
}

const char *git_ignore_denied(struct planner *p)
{
    const struct layout *layout = &p->plan->layout;
    VEC(struct denied) denied = {0};
    strings parameters = {0}, lines = {0};
    vec_each (rule, &layout->rules) {
        if (rule->kind != MOUNT_HIDE || rule->origin.layer == LAYER_BUILT_IN)
            continue;
        const char *path = rule->at.path;
        const char *tree = layout_mount_at(layout, path_parent(p->pool, path))->kind == MOUNT_WRITE
                               ? tree_above(p, path)
                               : NULL;
        if (tree)
            vec_push(p->pool, &denied,
                     (struct denied){tree, pattern_for(p->pool, path_below(path, tree))});
    }
    vec_sort(&denied, by_tree);
    vec_each (one, &denied) {
        vec_push(p->pool, &lines, one->line);
        if (one < vec_last(&denied) && same(one->tree, one[1].tree))
            continue;
        vec_push(p->pool, &parameters, add_excludes(p, one->tree, &lines));
        lines.count = 0;
    }
    handle_tracked(p);
    return denied.count ? text_join(p->pool, &parameters, " ") : NULL;
}
