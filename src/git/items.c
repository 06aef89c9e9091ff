/* The set of items that a scan has found. */
#include "git/scan.h"

#include <stdint.h>
#include <sys/stat.h>

#include "base/path.h"
#include "base/text.h"

enum {
    ITEM_LIMIT = 60000 /* about a dozen for each repository */
};

struct git_key {
    int kind; /* an item's; or REPO; or NAMED for a path as it was written */
    const char *path, *tree;
    void *value;
    struct git_key *below[2];
};

enum {
    REPO = -1,
    NAMED = -2,
};

/* The bits of a hash choose the way, so the tree stays shallow. The top's address seeds it. */
static struct git_key **place_of(struct git_key **at, const struct git_key *key)
{
    uint64_t hash = (uintptr_t)*at + (uint64_t)key->kind;
    for (const char *c = key->path; *c; c++)
        hash = (hash ^ (unsigned char)*c) * 0x100000001b3;
    for (hash ^= hash >> 32; *at; hash = hash >> 1 | hash << 63) {
        if ((*at)->kind == key->kind && same((*at)->path, key->path) &&
            same((*at)->tree, key->tree))
            break;
        at = &(*at)->below[hash & 1];
    }
    return at;
}

static void *find(const struct git_scan *scan, struct git_key key)
{
    struct git_key *top = scan->known, *found = *place_of(&top, &key);
    return found ? found->value : NULL;
}

static void remember(struct git_scan *scan, struct git_key key)
{
    struct git_key **at = place_of(&scan->known, &key);
    if (!*at)
        *at = memcpy(pool_alloc(scan->pool, sizeof(key)), &key, sizeof(key));
}

/* Two work trees may name one git folder, and its settings then mean other paths in each. */
static struct git_key key_of(enum git_kind kind, const char *path, const struct git_repo *repo)
{
    return (struct git_key){(int)kind, path,
                            repo && (kind == GIT_FOLDER || kind == GIT_INDEX) ? repo->tree : ""};
}

static void remember_item(struct git_scan *scan, struct git_item *item)
{
    struct git_key key = key_of(item->kind, item->at.path, item->repo);
    key.value = item;
    remember(scan, key);
}

struct git_item *git_scan_find(const struct git_scan *scan, enum git_kind kind, const char *path)
{
    return find(scan, key_of(kind, path, NULL));
}

bool git_scan_can_write(const struct git_scan *scan, const char *path)
{
    AUTO_POOL struct pool pool = {0};
    for (; !sorted_contain(&scan->writable, path); path = path_parent(&pool, path))
        if (same(path, "/"))
            return false;
    return true;
}

bool git_scan_is_own(const struct git_scan *scan, const char *path)
{
    vec_each (folder, &scan->own)
        if (path_below(path, *folder))
            return true;
    return false;
}

/* A way through /proc ends elsewhere for git than it does for us. */
bool git_scan_leads_astray(const struct git_scan *scan, const struct resolved *at)
{
    vec_each (link, &at->links)
        if (path_below(link->path, "/proc"))
            return true;
    return git_scan_is_own(scan, at->path) || path_below(at->path, "/proc");
}

bool git_item_can_be_private(const struct git_item *item)
{
    return !item->repo || !(path_below(item->repo->tree, item->at.path) ||
                            path_below(item->repo->dir, item->at.path));
}

bool git_is_record(struct pool *pool, const char *dir)
{
    return same(path_name(path_parent(pool, dir)), "worktrees");
}

bool git_item_is_internal(const struct git_item *item)
{
    return item->repo && (path_below(item->at.path, item->repo->dir) ||
                          path_below(item->at.path, item->repo->common));
}

static void add_item(struct git_scan *scan, struct git_item item)
{
    if (find(scan, key_of(item.kind, item.at.path, item.repo)))
        return;
    item.at.path = pool_strdup(scan->pool, item.at.path);
    item.at.blocker = item.at.blocker ? pool_strdup(scan->pool, item.at.blocker) : NULL;
    item.at.links = (__typeof__(item.at.links)){0};
    vec_push(scan->pool, &scan->items,
             memcpy(pool_alloc(scan->pool, sizeof(item)), &item, sizeof(item)));
    remember_item(scan, *vec_last(&scan->items));
}

/* A name that is new comes from a setting of the host's. An old name that leads to a new place has
 * met a link, which the command may have made. */
static bool is_exposed(struct git_scan *scan, const char *named, const struct git_repo *repo)
{
    bool is_old = find(scan, (struct git_key){NAMED, named, ""});
    if (!is_old)
        remember(scan, (struct git_key){NAMED, pool_strdup(scan->pool, named), "", scan});
    return (repo && repo->exposed) || (scan->running && is_old);
}

/* These are judged as they are, even if they are links. */
static bool is_unfollowed(enum git_kind kind)
{
    return kind == GIT_ENTRY || kind == GIT_INDEX || kind == GIT_RECORD || kind == GIT_COMMONDIR ||
           kind == GIT_HEAD || kind >= GIT_LINK;
}

int git_scan_add(struct git_scan *scan, enum git_kind kind, const char *path, struct git_repo *repo,
                 struct error *err)
{
    AUTO_POOL struct pool pool = {0};
    struct git_item item = {kind, {path}, repo, repo && repo->exposed};
    if (scan->items.count > ITEM_LIMIT)
        return fail(err,
                    "%s: the workspace has too many submodules, worktrees and hooks to protect, "
                    "as about 4,000 repositories is the limit; remove some",
                    path);
    if (!is_unfollowed(kind)) {
        if (path_resolve(&pool, path, &item.at, err) < 0)
            return -1;
        item.exposed = is_exposed(scan, path, repo);
    }
    bool strays = !is_unfollowed(kind) && git_scan_leads_astray(scan, &item.at);
    vec_each (link, &item.at.links)
        if (git_scan_can_write(scan, link->path))
            add_item(scan, (struct git_item){strays ? GIT_STRAY : GIT_LINK,
                                             {link->path, .mode = S_IFLNK},
                                             repo,
                                             item.exposed});
    add_item(scan, item);
    return 0;
}

struct git_repo *git_scan_add_repo(struct git_scan *scan, struct git_repo repo)
{
    struct git_repo *known = find(scan, (struct git_key){REPO, repo.dir, repo.tree});
    struct stat st;
    if (known)
        return known;
    known = pool_alloc(scan->pool, sizeof(*known));
    *known =
        (struct git_repo){pool_strdup(scan->pool, repo.tree), pool_strdup(scan->pool, repo.dir),
                          pool_strdup(scan->pool, repo.common),
                          lstat(repo.dir, &st) == 0 ? st.st_ino : 0, repo.exposed || scan->running};
    vec_push(scan->pool, &scan->repos, known);
    remember(scan, (struct git_key){REPO, known->dir, known->tree, known});
    return known;
}

static void move(struct git_scan *scan, const char **path, const char *from, const char *to)
{
    const char *below = path_below(*path, from);
    if (below)
        *path = path_join(scan->pool, to, below);
}

void git_scan_move(struct git_scan *scan, const char *from, const char *to)
{
    scan->known = NULL;
    vec_each (path, &scan->writable)
        move(scan, path, from, to);
    vec_sort(&scan->writable, compare_strings);
    vec_each (repo, &scan->repos) {
        move(scan, &(*repo)->tree, from, to);
        move(scan, &(*repo)->dir, from, to);
        move(scan, &(*repo)->common, from, to);
        remember(scan, (struct git_key){REPO, (*repo)->dir, (*repo)->tree, *repo});
    }
    vec_each (item, &scan->items) {
        move(scan, &(*item)->at.path, from, to);
        remember_item(scan, *item);
        (void)is_exposed(scan, (*item)->at.path, NULL);
    }
}
