/* Settings that lie at no fixed place, so that no path can name them: those in a toolchain
 * that is shown whole, and those in the folders above the workspace. */
#include "tools/tools.h"

#include <sys/stat.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "copies/copies.h"
#include "plan/layout.h"

/* Returns whether the path exists, even if it gets no copy. */
static bool copy_if_there(struct exposure *e, const char *path, unsigned flags,
                          struct origin origin)
{
    struct resolved at;
    if (access(path, F_OK) < 0)
        return false;
    if (follow_trusted(e, path, &at) && (S_ISREG(at.mode) || !flags) && may_expose(e, &at))
        e->failed |= rule_add_private(e->p, path, flags | RULE_BUILT_IN, origin) < 0;
    return true;
}

void scrub_shown(struct exposure *e, const char *path, struct origin origin)
{
    /* What lies outside the hidden places is the machine's, and is readable anyway. */
    if (!mount_is_system(layout_mount_at(&e->p->plan->layout, path)))
        copy_if_there(e, path, RULE_SCRUBBED, origin);
}

/* A copy that stands in a link's place leaves the file at the far end uncovered, and a built-in one
 * would give way to the user's own rule. */
void keep_scrubbed_in(struct exposure *e, const char *folder, unsigned flags, struct origin origin)
{
    const struct layout *layout = &e->p->plan->layout;
    for (size_t i = 0, count = layout->rules.count; i < count; i++) {
        const struct rule *rule = &layout->rules.items[i];
        if ((rule->flags & (RULE_SCRUBBED | RULE_WITHHELD)) == RULE_SCRUBBED &&
            S_ISREG(rule->at.mode) && path_below(rule->text, folder) &&
            (!same(rule->text, rule->at.path) || (rule->flags & ~flags & RULE_BUILT_IN)))
            e->failed |= rule_add_private(e->p, rule->text, RULE_SCRUBBED | flags, origin) < 0;
    }
}

/* The paths that a line of [toolchain] names in a folder. One of its components may be a `*`. */
static strings paths_in(struct pool *pool, const char *prefix, const char *relative)
{
    const char *path = path_join(pool, prefix, relative),
               *star = strstr(path + strlen(prefix), "/*/");
    strings paths = {0}, names = {0};
    if (!star) {
        vec_push(pool, &paths, path);
        return paths;
    }
    const char *folder = pool_strndup(pool, path, (size_t)(star - path));
    (void)dir_list(pool, AT_FDCWD, folder, &names);
    vec_each (name, &names)
        vec_push(pool, &paths, pool_printf(pool, "%s/%s%s", folder, *name, star + 2));
    return paths;
}

void guard_toolchain(struct exposure *e, const char *prefix, const struct setting *mark)
{
    static const enum key keys[] = {KEY_TOOLCHAIN_SCRUBBED, KEY_TOOLCHAIN_CACHE};
    struct planner *p = e->p;
    array_each (key, keys)
        setting_each (setting, p->policy, *key) {
            if (!same(setting->group, mark->group))
                continue;
            strings paths = paths_in(p->pool, prefix, setting->text);
            vec_each (path, &paths)
                if (*key == KEY_TOOLCHAIN_SCRUBBED)
                    scrub_shown(e, *path, setting->origin);
                else
                    e->failed |= rule_add_path(p, MOUNT_HIDE, RULE_HOST_CACHE | RULE_BUILT_IN,
                                               *path, setting->origin) < 0;
        }
}

/* In the home, the rule for a missing file removes the copy that an earlier run got. */
static void copy_above(struct exposure *e, const char *folder, enum key key, bool in_home)
{
    setting_each (setting, e->p->policy, key) {
        const char *path = path_join(e->p->pool, folder, setting->text);
        if (!copy_if_there(e, path, key == KEY_ABOVE ? 0 : RULE_SCRUBBED, setting->origin) &&
            in_home)
            rule_add(e->p, MOUNT_PRIVATE, RULE_BUILT_IN | RULE_PLUMBING,
                     &(struct resolved){path, .presence = PATH_MISSING}, setting->origin)
                ->text = path;
    }
}

void copy_settings_above(struct exposure *e)
{
    struct planner *p = e->p;
    const char *home = p->facts->home.path;
    for (const char *folder = path_parent(p->pool, p->facts->workspace.path); !same(folder, "/");
         folder = path_parent(p->pool, folder)) {
        const struct mount *in = layout_mount_at(&p->plan->layout, folder);
        if (in->kind != MOUNT_HOME &&
            (in->kind != MOUNT_HIDE || !(in->rule->flags & RULE_BUILT_IN)))
            continue;
        copy_above(e, folder, KEY_ABOVE, in->kind == MOUNT_HOME);
        /* The policies name the settings of the home itself, by their paths. */
        if (same(folder, home))
            return;
        copy_above(e, folder, KEY_SCRUBBED_ABOVE, in->kind == MOUNT_HOME);
    }
}
