/* Shows paths that no rule names, within the limits that they all share. */
#include "tools/tools.h"

#include <sys/stat.h>

#include "base/path.h"
#include "base/text.h"
#include "plan/layout.h"

enum {
    SHOWN_LIMIT = 2000 /* each is a mount */
};

struct exposure exposure_begin(struct planner *p)
{
    struct exposure e = {p, .writable = writable_begin(p->pool, p->facts, &p->plan->layout)};
    const char *workspace = p->facts->workspace.path;
    vec_each (rule, &p->plan->layout.rules) {
        bool is_neighbour = (rule->flags & RULE_BESIDE) && !path_below(workspace, rule->at.path);
        if (rule->kind == MOUNT_HIDE && !(rule->flags & RULE_YIELDS))
            vec_push(p->pool, &e.barred, rule->at.path);
        else if ((rule->kind == MOUNT_HIDE && !is_neighbour) || rule->kind == MOUNT_TEMP)
            vec_push(p->pool, &e.hidden, rule->at.path);
        if (rule->kind == MOUNT_HOME || (rule->flags & RULE_ROOT))
            vec_push(p->pool, &e.guarded, rule->at.path);
    }
    vec_push(p->pool, &e.guarded, path_parent(p->pool, workspace));
    vec_sort(&e.barred, compare_strings);
    vec_sort(&e.hidden, compare_strings);
    return e;
}

bool is_shown(const struct layout *layout, const struct resolved *at)
{
    const struct mount *in;
    (void)layout_access(layout, at, &in);
    in = mount_ground(layout, in);
    return mount_shows_host(in) || mount_is_overlay(in) || in->kind == MOUNT_CACHE;
}

bool is_readable_inside(const struct planner *p, const char *path)
{
    struct resolved at;
    struct error ignored;
    if (*path != '/' || path_resolve(p->pool, path_clean(p->pool, path), &at, &ignored) < 0 ||
        at.presence != PATH_FOUND)
        return false;
    vec_each (row, &p->plan->layout.mounts)
        if (row->rule->kind == MOUNT_PRIVATE && row->text && same(row->text, at.path))
            return true;
    return is_shown(&p->plan->layout, &at);
}

bool is_trusted(struct exposure *e, const char *path)
{
    return !writable_place(&e->writable, path);
}

bool follow_trusted(struct exposure *e, const char *path, struct resolved *out)
{
    const struct planner *p = e->p;
    struct error ignored;
    return *path == '/' && path_resolve(p->pool, path_clean(p->pool, path), out, &ignored) == 0 &&
           out->presence == PATH_FOUND && !writable_link(&e->writable, out);
}

static bool is_barred(const struct exposure *e, const char *path)
{
    for (;; path = path_parent(e->p->pool, path)) {
        if (sorted_contain(&e->barred, path))
            return true;
        if (same(path, "/") || (e->spares_home && same(path, e->p->facts->home.path)))
            return false;
    }
}

bool may_expose(const struct exposure *e, const struct resolved *at)
{
    vec_each (guarded, &e->guarded)
        if (path_below(*guarded, at->path))
            return false;
    return (S_ISREG(at->mode) || S_ISDIR(at->mode)) && !sorted_contain(&e->hidden, at->path) &&
           !is_barred(e, at->path);
}

/* A copy takes the place of a link that is hidden. Once that is shown, it belongs at the far end.
 */
static void move_copies(struct planner *p, const struct link *link)
{
    vec_each (rule, &p->plan->layout.rules)
        if (rule->kind == MOUNT_PRIVATE && !rule->skipped && path_below(rule->at.path, link->path))
            rule->at.path = rule->text;
}

bool expose(struct exposure *e, const struct resolved *at, struct origin origin)
{
    struct planner *p = e->p;
    if (is_shown(&p->plan->layout, at))
        return true;
    if (!may_expose(e, at) || e->shown.count == SHOWN_LIMIT)
        return false;
    if (!at->links.count)
        vec_each (shown, &e->shown)
            if (path_below(at->path, *shown))
                return true;
    vec_each (link, &at->links)
        if (!layout_shows_link(&p->plan->layout, link->path))
            move_copies(p, link);
    rule_add(p, MOUNT_READ, RULE_YIELDS, at, origin);
    vec_push(p->pool, &e->shown, at->path);
    if (e->shown.count == SHOWN_LIMIT)
        planner_warn(p,
                     "%s: only 2,000 programs and folders are shown one by one; add a read rule "
                     "for a folder above %s",
                     origin_text(p->pool, &origin), at->path);
    return true;
}
