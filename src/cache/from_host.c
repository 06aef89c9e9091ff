/* cache.from-host: each folder of content in the cache becomes an overlay on the user's own. */
#include "cache/cache.h"

#include <errno.h>
#include <fnmatch.h>
#include <sys/xattr.h>

#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "copies/folder.h"
#include "run/launch.h"
#include "sandbox/mountpoint.h"
#include "tools/tools.h"

/* An overlay would show all that lies in the folder, whatever is mounted on it inside. */
static bool may_lay_under(struct exposure *e, const struct resolved *at)
{
    vec_each (barred, &e->barred)
        if (path_below(*barred, at->path))
            return false;
    struct exposure loose = *e;
    loose.spares_home = true;
    vec_each (rule, &e->p->plan->layout.rules)
        if ((rule->flags & RULE_HOST_CACHE) && same(rule->at.path, at->path))
            loose.hidden.count = 0;
    return may_expose(&loose, at);
}

/* `cache warm` takes nothing from the host, since what it leaves reaches every repo. */
void want_host_content(struct exposure *e)
{
    struct planner *p = e->p;
    const settings *lines = &p->policy->values[KEY_CACHE_CONTENT];
    strings done = {0};
    if (!policy_number(p->policy, KEY_CACHE_FROM_HOST) || p->facts->purpose != PURPOSE_RUN)
        return;
    if (!p->facts->cache_choice.is_kept) {
        planner_warn(p, "cache.from-host has no effect on a throwaway cache");
        return;
    }
    for (size_t i = lines->count; i-- > 0;) {
        const struct setting *line = &lines->items[i];
        const char *subfolder = line->text ? assignment_name(p->pool, line->text) : NULL;
        struct resolved at;
        if (!subfolder || strings_contain(&done, subfolder) ||
            !follow_trusted(e, strchr(line->text, '=') + 1, &at) || !S_ISDIR(at.mode))
            continue;
        vec_push(p->pool, &done, subfolder);
        struct resolved own = {path_join(p->pool, p->plan->cache, subfolder), .mode = S_IFDIR};
        if (!may_lay_under(e, &at))
            planner_warn(p, "cache.from-host leaves out %s, because not all of it may show",
                         at.path);
        else if (layout_mount_at(&p->plan->layout, own.path)->kind == MOUNT_CACHE)
            rule_add(p, MOUNT_CACHE, 0, &own, line->origin)->text = at.path;
    }
}

static int make_folder(struct pool *pool, int dir, const char *path)
{
    return mountpoint_make(pool, dir, path, &(struct mountpoint){S_IFDIR, .folder_mode = 0700}) < 0
               ? -1
               : open_beneath(dir, path, O_RDONLY | O_DIRECTORY);
}

/* Marks the host's entries that match as deleted, so that the tool can still make its own. */
static int withhold(struct pool *pool, int layer, const char *subfolder, const char *host,
                    const char *pattern)
{
    const char *below = path_below(pattern, subfolder);
    strings names = {0};
    if (!below)
        return 0;
    if (dir_list(pool, AT_FDCWD, path_parent(pool, path_join(pool, host, below)), &names) < 0)
        return errno == ENOENT ? 0 : -1;
    vec_each (name, &names) {
        if (fnmatch(path_name(pattern), *name, 0) != 0)
            continue;
        AUTO_FD int dir = make_folder(pool, layer, path_parent(pool, pattern));
        if (dir < 0 || (mknodat(dir, *name, S_IFCHR, 0) < 0 && errno != EEXIST))
            return -1;
        AUTO_FD int own = open_beneath(dir, *name, O_PATH | O_DIRECTORY);
        if (own >= 0 && setxattr(fd_path(own).text, OPAQUE, "y", 1, 0) < 0)
            return -1;
    }
    return 0;
}

int host_content_prepare(struct launch *l, const struct cache_lease *lease, const struct mount *row)
{
    size_t index = (size_t)(row - l->plan->layout.mounts.items);
    const char *subfolder = path_below(row->path, l->plan->cache);
    const char *work = pool_printf(l->pool, "%s/%zu", lease->work.path, index);
    AUTO_FD int upper = make_folder(l->pool, lease->files.fd, subfolder);
    if (upper < 0 || mkdir(work, 0700) < 0)
        return -1;
    setting_each (pattern, &l->plan->facts->policy, KEY_CACHE_WITHHOLD)
        if (withhold(l->pool, lease->files.fd, subfolder, row->text, pattern->text) < 0)
            return -1;
    const char *lower = lease->base ? path_join(l->pool, lease->base, subfolder) : NULL;
    AUTO_FD int in_base = lower ? open_direct(AT_FDCWD, lower, O_PATH | O_DIRECTORY) : -1;
    l->sources[index] = (struct mount_source){path_join(l->pool, lease->files.path, subfolder),
                                              in_base < 0 ? NULL : lower, work};
    return 0;
}
