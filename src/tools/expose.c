/* Shows paths that no rule names, within the limits that they all share. */
#include "tools/tools.h"

#include <fnmatch.h>
#include <sys/stat.h>

#include "base/path.h"
#include "base/text.h"
#include "plan/layout.h"

enum {
    SHOWN_LIMIT = 2000 /* each shown path costs a mount */
};

struct exposure exposure_begin(struct planner *p)
{
    struct exposure e = {p, .writable = writable_begin(p->pool, p->facts, &p->plan->layout)};
    const char *workspace = p->facts->workspace.path;
    vec_each (rule, &p->plan->layout.rules) {
        bool is_neighbour = (rule->flags & RULE_BESIDE) && !path_below(workspace, rule->at.path);
        if (rule->kind == MOUNT_HIDE && !(rule->flags & RULE_BUILT_IN))
            vec_push(p->pool, &e.barred, rule->at.path);
        else if ((rule->kind == MOUNT_HIDE && !is_neighbour) || rule->kind == MOUNT_TEMP)
            vec_push(p->pool, &e.hidden, rule->at.path);
        if (rule->kind == MOUNT_HOME || (rule->flags & RULE_ROOT))
            vec_push(p->pool, &e.guarded, rule->at.path);
    }
    vec_sort(&e.barred, compare_strings);
    vec_sort(&e.hidden, compare_strings);
    return e;
}

bool is_shown(const struct layout *layout, const struct resolved *at)
{
    const struct mount *in;
    (void)layout_access(layout, at, &in);
    in = mount_backing(layout, in);
    return mount_shows_host(in) || mount_is_overlay(in) || in->kind == MOUNT_CACHE;
}

static bool follow(struct pool *pool, const char *path, struct resolved *out)
{
    struct error ignored;
    return *path == '/' && path_resolve(pool, path_clean(pool, path), out, &ignored) == 0;
}

bool follow_named_path(struct pool *pool, const char *path, struct resolved *out)
{
    return !path_below(path, "/dev") && !path_below(path, "/proc") && follow(pool, path, out);
}

const char *path_named(struct pool *pool, const struct host_facts *facts, const char *folder,
                       const char *path)
{
    if (same(path, "~") || after_prefix(path, "~/"))
        return path_clean(pool, pool_printf(pool, "%s/%s", facts->caller->home, path + 1));
    return path_join(pool, folder, path);
}

bool passes_through_copy(const struct resolved *at, const char *copy)
{
    vec_each (link, &at->links)
        if (path_below(copy, link->path))
            return true;
    return false;
}

bool is_resolved_inside(const struct planner *p, const struct resolved *at)
{
    vec_each (row, &p->plan->layout.mounts)
        if (row->rule->kind == MOUNT_PRIVATE && row->text && path_below(at->path, row->text) &&
            (same(row->path, row->text) ? !row->is_folder : passes_through_copy(at, row->path)))
            return true;
    return is_shown(&p->plan->layout, at);
}

bool is_readable_inside(const struct planner *p, const char *path)
{
    struct resolved at;
    return follow(p->pool, path, &at) && at.presence == PATH_FOUND && is_resolved_inside(p, &at);
}

bool is_trusted(struct exposure *e, const char *path)
{
    return !writable_place(&e->writable, path);
}

const char *trust_advice(struct writable *w, const char *path)
{
    const char *place = writable_place(w, path);
    if (!place || sorted_contain(&w->places, place) || is_bookkeeping(path_name(place)))
        return "";
    const char *record =
        pool_printf(w->pool, "%s/writable/%s", w->state, text_hash(w->pool, place));
    return pool_printf(w->pool, "; to trust %s again, end its runs, check all of it, and rm %s",
                       place, text_for_shell(w->pool, record));
}

bool follow_trusted(struct exposure *e, const char *path, struct resolved *out)
{
    return follow(e->p->pool, path, out) && out->presence == PATH_FOUND &&
           !writable_link(&e->writable, out);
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

static const char *why_never_shown(const struct exposure *e, const char *path)
{
    vec_each (guarded, &e->guarded)
        if (path_below(*guarded, path))
            return "it is or holds the home, or a root of crewrt's";
    return sorted_contain(&e->hidden, path) || is_barred(e, path) ? "it is denied" : NULL;
}

bool may_expose(const struct exposure *e, const struct resolved *at)
{
    return (S_ISREG(at->mode) || S_ISDIR(at->mode)) && !why_never_shown(e, at->path) &&
           !path_below(path_parent(e->p->pool, e->p->facts->workspace.path), at->path);
}

/* A program's name is ignored, since it may well be a hook that is called no-secrets. */
bool is_secret(struct exposure *e, const struct resolved *at)
{
    bool has_name = false;
    setting_each (line, e->p->policy, KEY_SECRET_PLACE) {
        has_name |= !fnmatch(line->text, path_name(at->path), FNM_CASEFOLD);
        vec_each (link, &at->links)
            has_name |= !fnmatch(line->text, path_name(link->path), FNM_CASEFOLD);
    }
    return (has_name && !(at->mode & 0111)) || secret_place_at(e->p, &e->secrets, at->path);
}

const char *why_never_named(struct exposure *e, const struct resolved *at)
{
    const char *reason = why_never_shown(e, at->path);
    return reason || !is_secret(e, at) ? reason : "secrets are kept there";
}

/* A copy stands in a hidden link's place. Once the link is shown, the copy moves to its target. */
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
    rule_add(p, MOUNT_READ, RULE_BUILT_IN, at, origin);
    if (S_ISDIR(at->mode))
        keep_scrubbed_in(e, at->path, RULE_BUILT_IN, origin);
    vec_push(p->pool, &e->shown, at->path);
    if (e->shown.count == SHOWN_LIMIT)
        planner_warn(p,
                     "%s: only 2,000 programs and folders are shown one by one; add a read rule "
                     "for a folder above %s",
                     origin_text(p->pool, &origin), at->path);
    return true;
}
