/* A path must be as the base has it, or already as the draft has it. That needs no journal: an
 * apply that was cut short leaves each path in one of the two states, or missing between a folder
 * and a file. */
#include "draft/conflicts.h"

#include <errno.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/path.h"
#include "draft/path_set.h"
#include "draft/walk.h"

#define CHANGED "has changed in the checkout too"

struct judge {
    struct pool *pool;
    const struct changes *changes;
    int checkout;
    strings paths; /* of the steps */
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

int checkout_look(int checkout, const char *path, struct stat *out)
{
    AUTO_FD int fd = open_below(checkout, path, O_PATH | O_NOFOLLOW);
    *out = (struct stat){0};
    if (fd < 0)
        return errno == ENOENT || errno == ENOTDIR || errno == ELOOP ? 0 : -1;
    return fstat(fd, out);
}

static bool has_step(const struct judge *j, const char *path)
{
    size_t place = paths_place(&j->paths, path);
    return place < j->paths.count && same(j->paths.items[place], path);
}

static int equals_draft(const struct judge *j, const struct entry *now)
{
    struct stat ours, theirs;
    AUTO_FD int a = file_open(j->checkout, now->path, &ours);
    AUTO_FD int b = a < 0 ? -1 : file_open(j->changes->tree, now->path, &theirs);
    return b < 0 ? -1 : bytes_equal((struct bytes){a}, (struct bytes){b}, ours.st_size);
}

/* Returns 1 if the checkout has this entry, which is the step's `was` or its `now`, else 0. */
static int has_entry(const struct judge *j, const struct step *step, const struct entry *entry)
{
    const struct stat *here = &step->here;
    if (!entry || !entry->state.mode)
        return !here->st_mode;
    if (mode_kept(here->st_mode) != entry->state.mode)
        return 0;
    if (S_ISDIR(here->st_mode))
        return 1;
    if (S_ISLNK(here->st_mode)) {
        AUTO_FD int link = open_below(j->checkout, entry->path, O_PATH | O_NOFOLLOW);
        const char *target = link < 0 ? NULL : read_link(j->pool, link, "");
        return target ? same(target, entry->target) : -1;
    }
    if (here->st_size != entry->state.size)
        return 0;
    if (entry != step->change->was)
        return equals_draft(j, entry);
    return entry->state.pack ? original_equals(j->changes->draft, entry, j->checkout)
                             : stamps_equal(stamp_of(here), entry->state.in_checkout);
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
    AUTO_FD int folder = open_below(j->checkout, path, O_PATH | O_DIRECTORY);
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
    const char *above = step->change->now.path;
    struct stat st = {0};
    while (!st.st_mode && *above)
        if (checkout_look(j->checkout, above = path_above(j->pool, above), &st) < 0)
            return -1;
    if (!S_ISDIR(st.st_mode)) {
        if (!has_step(j, above))
            *problem =
                pool_printf(j->pool, "lies in %s, which is no folder in the checkout", above);
        return 0;
    }
    if (step->is_done)
        return 0;
    AUTO_FD int itself = open_beneath(
        j->checkout, step->here.st_mode ? step->change->now.path : above, O_PATH | O_NOFOLLOW);
    if (itself < 0 && errno == EXDEV)
        *problem = "lies on another mount";
    else if (faccessat(j->checkout, *above ? above : ".", W_OK | X_OK, AT_EACCESS) < 0)
        *problem = "lies in a folder that you cannot write";
    return 0;
}

static int judge_step(struct judge *j, struct step *step, const char **problem, struct error *err)
{
    const struct entry *now = &step->change->now, *was = step->change->was;
    bool was_folder = was && S_ISDIR(was->state.mode), is_folder = S_ISDIR(now->state.mode);
    int done, untouched = 0;
    if (checkout_look(j->checkout, now->path, &step->here) < 0 ||
        (done = has_entry(j, step, now)) < 0 ||
        (!done && (untouched = has_entry(j, step, was)) < 0))
        return fail(err, "cannot read %s in the checkout: %m", now->path);
    /* A folder that the user made as well keeps the user's mode. */
    step->is_done = done || (is_folder && !was_folder && S_ISDIR(step->here.st_mode));
    bool is_between = was && now->state.mode && was_folder != is_folder && !step->here.st_mode;
    if (!step->is_done && !untouched && !is_between)
        *problem = CHANGED;
    else if (judge_place(j, step, problem) < 0)
        return fail(err, "cannot read the folders above %s in the checkout: %m", now->path);
    if (!*problem && S_ISDIR(step->here.st_mode) && now->state.mode && !is_folder)
        return judge_contents(j, now->path, problem, err);
    return 0;
}

int steps_plan(struct changes *changes, int checkout, steps *out, struct error *err)
{
    struct pool *pool = changes->pool;
    struct judge j = {pool, changes, checkout};
    strings problems = {0};
    vec_each (change, &changes->list)
        if (!change->barred) {
            vec_push(pool, out, (struct step){change});
            vec_push(pool, &j.paths, change->now.path);
        }
    vec_each (step, out) {
        const char *problem = NULL;
        if (judge_step(&j, step, &problem, err) < 0)
            return -1;
        if (problem)
            vec_push(pool, &problems,
                     pool_printf(pool, "%.400s %.400s", step->change->now.path, problem));
    }
    if (!problems.count)
        return 0;
    const char *address = changes->git_address;
    return fail(
        err, "%s; nothing was applied. Undo that, or name the other paths to apply only those%s",
        first_few(pool, problems),
        address
            ? pool_printf(pool,
                          ", or commit on both sides and merge with git pull --no-rebase %s BRANCH",
                          address)
            : "");
}
