/* Shows one path that settings name. A path that must stay hidden gets a warning, since a hook that
 * is silently off is worse than none. */
#include <sys/stat.h>

#include "base/path.h"
#include "base/text.h"
#include "copies/copies.h"
#include "plan/layout.h"
#include "policy/lock.h"
#include "scrub/scrub.h"
#include "tools/names.h"

enum {
    NAME_LIMIT = 2000 /* paths that one run looks at */
};

bool is_suspect(const struct naming *n)
{
    return n->is_led_to || (n->source && !is_trusted(n->e, n->source));
}

/* Warns if the path must stay hidden, and says whether it must. */
static bool warn_if_refused(const struct naming *n, const char *named, const struct resolved *at,
                            bool folder_counts)
{
    struct exposure *e = n->e;
    struct planner *p = e->p;
    enum key key = n->line->key == KEY_NAMES_WRITABLE ? KEY_WRITE : KEY_READ;
    const struct setting *lock = n->line->origin.layer == LAYER_ADMIN
                                     ? NULL
                                     : lock_against(p->policy, p->plan, key, at->path);
    const char *reason = why_never_named(e, at), *remedy = "";
    /* Where only a link on the way is hidden, the real path would be no remedy. */
    if (!at->links.count ||
        !is_shown(&p->plan->layout, &(struct resolved){at->path, .mode = at->mode}))
        named = at->path;
    if (!reason) {
        reason = n->is_led_to                          ? "a run could have led to that file"
                 : is_suspect(n)                       ? "a run could have written that file"
                 : writable_link(&e->writable, at)     ? "a run could have planted a link to it"
                 : S_ISDIR(at->mode) && !folder_counts ? "it is a whole folder"
                 : !may_expose(e, at)                  ? "it holds other projects"
                 : key == KEY_WRITE                    ? "settings grant no writing"
                 : n->line->key == KEY_NAMES_HELPER    ? "it would hand the agent a real key"
                 : lock                                ? "the policy is locked"
                                                       : NULL;
        const char *path = text_for_shell(p->pool, named);
        remedy = lock ? pool_printf(p->pool, "; %s", lock_advice(p->pool, lock, key))
                      : pool_printf(p->pool, "; to show it, add --%s %s%s",
                                    key == KEY_WRITE ? "write" : "read", path,
                                    n->source ? trust_advice(&e->writable, n->source) : "");
    }
    if (reason)
        planner_warn(p, "%s names %s, which stays %s, because %s%s", n->title, named,
                     is_shown(&p->plan->layout, at) && key == KEY_WRITE ? "read-only" : "hidden",
                     reason, remedy);
    return reason;
}

/* A link that is made inside would push aside what the private home keeps there, such as a login.
 * So where a copy stands in a link's place, a file behind that link is mounted beside the copy. */
bool lies_beside_copies(const struct planner *p, const struct resolved *at)
{
    vec_each (rule, &p->plan->layout.rules)
        if (rule->kind == MOUNT_PRIVATE && !rule->skipped && passes_through_copy(at, rule->at.path))
            return true;
    return false;
}

static void show_folder(struct exposure *e, const char *place, const struct resolved *at,
                        struct origin origin)
{
    static const char *const own_settings[] = {".env", ".git/config"};
    if (lies_beside_copies(e->p, at))
        e->failed |= rule_add_private(e->p, place, RULE_FOR_RUN | RULE_BUILT_IN, origin) < 0;
    else
        expose(e, at, origin);
    keep_scrubbed_in(e, at->path, 0, origin);
    array_each (name, own_settings)
        scrub_shown(e, path_join(e->p->pool, place, *name), origin);
}

static void show(const struct naming *n, const char *place, bool moved, const struct resolved *at)
{
    struct exposure *e = n->e;
    struct origin origin = n->line->origin;
    if (S_ISDIR(at->mode)) {
        show_folder(e, place, at, origin);
    } else if (n->line->key == KEY_NAMES_SETTINGS ||
               (n->line->key != KEY_NAMES_PATH && scrub_knows(e->p->policy, place))) {
        e->failed |= rule_add_private(e->p, place, RULE_SCRUBBED | RULE_BUILT_IN, origin) < 0;
    } else if (!strstr(place, "/..") && (moved || lies_beside_copies(e->p, at))) {
        struct resolved there = {inside_path(e->p, place), .mode = at->mode};
        rule_add(e->p, MOUNT_READ, RULE_BUILT_IN, &there, origin)->text = at->path;
    } else {
        expose(e, at, origin);
    }
}

/* Paths from files that a run could write have their own list, so they cannot crowd out others. */
bool is_newly_named(const struct naming *n, const char *place, bool folder_counts)
{
    struct exposure *e = n->e;
    strings *seen = &e->named[is_suspect(n)];
    if (seen->count >= NAME_LIMIT)
        return false;
    const char *entry = pool_printf(e->p->pool, "%d%s",
                                    folder_counts + (n->line->key == KEY_NAMES_WRITABLE), place);
    if (strings_contain(seen, entry) || strings_contain(&e->named[0], entry))
        return false;
    vec_push(e->p->pool, seen, entry);
    if (seen->count == NAME_LIMIT)
        planner_warn(e->p, "%s: only 2,000 named paths are followed; add a read rule", n->title);
    return true;
}

bool bring_named(const struct naming *n, const char *place, const char *path, struct resolved *at)
{
    struct planner *p = n->e->p;
    bool folder_counts = n->line->key > KEY_NAMES_HELPER || n->is_after_folder_word;
    if (!is_newly_named(n, place, folder_counts) || !follow_named_path(p->pool, path, at))
        return false;
    if (S_ISDIR(at->mode)
            ? n->line->key == KEY_NAMES_IMPORT || layout_row(&p->plan->layout, at->path, MOUNT_TEMP)
            : !S_ISREG(at->mode))
        return false;
    if (same(place, path) && is_resolved_inside(p, at) &&
        (n->line->key != KEY_NAMES_WRITABLE ||
         layout_access(&p->plan->layout, at, NULL) != ACCESS_READ))
        return true;
    if (warn_if_refused(n, path, at, folder_counts))
        return false;
    show(n, place, !same(place, path), at);
    return true;
}
