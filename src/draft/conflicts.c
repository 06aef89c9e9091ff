/* An apply needs no journal: one that was cut short leaves each path as it was or as it is to be,
 * or missing between a folder and a file. */
#include "draft/conflicts.h"

#include <errno.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/path.h"
#include "draft/merge.h"
#include "draft/path_set.h"
#include "draft/walk.h"

struct judge {
    struct pool *pool;
    struct changes *changes;
    int target;
    const char *side;            /* the target's name */
    strings paths;               /* of the steps */
    strings unsettled, new_tops; /* the last are repositories that the target lacks */
    bool has_clash;
    const char *folder, *stranger;
};

const char *first_few(struct pool *pool, strings list)
{
    size_t count = list.count;
    list.count = MIN(count, 8);
    const char *text = text_join(pool, &list, ", ");
    return count > list.count ? pool_printf(pool, "%s, and %zu more", text, count - list.count)
                              : text;
}

static bool is_apply(const struct judge *j)
{
    return j->changes->source == SIDE_DRAFT;
}

static bool has_step(const struct judge *j, const char *path)
{
    size_t place = paths_place(&j->paths, path);
    return place < j->paths.count && same(j->paths.items[place], path);
}

static int find_stranger(const struct found *found, void *context, struct error *err)
{
    struct judge *j = context;
    const char *path = pool_printf(j->pool, "%s/%s", j->folder, found->path);
    if (found->depth && !j->stranger && !has_step(j, path))
        j->stranger = path;
    return j->stranger ? WALK_SKIP : 0;
}

/* A folder can give way to a file only if the steps empty it. */
static int judge_contents(struct judge *j, const char *path, const char **problem,
                          struct error *err)
{
    AUTO_FD int folder = open_below(j->target, path, O_PATH | O_DIRECTORY);
    j->folder = path;
    j->stranger = NULL;
    if (draft_walk(folder, &(struct walk){find_stranger, j, path, "move it away"}, err) < 0)
        return -1;
    if (j->stranger)
        *problem = pool_printf(j->pool, "is a folder that also holds %s", j->stranger);
    return 0;
}

/* The nearest thing above the path must be a folder that can be written, or have a step of its
 * own that makes it one. The staged files reach it by a rename, which cannot cross a mount. */
static int judge_place(struct judge *j, const struct step *step, const char **problem)
{
    const char *above = step->put.path;
    struct stat st = {0};
    while (!st.st_mode && *above)
        if (side_look(j->target, above = path_above(j->pool, above), &st) < 0)
            return -1;
    if (!S_ISDIR(st.st_mode)) {
        if (!has_step(j, above) && (!step->is_done || (S_ISLNK(st.st_mode) && is_apply(j))))
            *problem =
                pool_printf(j->pool, "lies in %s, which is no folder in the %s", above, j->side);
        return 0;
    }
    if (step->is_done)
        return 0;
    AUTO_FD int itself =
        open_beneath(j->target, step->here.st_mode ? step->put.path : above, O_PATH | O_NOFOLLOW);
    if (itself < 0 && errno == EXDEV)
        *problem = "lies on another mount";
    else if (faccessat(j->target, *above ? above : ".", W_OK | X_OK, AT_EACCESS) < 0)
        *problem = "lies in a folder that you cannot write";
    return 0;
}

/* A clash is settled once the markers, or the file beside it, are gone from the draft. */
static const char *unsettled(struct judge *j, const struct change *change)
{
    struct originals *from = &j->changes->originals;
    const char *path = change->now.path, *stem = NULL;
    struct stat st;
    buffer text = {0};
    if (has_suffix(path, BESIDE))
        stem = pool_strndup(j->pool, path, strlen(path) - strlen(BESIDE));
    if (stem && change->now.state.mode && sorted_contain(&j->unsettled, stem))
        return "is the checkout's side of a clash that is not settled; remove it in the draft";
    if (!sorted_contain(&j->unsettled, path))
        return NULL;
    if (side_look(from->tops[SIDE_DRAFT], pool_printf(j->pool, "%s" BESIDE, path), &st) == 0 &&
        st.st_mode)
        return "has a clash that is not settled while the draft holds it with " BESIDE;
    AUTO_POOL struct pool pool = {0};
    AUTO_FD int file = original_load(from, &change->now);
    buffer all = {0};
    buffer_add(&pool, &all, "\n", 1);
    if (file >= 0 && lseek(file, 0, SEEK_SET) == 0 &&
        fd_read_all(&pool, file, SIZE_MAX, &text) == 0)
        buffer_add(&pool, &all, buffer_text(&text), text.count);
    if (memmem(all.items, all.count, "\n" MARKER_OPEN, sizeof(MARKER_OPEN)) ||
        memmem(all.items, all.count, "\n" MARKER_CLOSE, sizeof(MARKER_CLOSE)))
        return "still has conflict markers in the draft";
    return NULL;
}

/* The files of a repository would move, and its .git would stay behind. With named paths, its new
 * place may not have been walked. */
static const char *moved_repository(const struct judge *j, const char *path)
{
    const struct changes *changes = j->changes;
    if (!changes->left_tops.count || (!j->new_tops.count && !changes->named.count) ||
        (paths_cover(&changes->left_tops, path) < 0 && paths_cover(&j->new_tops, path) < 0))
        return NULL;
    return pool_printf(j->pool,
                       "the repository %s has moved to %s, and its .git cannot follow; move it in "
                       "the %s yourself",
                       first_few(j->pool, changes->left_tops),
                       j->new_tops.count ? first_few(j->pool, j->new_tops) : "another place",
                       j->side);
}

static int judge_step(struct judge *j, struct step *step, const char **problem, struct error *err)
{
    const struct change *change = step->change;
    const struct entry *put = &step->put;
    if (is_apply(j) && !step->is_done && (*problem = unsettled(j, change)))
        return 0;
    if (is_apply(j) && change->outcome == CHANGE_CLASH) {
        *problem = "has changed in the checkout too";
        j->has_clash = true;
        return 0;
    }
    if (judge_place(j, step, problem) < 0)
        return fail(err, "cannot read the folders above %s in the %s: %m", put->path, j->side);
    if (!*problem && !step->is_done && S_ISDIR(step->here.st_mode) && put->state.mode &&
        !S_ISDIR(put->state.mode))
        return judge_contents(j, put->path, problem, err);
    return 0;
}

/* Where the checkout has no file to put beside the draft's, an empty one marks the clash. */
static int add_step(struct judge *j, struct change *change, steps *out)
{
    struct step step = {change, change->result, change->seen, change->outcome == CHANGE_HAD};
    step.put.path = change->now.path;
    if (!is_apply(j) && change->outcome == CHANGE_CLASH && !step.put.state.mode) {
        step.put = change->now;
        if (!step.put.state.mode || S_ISDIR(step.put.state.mode)) {
            step.put.state = (struct state){.mode = S_IFREG | 0644};
            if (original_hold(&j->changes->originals, -1, 0, &step.put) < 0)
                return -1;
        }
        step.put.path = pool_printf(j->pool, "%s" BESIDE, change->now.path);
        if (side_look(j->target, step.put.path, &step.here) < 0)
            return -1;
    } else {
        vec_push(j->pool, &j->paths, change->now.path);
    }
    vec_push(j->pool, out, step);
    return 0;
}

static int refuse(const struct judge *j, const strings *problems, struct error *err)
{
    const struct changes *changes = j->changes;
    const char *list = first_few(j->pool, *problems);
    if (!is_apply(j))
        return fail(err, "%s; nothing was updated. Move that away in a run in the draft", list);
    if (!j->has_clash)
        return fail(err, "%s; nothing was applied. Mend that, or name the other paths", list);
    return fail(err,
                "%s; nothing was applied%s. Name the other paths, or settle it in the draft after "
                "crewrt draft update %s",
                list, changes->git->program ? "" : ", as a merge needs git, which is not on PATH",
                changes->address);
}

int steps_plan(struct changes *changes, steps *out, struct error *err)
{
    struct pool *pool = changes->pool;
    enum side target = changes_target(changes);
    struct judge j = {pool, changes, changes->originals.tops[target],
                      target == SIDE_DRAFT ? "draft" : "checkout"};
    strings problems = {0};
    vec_each (entry, &changes->base.entries)
        if (entry->flags & ENTRY_UNSETTLED)
            vec_push(pool, &j.unsettled, entry->path);
    vec_sort(&j.unsettled, compare_strings);
    vec_each (top, &changes->tops)
        if (**top && changes->left_tops.count && !repo_at(changes->git, target, *top).dir)
            vec_push(pool, &j.new_tops, *top);
    vec_each (change, &changes->list)
        if (!change->barred && add_step(&j, change, out) < 0)
            return fail(err, "cannot read beside %s: %m", change->now.path);
    vec_each (step, out) {
        const char *problem = step->is_done ? NULL : moved_repository(&j, step->put.path);
        if (problem)
            return fail(err, "%s. Nothing was changed", problem);
        if (judge_step(&j, step, &problem, err) < 0)
            return -1;
        if (problem)
            vec_push(pool, &problems, pool_printf(pool, "%.400s %.400s", step->put.path, problem));
    }
    return problems.count ? refuse(&j, &problems, err) : 0;
}
