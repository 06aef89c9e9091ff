/* Keeps git from tripping over denied paths. It fails on one that it does not ignore, so inside,
 * and only there, each repository with such paths gets an excludes file that names them. */
#include "git/rules.h"

#include "base/fd.h"
#include "base/path.h"
#include "base/stamp.h"
#include "base/text.h"
#include "git/audit.h"
#include "git/repository.h"
#include "plan/layout.h"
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

/* A setting may be forged, so only a file that the command can read as it is comes along. */
static const char *own_excludes(struct planner *p, struct git_reader *reader, const char *tree,
                                const char *common, const char *users)
{
    git_entries own = git_config_read(reader, path_join(p->pool, common, "config"));
    const char *named = git_config_get(&own, "core", "excludesfile");
    const char *real = path_real(
        p->pool, path_join(p->pool, tree, named ? git_path_expand(reader, named) : users));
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
             BUILT_IN("what git is to ignore"))
        ->text = text;
    return path;
}

/* As GIT_CONFIG_PARAMETERS wants it, which is always in quotes. */
static const char *single_quoted(struct pool *pool, const char *text)
{
    const char *word = text_for_shell(pool, text);
    return *word == '\'' ? word : pool_printf(pool, "'%s'", word);
}

/* Returns the setting that makes git take these lines in one repository. */
static const char *add_excludes(struct planner *p, const char *tree, const strings *lines)
{
    struct pool *pool = p->pool;
    struct error ignored;
    struct git_reader reader = {pool, p->facts->caller->home, &ignored};
    struct repository repo = repository_find(&reader, tree);
    const char *dir = repo.dir ? repo.dir : path_join(pool, tree, ".git");
    const char *own =
        own_excludes(p, &reader, tree, repo.dir ? repo.common : dir, plan_audit(p->plan)->excludes);
    const char *excludes = add_text(
        p, tree, "excludes", pool_printf(pool, "%s\n%s\n", own, text_join(pool, lines, "\n")));
    const char *config =
        add_text(p, tree, "config",
                 pool_printf(pool, "[core]\n\texcludesFile = %s\n", git_quoted(pool, excludes)));
    const char *setting =
        pool_printf(pool, "includeIf.gitdir:%s.path", git_escaped(pool, dir, GLOB_SPECIAL));
    return pool_printf(pool, "%s=%s", single_quoted(pool, setting), single_quoted(pool, config));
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

/* A denied folder must stay open if a deeper rule shows something in it. */
static bool is_open_folder(const struct layout *layout, const struct mount *row)
{
    return row->kind == MOUNT_HIDE && row->is_folder && !row->closed &&
           layout->mounts.items[row->parent].kind == MOUNT_WRITE;
}

static bool looks_deleted(const struct git_index_entry *entry, const void *context)
{
    const struct plan *plan = context;
    AUTO_POOL struct pool pool = {0};
    const char *path = path_join(&pool, plan->facts->workspace.path, entry->path);
    return entry->is_compared &&
           is_open_folder(&plan->layout, layout_mount_at(&plan->layout, path));
}

static bool leads_to_row(const struct layout *layout, const struct mount *in, const char *folder)
{
    const struct mount *end = layout->mounts.items + layout->mounts.count;
    for (const struct mount *row = in; row < end && path_below(row->path, in->path); row++)
        if (path_below(row->path, folder))
            return true;
    return false;
}

/* What git tracks in such a folder would look deleted, so it gets an unreadable stand-in. */
static void add_stand_ins(struct planner *p)
{
    const struct layout *layout = &p->plan->layout;
    const char *workspace = plan_audit(p->plan)->workspace, *last = "";
    struct git_index_query query = {p->facts->git.dir, p->facts->git.common, looks_deleted,
                                    p->plan};
    struct error ignored;
    bool is_any_open = false;
    vec_each (row, &layout->mounts)
        is_any_open |= workspace && path_below(row->path, workspace) && is_open_folder(layout, row);
    if (is_any_open && query.dir)
        git_index_select(&(struct git_reader){p->pool, .err = &ignored}, &query);
    vec_each (tracked, &query.found) {
        struct resolved at = {path_join(p->pool, workspace, *tracked), .mode = S_IFREG};
        const struct mount *in = layout_mount_at(layout, at.path);
        while (!leads_to_row(layout, in, path_parent(p->pool, at.path)))
            at = (struct resolved){path_parent(p->pool, at.path), .mode = S_IFDIR};
        if (path_stays_below(*tracked) && !same(at.path, last) &&
            !leads_to_row(layout, in, at.path))
            rule_add(p, MOUNT_HIDE, RULE_GIT | RULE_PLUMBING, &at, in->rule->origin);
        last = at.path;
    }
}

const char *git_ignore_denied(struct planner *p)
{
    struct layout *layout = &p->plan->layout;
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
    if (!denied.count)
        return NULL;
    add_stand_ins(p);
    layout_decide(p->pool, layout);
    return text_join(p->pool, &parameters, " ");
}
