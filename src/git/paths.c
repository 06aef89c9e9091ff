/* The set of paths that an audit has found. */
#include "git/audit.h"

#include "base/path.h"
#include "base/text.h"
#include "watch/changes.h"

enum {
    PATH_LIMIT = 80000 /* up to twenty for each repository */
};

/* Two work trees may name one git folder, and its settings then mean other paths in each. */
static const char *tree_of(enum git_kind kind, const struct git_repo *repo)
{
    return repo && (kind == GIT_FOLDER || kind == GIT_INDEX) ? repo->tree : NULL;
}

/* Finds a path's slot in a binary tree, by the bits of a hash seeded with the root's address. */
static struct watched_path **place_of(struct watched_path **at, enum git_kind kind,
                                      const char *path, const char *tree)
{
    uint64_t hash = hash_add((uintptr_t)*at + (uint64_t)kind, path, strlen(path));
    for (hash ^= hash >> 32; *at; hash = hash >> 1 | hash << 63) {
        if ((*at)->kind == kind && same((*at)->at.path, path) &&
            (!tree || same((*at)->repo->tree, tree)))
            break;
        at = &(*at)->branches[hash & 1];
    }
    return at;
}

struct watched_path *git_path_find(const struct git_audit *a, enum git_kind kind, const char *path,
                                   const char *tree)
{
    struct watched_path *top = a->tree;
    return *place_of(&top, kind, path, tree);
}

bool git_lies_in(const strings *folders, const char *path)
{
    AUTO_POOL struct pool pool = {0};
    for (; !sorted_contain(folders, path); path = path_parent(&pool, path))
        if (same(path, "/"))
            return false;
    return true;
}

bool git_can_write(const struct git_audit *a, const char *path)
{
    return git_lies_in(&a->writable, path);
}

/* Whether a path leads into crewrt's folders, or via /proc, where git would see other files. */
bool git_leads_astray(const struct git_audit *a, const struct resolved *at)
{
    vec_each (link, &at->links)
        if (path_below(link->path, "/proc"))
            return true;
    return git_lies_in(&a->own, at->path) || path_below(at->path, "/proc");
}

bool git_is_record(struct pool *pool, const char *dir)
{
    return same(path_name(path_parent(pool, dir)), "worktrees");
}

bool git_path_is_internal(const struct watched_path *p)
{
    return p->repo &&
           (path_below(p->at.path, p->repo->dir) || path_below(p->at.path, p->repo->common));
}

bool git_path_is_exposed(const struct watched_path *p)
{
    return p->exposed || (p->repo && p->repo->exposed);
}

bool git_path_can_be_private(const struct watched_path *p)
{
    return !p->repo ||
           !(path_below(p->repo->tree, p->at.path) || path_below(p->repo->dir, p->at.path));
}

static struct watched_path *insert(struct git_audit *a, enum git_kind kind, struct resolved at,
                                   struct git_repo *repo, bool exposed)
{
    struct watched_path **place = place_of(&a->tree, kind, at.path, tree_of(kind, repo));
    if (*place)
        return *place;
    at.path = pool_strdup(a->pool, at.path);
    at.blocker = at.blocker ? pool_strdup(a->pool, at.blocker) : NULL;
    at.links = (__typeof__(at.links)){0};
    *place = pool_alloc(a->pool, sizeof(**place));
    **place = (struct watched_path){kind, at, repo, exposed, .is_unsettled = true, .watch = -1};
    vec_push(a->pool, &a->paths, *place);
    return *place;
}

struct watched_path *git_path_add(struct git_audit *a, enum git_kind kind, const char *path,
                                  struct git_repo *repo)
{
    AUTO_POOL struct pool pool = {0};
    struct resolved at = {path};
    struct error err;
    if (a->paths.count > PATH_LIMIT && kind != GIT_RULE) {
        git_fail(&a->failure,
                 "%s: the workspace has too many submodules, worktrees and hooks to protect, "
                 "as about 4,000 repositories is the limit; remove some",
                 path);
        return NULL;
    }
    /* At the start nothing runs yet, so a path that was real a moment ago is not followed again. */
    if (kind >= GIT_ENTRY ||
        (a->stage == AUDIT_START && git_path_find(a, kind, path, tree_of(kind, repo))))
        return insert(a, kind, at, repo, false);
    if (path_resolve(&pool, path, &at, &err) < 0) {
        git_fail(&a->failure, "%s", err.text);
        return NULL;
    }
    /* A name that is new comes from a setting of the host's. An old name that leads to a new place
     * has met a link, which the command may have made. */
    bool exposed = a->stage != AUDIT_START &&
                   (git_path_find(a, kind, path, NULL) || git_path_find(a, GIT_NAME, path, NULL));
    if (!same(path, at.path))
        insert(a, GIT_NAME, (struct resolved){path}, NULL, false);
    vec_each (link, &at.links)
        if (git_can_write(a, link->path))
            insert(a, git_leads_astray(a, &at) ? GIT_STRAY : GIT_LINK,
                   (struct resolved){link->path, .mode = S_IFLNK}, repo, exposed);
    return insert(a, kind, at, repo, exposed);
}

static void move(struct git_audit *a, const char **path, const char *from, const char *to)
{
    if (*path)
        *path = path_after_rename(a->pool, *path, from, to);
}

void git_paths_move(struct git_audit *a, const char *from, const char *to)
{
    move(a, &a->workspace, from, to);
    vec_each (path, &a->writable)
        move(a, path, from, to);
    vec_sort(&a->writable, compare_strings);
    a->tree = NULL;
    vec_each (each, &a->paths) {
        struct watched_path *p = *each;
        if (p->repo) {
            move(a, &p->repo->tree, from, to);
            move(a, &p->repo->dir, from, to);
            move(a, &p->repo->common, from, to);
        }
        move(a, &p->at.path, from, to);
        p->branches[0] = p->branches[1] = NULL;
        struct watched_path **place =
            place_of(&a->tree, p->kind, p->at.path, tree_of(p->kind, p->repo));
        *place = *place ? *place : p;
    }
}
