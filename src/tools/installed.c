/* cache.installed: a tool that is installed globally may be no more than links into a package cache
 * of the user's. That cache is hidden, so each package that the links lead to is shown by itself,
 * with those that it links to in turn. */
#include "tools/tools.h"

#include <search.h>

#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"

struct package_search {
    struct exposure *e;
    struct origin origin;
    strings caches;
    strings packages; /* the folder of each, which holds it and the links to what it needs */
    void *seen;       /* the same folders, as a tsearch() tree */
};

static int by_text(const void *a, const void *b)
{
    return strcmp(a, b);
}

/* The folder that holds a package's own, above its scope if it has one. */
static const char *folder_of(struct pool *pool, const char *package)
{
    const char *folder = path_parent(pool, package);
    return *path_name(folder) == '@' ? path_parent(pool, folder) : folder;
}

static void follow(struct package_search *f, const char *link)
{
    struct pool *pool = f->e->p->pool;
    const char *target = read_link(pool, AT_FDCWD, link);
    if (!target)
        return;
    const char *folder = folder_of(pool, link_end(pool, path_parent(pool, link), target));
    vec_each (cache, &f->caches)
        if (path_below(folder, *cache) && !same(folder, *cache) && !strstr(folder, "/..") &&
            *(const char **)allocated(tsearch(folder, &f->seen, by_text)) == folder)
            vec_push(pool, &f->packages, folder);
}

static void follow_entries(struct package_search *f, const char *folder)
{
    struct pool *pool = f->e->p->pool;
    strings names = {0};
    (void)dir_list(pool, AT_FDCWD, folder, &names);
    vec_each (name, &names)
        if (**name == '@' && *path_name(folder) != '@')
            follow_entries(f, path_join(pool, folder, *name));
        else
            follow(f, path_join(pool, folder, *name));
}

static void free_nothing(void *text)
{
}

static void show_packages(struct package_search *f)
{
    for (size_t i = 0; i < f->packages.count; i++) {
        struct resolved at;
        if (follow_trusted(f->e, f->packages.items[i], &at) && is_trusted(f->e, at.path) &&
            expose(f->e, &at, f->origin))
            follow_entries(f, at.path);
    }
    tdestroy(f->seen, free_nothing);
}

void expose_installed(struct exposure *e)
{
    struct planner *p = e->p;
    struct package_search f = {e};
    vec_each (rule, &p->plan->layout.rules)
        if ((rule->flags & RULE_HOST_CACHE) && rule->at.presence == PATH_FOUND)
            vec_push(p->pool, &f.caches, rule->at.path);
    setting_each (setting, p->policy, KEY_CACHE_INSTALLED) {
        strings folders = {0};
        e->failed |= f.caches.count && setting_paths(p, setting, false, &folders) < 0;
        vec_each (folder, &folders) {
            struct resolved at;
            if (!follow_trusted(e, *folder, &at) || !is_trusted(e, at.path) ||
                !is_shown(&p->plan->layout, &at))
                continue;
            f.origin = setting->origin;
            follow_entries(&f, at.path);
        }
    }
    show_packages(&f);
}
