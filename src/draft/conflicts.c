/* An apply needs no journal: one that was cut short leaves each path as it was or as it is to be,
 * or missing between a folder and a file. */
#include "draft/conflicts.h"

#include <errno.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/path.h"
#include "draft/merge.h"
#include "draft/walk.h"

const char *first_few(struct pool *pool, strings list)
{
    size_t count = list.count;
    list.count = MIN(count, 8);
    const char *text = text_join(pool, &list, ", ");
    return count > list.count ? pool_printf(pool, "%s, and %zu more", text, count - list.count)
                              : text;
}

static bool is_replaced(const struct changes *changes, const char *path)
{
    const struct change *change = paths_find(&changes->list, path);
    return change && !change->barred && change->outcome == CHANGE_TAKEN;
}

/* The nearest thing above a path that exists in the target, or NULL if that cannot be read. */
static const char *nearest_above(const struct changes *changes, const char *path, mode_t *mode)
{
    struct stat st = {0};
    while (!st.st_mode && *path)
        if (side_look(target_of(changes), path = path_above(changes->pool, path), &st) < 0)
            return NULL;
    *mode = st.st_mode;
    return path;
}

struct leftover_search {
    const struct changes *changes;
    struct change *folder;
};

/* A folder can give way to a file only if the changes empty it. */
static int find_leftover(const struct tree_entry *found, void *context, struct error *err)
{
    const struct leftover_search *s = context;
    const char *path = pool_printf(s->changes->pool, "%s/%s", s->folder->now.path, found->path);
    if (found->depth && !s->folder->clash && !is_replaced(s->changes, path))
        s->folder->clash = pool_printf(s->changes->pool, "is a folder that also holds %s", path);
    return s->folder->clash ? TREE_SKIP : 0;
}

static bool has_line(const buffer *text, const char *start)
{
    AUTO_POOL struct pool pool = {0};
    return after_prefix(buffer_text(text), start) ||
           memmem(buffer_text(text), text->count, pool_printf(&pool, "\n%s", start),
                  strlen(start) + 1);
}

/* Every file is searched, since the command may have moved or copied the one with the markers. */
static const char *unsettled(struct changes *changes, const struct change *change)
{
    AUTO_POOL struct pool pool = {0};
    const char *path = change->now.path, *tag = marker_tag(&pool, changes->draft);
    struct stat st;
    buffer text;
    if (change->now.state.mode && strstr(pool_printf(&pool, "%s/", path), BESIDE "/"))
        return "is the checkout's side of a clash that is not settled; remove it in the draft";
    for (; *path; path = path_above(&pool, path))
        if (side_look(changes->originals.tops[SIDE_DRAFT], pool_printf(&pool, "%s" BESIDE, path),
                      &st) == 0 &&
            st.st_mode)
            return pool_printf(changes->pool,
                               "has a clash, which is settled once %s" BESIDE " has left the draft",
                               path);
    if (original_read(&changes->originals, &change->now, &pool, &text) == 0 &&
        (has_line(&text, pool_printf(&pool, "<<<<<<< draft %s", tag)) ||
         has_line(&text, pool_printf(&pool, ">>>>>>> checkout %s", tag))))
        return "still has conflict markers in the draft";
    return NULL;
}

/* `stem` is the change's path, or what the draft has in the way above it. Where the checkout has
 * nothing to put there, an empty file marks the clash. */
static int put_beside(struct changes *changes, struct change *change, const char *stem)
{
    change->place =
        pool_printf(changes->pool, "%s" BESIDE "%s", stem, change->now.path + strlen(stem));
    change->result = change->now;
    if (!change->now.state.mode)
        change->result = (struct entry){change->place, "", {.mode = S_IFREG | 0644}, .bytes = ""};
    return side_look(target_of(changes), change->place, &change->seen);
}

static int find_one(struct changes *changes, struct change *change, struct error *err)
{
    const char *path = change->now.path;
    uint32_t wanted = change->now.state.mode;
    mode_t mode;
    const char *above = nearest_above(changes, path, &mode), *stem = path;
    if (!above)
        return fail(err, "cannot read above %s in the %s: %m", path, target_name(changes));
    if (!S_ISDIR(mode) && !is_replaced(changes, above)) {
        change->clash = pool_printf(changes->pool, "lies in %s, which is no folder in the %s",
                                    stem = above, target_name(changes));
    } else if (S_ISDIR(change->seen.st_mode) && wanted && !S_ISDIR(wanted)) {
        AUTO_FD int folder = open_below(target_of(changes), path, O_PATH | O_DIRECTORY);
        struct leftover_search search = {changes, change};
        if (draft_walk(folder, &(struct walk){find_leftover, &search, path, "move it"}, err) < 0)
            return -1;
    }
    if (change->clash)
        change->outcome = CHANGE_CLASH;
    if (!is_apply(changes) && change->outcome == CHANGE_CLASH &&
        (change->clash || !change->result.state.mode) && put_beside(changes, change, stem) < 0)
        return fail(err, "cannot read beside %s: %m", path);
    return 0;
}

int conflicts_find(struct changes *changes, struct error *err)
{
    bool has_clashed = false;
    vec_each (entry, &changes->base.entries)
        has_clashed |= (entry->flags & ENTRY_CLASHED) != 0;
    vec_each (change, &changes->list) {
        change->place = change->now.path;
        if (!change_writes(change) || target_of(changes) < 0)
            continue;
        if (is_apply(changes) && has_clashed && (change->clash = unsettled(changes, change))) {
            change->outcome = CHANGE_CLASH;
            change->is_unsettled = true;
        } else if (find_one(changes, change, err) < 0) {
            return -1;
        }
    }
    return 0;
}

/* The staged files reach their places by a rename, which cannot cross a mount. */
static const char *obstacle(const struct changes *changes, const struct change *change)
{
    mode_t mode;
    if (is_apply(changes) && change->outcome == CHANGE_CLASH)
        return change->clash ? change->clash : "has changed in the checkout too";
    const char *above = nearest_above(changes, change->place, &mode);
    if (!above)
        return "lies in a folder that cannot be read";
    if (!S_ISDIR(mode) && !paths_find(&changes->list, above) &&
        (change_writes(change) || (S_ISLNK(mode) && is_apply(changes))))
        return pool_printf(changes->pool, "lies in %s, which is no folder in the %s", above,
                           target_name(changes));
    if (!S_ISDIR(mode) || !change_writes(change))
        return NULL;
    AUTO_FD int itself = open_beneath(
        target_of(changes), change->seen.st_mode ? change->place : above, O_PATH | O_NOFOLLOW);
    if (itself < 0 && errno == EXDEV)
        return "lies on another mount";
    return faccessat(target_of(changes), *above ? above : ".", W_OK | X_OK, AT_EACCESS) < 0
               ? "lies in a folder that you cannot write"
               : NULL;
}

/* The files of a repository would move, and its .git would stay behind. With named paths, its new
 * place may not have been walked. */
static int check_none_moved(const struct changes *changes, struct error *err)
{
    struct pool *pool = changes->pool;
    const strings *left = &changes->left_tops;
    strings arrived = {0};
    vec_each (top, &changes->tops)
        if (left->count && paths_find(&changes->list, *top) &&
            !repo_at(changes->git, changes_target(changes), *top).dir)
            vec_push(pool, &arrived, *top);
    if (!left->count || (!arrived.count && !changes->named.count))
        return 0;
    vec_each (change, &changes->list)
        if (change_writes(change) &&
            (paths_cover(left, change->place) || paths_cover(&arrived, change->place)))
            return fail(err,
                        "the repository %s has moved to %s, and its .git cannot follow; move it "
                        "in the %s yourself. Nothing was changed",
                        first_few(pool, *left),
                        arrived.count ? first_few(pool, arrived) : "another place",
                        target_name(changes));
    return 0;
}

int conflicts_refuse(const struct changes *changes, struct error *err)
{
    struct pool *pool = changes->pool;
    strings problems = {0};
    bool update_helps = false;
    if (check_none_moved(changes, err) < 0)
        return -1;
    if (changes->undone.count && is_apply(changes))
        return fail(
            err,
            "the draft has undone what update brought to %s; nothing was applied. Bring that "
            "again with crewrt draft update %s, or name such a path to undo it here too",
            first_few(pool, changes->undone), changes->address);
    vec_each (change, &changes->list) {
        const char *problem = change->barred ? NULL : obstacle(changes, change);
        if (problem)
            vec_push(pool, &problems, pool_printf(pool, "%.400s %.400s", change->place, problem));
        update_helps |= problem && change->outcome == CHANGE_CLASH && !change->is_unsettled;
    }
    if (!problems.count)
        return 0;
    const char *list = first_few(pool, problems);
    if (!is_apply(changes))
        return fail(err, "%s; nothing was updated. Move that away in a run in the draft", list);
    if (!update_helps)
        return fail(err, "%s; nothing was applied. Mend that, or name the other paths", list);
    return fail(err,
                "%s; nothing was applied%s. Name the other paths, or settle it in the draft after "
                "crewrt draft update %s",
                list, changes->git->program ? "" : ", as a merge needs git, which is not on PATH",
                changes->address);
}
