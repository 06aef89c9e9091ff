/* filesystem.link: links that lead a tool from where it looks inside to where the
 * thing is. A link shows nothing by itself. */
#include "tools/tools.h"

#include <fnmatch.h>

#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "plan/layout.h"

enum {
    ENTRY_LIMIT = 200
};

const char *inside_path(const struct planner *p, const char *path)
{
    const char *in_home = path_below(path, p->plan->home);
    if (path_below(path, p->plan->cache))
        return path;
    if (!in_home)
        return path_real(p->pool, path);
    path = path_join(p->pool, p->facts->home.path, in_home);
    bool is_hosts = layout_mount_at(&p->plan->layout, path)->kind != MOUNT_HOME;
    vec_each (row, &p->plan->layout.mounts)
        is_hosts |= row->kind == MOUNT_LINK && path_below(path, row->path);
    return is_hosts ? path_real(p->pool, path) : path;
}

bool takes_links(const struct mount *in)
{
    return in->kind == MOUNT_HOME || in->kind == MOUNT_TEMP || in->kind == MOUNT_CACHE ||
           (in->kind == MOUNT_HIDE && (in->rule->flags & RULE_BUILT_IN));
}

void add_link(struct planner *p, const char *place, const char *target, struct origin origin)
{
    rule_add(p, MOUNT_LINK, 0, &(struct resolved){place, .mode = S_IFLNK}, origin)->text = target;
}

/* A tool may read its file both in its own folder and in each folder above the project, and would
 * apply it twice. So such a copy is moved one folder down. Returns the link's target. */
static const char *move_copy_down(struct planner *p, const char *target)
{
    const char *place = inside_path(p, target), *folder = path_parent(p->pool, place);
    const char *apart =
        pool_printf(p->pool, "%s/%s/%s", folder, path_name(folder), path_name(place));
    if (!path_below(p->facts->workspace.path, path_parent(p->pool, folder)) ||
        layout_mount_at(&p->plan->layout, place)->kind != MOUNT_HOME)
        return target;
    vec_each (rule, &p->plan->layout.rules)
        if (rule->kind == MOUNT_PRIVATE && (rule->flags & RULE_BUILT_IN) && !rule->skipped &&
            S_ISREG(rule->at.mode) && same(rule->at.path, place))
            target = rule->at.path = apart;
    return target;
}

static void link_if_there(struct planner *p, const char *named, const char *target,
                          struct origin origin)
{
    struct stat theirs, own;
    if (stat(target, &theirs) < 0)
        return;
    const char *place = inside_path(p, named);
    const struct mount *in = layout_mount_at(&p->plan->layout, place);
    if (same(place, inside_path(p, target)))
        return;
    if (!takes_links(in)) {
        if (origin.layer != LAYER_BUILT_IN)
            planner_warn(p, "%s: no link is made at %s; name a place in the home or the cache",
                         origin_text(p->pool, &origin), named);
        return;
    }
    /* What the command put there stays. A folder is taken to be a download of the same thing. */
    const char *kept =
        in->source ? path_join(p->pool, in->source, path_below(place, in->path)) : NULL;
    if (kept && lstat(kept, &own) == 0 && S_ISREG(own.st_mode) && own.st_size)
        planner_warn(p,
                     "%s is not used inside, where the command has its own; to use it, remove %s",
                     target, kept);
    add_link(p, place, path_below(place, p->plan->cache) ? move_copy_down(p, target) : target,
             origin);
}

/* The names in a folder of the host's that match, as far as the limit on links allows. */
static strings entries_of(struct planner *p, const char *folder, const char *pattern)
{
    strings names = {0}, chosen = {0};
    (void)dir_list(p->pool, AT_FDCWD, folder, &names);
    vec_each (name, &names)
        if (fnmatch(pattern, *name, 0) == 0)
            vec_push(p->pool, &chosen, *name);
    if (chosen.count > ENTRY_LIMIT) {
        planner_warn(p, "only the first %d entries of %s are linked; remove those that are unused",
                     ENTRY_LIMIT, folder);
        chosen.count = ENTRY_LIMIT;
    }
    return chosen;
}

void plan_links(struct planner *p)
{
    setting_each (line, p->policy, KEY_LINK) {
        const char *arrow = strstr(line->text, " -> "), *target = arrow + strlen(" -> ");
        const char *place = pool_strndup(p->pool, line->text, (size_t)(arrow - line->text));
        if (!strchr(path_name(target), '*')) {
            link_if_there(p, place, target, line->origin);
            continue;
        }
        const char *folder = path_parent(p->pool, target);
        strings names = entries_of(p, folder, path_name(target));
        vec_each (name, &names)
            link_if_there(p, path_join(p->pool, place, *name), path_join(p->pool, folder, *name),
                          line->origin);
    }
}
