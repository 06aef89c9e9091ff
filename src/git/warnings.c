/* Warns where the plan would make git misbehave inside, and names the rule to add. */
#include "plan/planner.h"

#include "base/path.h"
#include "base/text.h"
#include "git/files.h"

enum {
    INDEX_LIMIT = 64 << 20
};

static bool is_hidden(const struct planner *p, const char *path)
{
    enum access access = mount_access(layout_mount_at(&p->plan->layout, path));
    return access == ACCESS_NONE || access == ACCESS_PRIVATE;
}

/* The file may be forged, so it is never followed, only reported. */
static void warn_of_alternates(struct planner *p, struct git_reader *reader)
{
    const char *objects = path_join(p->pool, p->facts->git.common, "objects");
    const char *text =
        git_file_text(reader, path_join(p->pool, objects, "info/alternates"), 1 << 16);
    strings lines = text_split(p->pool, text, '\n');
    vec_each (line, &lines) {
        const char *other = path_real(p->pool, path_join(p->pool, objects, *line));
        if (**line != '#' && is_hidden(p, other)) {
            planner_warn(p,
                         "the repository borrows objects from %s, which is hidden; if you made "
                         "it a shared clone, add --read %s (read = PATH in a policy)",
                         other, other);
            return;
        }
    }
}

static strings tracked_paths(const struct repository *repo, struct git_reader *reader)
{
    struct pool *pool = reader->pool;
    buffer index;
    if (git_file_load(pool, path_join(pool, repo->dir, "index"), INDEX_LIMIT, &index) < 0)
        return (strings){0};
    git_entries config = git_config_read(reader, path_join(pool, repo->common, "config"));
    const char *format = git_config_get(&config, "extensions", "objectformat");
    return git_index_parse(pool, (const unsigned char *)index.items, index.count,
                           format && same(format, "sha256") ? 32 : 20);
}

static bool hides_part_of_workspace(const struct planner *p)
{
    vec_each (mount, &p->plan->layout.mounts)
        if (mount->kind == MOUNT_HIDE && path_below(mount->path, p->facts->workspace.path))
            return true;
    return false;
}

/* Once for each rule's path. The index is sorted, so the files under one lie together. */
static void warn_of_tracked(struct planner *p, struct git_reader *reader)
{
    const char *workspace = p->facts->workspace.path;
    const struct mount *last = NULL;
    if (!hides_part_of_workspace(p))
        return;
    strings tracked = tracked_paths(&p->facts->git, reader);
    vec_each (name, &tracked) {
        const struct mount *mount =
            layout_mount_at(&p->plan->layout, path_join(reader->pool, workspace, *name));
        if (mount->kind != MOUNT_HIDE || mount == last)
            continue;
        last = mount;
        planner_warn(p,
                     "%s: git tracks %s, and with it denied will see a deletion or a change; "
                     "write protect = %s instead, or run git update-index --skip-worktree on it",
                     origin_text(p->pool, &mount->rule->origin), *name, mount->path);
    }
}

int plan_git_warnings(struct planner *p)
{
    const struct repository *repo = &p->facts->git;
    AUTO_POOL struct pool scratch = {0};
    struct git_reader reader = {&scratch, .err = p->err}; /* a fault only loses a warning */
    if (!repo->dir)
        return 0;
    if (is_hidden(p, repo->dir) && !path_below(repo->dir, p->facts->workspace.path)) {
        planner_warn(p,
                     "%s/.git points to %s, which has no record of this workspace and stays "
                     "hidden; if you moved the worktree, run git worktree repair in it",
                     p->facts->workspace.path, repo->dir);
    } else if (!is_hidden(p, repo->dir)) {
        warn_of_alternates(p, &reader);
        warn_of_tracked(p, &reader);
    }
    return 0;
}
