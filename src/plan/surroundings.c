/* What the command sees around its workspace: the system's folders, but no other project. */
#include "plan/planner.h"

#include <unistd.h>

#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"

#define BESIDE BUILT_IN("it lies beside the workspace")

/* Someone's own `deny = /` leaves no system folder but those that they show themselves. */
static bool is_all_denied(const struct planner *p)
{
    setting_each (deny, p->policy, KEY_DENY)
        if (same(deny->text, "/"))
            return true;
    return false;
}

static bool is_system_folder(const struct planner *p, const char *path)
{
    vec_each (rule, &p->plan->layout.rules)
        if ((rule->flags & RULE_SYSTEM) && same(rule->at.path, path))
            return true;
    return false;
}

static bool is_project(struct planner *p, const struct resolved *at)
{
    static const char *const marks[] = {".git", ".env"};
    if (at->links.count || !S_ISDIR(at->mode) || same(at->path, p->facts->workspace.path))
        return false;
    array_each (mark, marks)
        if (access(path_join(p->pool, at->path, *mark), F_OK) == 0)
            return true;
    return at->owner != 0 && at->owner == p->facts->workspace.owner;
}

/* A system folder such as /opt cannot be hidden whole, so only the projects in it are. */
static int hide_projects_in(struct planner *p, const char *folder)
{
    strings names;
    if (dir_list(p->pool, AT_FDCWD, folder, &names) < 0)
        return fail(p->err, "cannot list %s, to hide the other projects in it: %m", folder);
    vec_each (name, &names) {
        struct resolved at;
        if (path_resolve(p->pool, path_join(p->pool, folder, *name), &at, p->err) < 0)
            return -1;
        if (is_project(p, &at))
            rule_add(p, MOUNT_HIDE, RULE_BESIDE | RULE_BUILT_IN, &at, BESIDE);
    }
    return 0;
}

static int hide_neighbours(struct planner *p)
{
    const char *folder = path_parent(p->pool, p->facts->workspace.path);
    if (same(folder, "/") || path_below(folder, p->facts->home.path) || same(folder, "/tmp") ||
        same(folder, "/var/tmp") || same(folder, "/dev/shm"))
        return 0;
    if (is_system_folder(p, folder))
        return hide_projects_in(p, folder);
    return rule_add_path(p, MOUNT_HIDE, RULE_BESIDE | RULE_BUILT_IN, folder, BESIDE);
}

int gather_system(struct planner *p)
{
    const settings *folders = &p->policy->values[KEY_SYSTEM];
    if (!folders->count || is_all_denied(p))
        return 0;
    rule_add(p, MOUNT_HIDE, RULE_BUILT_IN, &(struct resolved){"/", .mode = S_IFDIR},
             folders->items[0].origin);
    vec_each (folder, folders)
        if (rule_add_path(p, MOUNT_READ, RULE_SYSTEM, folder->text, folder->origin) < 0)
            return -1;
    return hide_neighbours(p);
}

/* Protects the home's folder that leads to the workspace, unless it is a dot folder of a tool's. */
int decide_leading_folders(struct planner *p)
{
    const char *home = p->facts->home.path, *below = path_below(p->facts->workspace.path, home);
    const char *slash = below ? strchr(below, '/') : NULL;
    if (!slash || *below == '.')
        return 0;
    const char *top =
        path_join(p->pool, home, pool_strndup(p->pool, below, (size_t)(slash - below)));
    rule_add(p, MOUNT_PROTECT, RULE_LEADING | RULE_BUILT_IN,
             &(struct resolved){top, .mode = S_IFDIR}, BUILT_IN("it only leads to the workspace"));
    return 0;
}
