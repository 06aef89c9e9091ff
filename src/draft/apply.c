/* Apply goes in four stages, and only the third changes the user's files:
 *
 *  1. Every change is judged; see conflicts.c.
 *  2. What will be replaced is copied into the draft's replaced/, and what will be written is laid
 *     out in a staging folder in the checkout. A full disk stops it here.
 *  3. Each path changes in one step, by a call on its parent folder, which is opened through no
 *     link. Nothing is ever opened for writing in place.
 *  4. The base takes on the changes, so that diff and the next apply start from them.
 *
 * Stages 2 and 3 each end on the disk before the next begins, so a power cut is as a kill is. */
#include "draft/apply.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/path.h"
#include "base/report.h"
#include "base/tree.h"
#include "draft/conflicts.h"
#include "draft/path_set.h"
#include "draft/walk.h"

#define REPLACED "replaced"
#define UNFINISHED REPLACED "/unfinished"
#define STAGED "files" /* in the staging folder, beside the .gitignore that hides it */

struct applier {
    struct pool *pool;
    const struct draft *draft;
    struct changes *changes;
    steps steps;
    int checkout, staging, saved;
    struct pack pack;
    bool has_saved;
};

static const char *staging_path(struct pool *pool, const struct draft *draft)
{
    return pool_printf(pool, "%s/" STAGING "%s", draft->workspace, text_hash(pool, draft->path));
}

void staging_remove(const struct draft *draft)
{
    AUTO_POOL struct pool pool = {0};
    const char *staging = staging_path(&pool, draft);
    const char *paths[] = {path_join(&pool, staging, STAGED), staging,
                           draft_part(&pool, draft, UNFINISHED)};
    array_each (path, paths) {
        AUTO_FD int parent = open_direct(AT_FDCWD, path_parent(&pool, *path), O_PATH);
        if (parent >= 0)
            (void)tree_remove(parent, path_name(*path), &(uint64_t){0}, NULL);
    }
}

/* Stage 1 */

static int check_marks(const struct applier *a, bool reviewed, struct error *err)
{
    const strings *named = &a->changes->named;
    strings watched = {0};
    vec_each (change, &a->changes->list)
        if (change->barred &&
            paths_cover(named, change->now.path) == (ssize_t)strlen(change->now.path))
            return fail(err, "%s is protected or denied, so apply never writes it",
                        change->now.path);
    vec_each (step, &a->steps)
        if (step->change->watched && !step->is_done && change_name(step->change))
            vec_push(a->pool, &watched, step->change->now.path);
    if (reviewed || !watched.count)
        return 0;
    return fail(err,
                "tools outside the sandbox may run %s; nothing was applied. Read the changes with "
                "%s --patch, and then add --reviewed",
                first_few(a->pool, watched), a->changes->diff_command);
}

/* Stage 2 */

struct staged_name {
    char text[24];
};

static struct staged_name staged_name(const struct applier *a, const struct step *step)
{
    struct staged_name name;
    (void)snprintf(name.text, sizeof(name.text), "%td", step - a->steps.items);
    return name;
}

/* Only the nine permission bits are given, so nothing becomes setuid. */
static int copy_to(int in, const struct stat *st, int dir, const char *name)
{
    AUTO_FD int out = open_direct(dir, name, O_WRONLY | O_CREAT | O_EXCL);
    int shared = out < 0 ? -1 : file_copy(in, st, out);
    if (shared < 0 || fchmod(out, st->st_mode & 0777) < 0)
        return -1;
    return close(fd_take(&out)) < 0 ? -1 : shared;
}

static int save_replaced(struct applier *a, const struct step *step)
{
    AUTO_POOL struct pool pool = {0};
    const struct entry *was = step->change->was;
    struct stat st;
    if (step->is_done || !step->here.st_mode || S_ISDIR(step->here.st_mode))
        return 0;
    a->has_saved = true;
    AUTO_FD int folder = folders_make(a->saved, path_above(&pool, was->path));
    if (folder < 0)
        return -1;
    if (S_ISLNK(step->here.st_mode))
        return symlinkat(was->target, folder, path_name(was->path));
    AUTO_FD int in = file_open(a->checkout, was->path, &st);
    return in < 0 ? -1 : copy_to(in, &st, folder, path_name(was->path));
}

static int stage(struct applier *a, const struct step *step)
{
    struct entry *now = &step->change->now;
    struct staged_name name = staged_name(a, step);
    struct stat st;
    if (S_ISLNK(now->state.mode) && !step->is_done)
        return symlinkat(now->target, a->staging, name.text);
    if (!S_ISREG(now->state.mode))
        return 0;
    AUTO_FD int in = file_open(a->changes->tree, now->path, &st);
    if (in < 0)
        return -1;
    errno = ESTALE;
    if (!stamps_equal(stamp_of(&st), now->state.in_draft))
        return -1;
    int shared = step->is_done ? 0 : copy_to(in, &st, a->staging, name.text);
    return shared < 0 ? -1 : pack_add(&a->pack, in, &st, shared, &now->state);
}

/* If apply is killed, git is not to pick up what it leaves. The rule hides its own file, which
 * therefore gets its name last, where the filesystem allows that. */
static int hide_from_git(int folder)
{
    AUTO_FD int fd = openat(folder, ".", O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600);
    if (fd >= 0 && fd_write_all(fd, "*\n", 2) == 0 &&
        linkat(AT_FDCWD, fd_path(fd).text, folder, ".gitignore", AT_SYMLINK_FOLLOW) == 0)
        return 0;
    fd_replace(&fd, open_direct(folder, ".gitignore", O_WRONLY | O_CREAT | O_EXCL));
    return fd < 0 ? -1 : fd_write_all(fd, "*\n", 2);
}

static int open_folders(struct applier *a, struct error *err)
{
    const char *staging = staging_path(a->pool, a->draft);
    a->saved = folders_make(AT_FDCWD, draft_part(a->pool, a->draft, UNFINISHED));
    if (a->saved < 0 || pack_open(a->draft, 1, &a->pack) < 0)
        return fail(err, "cannot write in %s: %m", a->draft->path);
    AUTO_FD int top = mkdirat(a->checkout, path_name(staging), 0700) < 0
                          ? -1
                          : open_direct(a->checkout, path_name(staging), O_PATH | O_DIRECTORY);
    if (top < 0 || hide_from_git(top) < 0 || (a->staging = folders_make(top, STAGED)) < 0)
        return fail(err, "cannot write in %s: %m", staging);
    return 0;
}

/* Not by its stamp, which a step on another name of the same file would alter. */
static int check_is_as_judged(const struct applier *a, const struct step *step, struct error *err)
{
    const struct stat *was = &step->here;
    const char *path = step->change->now.path;
    struct stat now;
    if (checkout_look(a->checkout, path, &now) < 0)
        return fail(err, "cannot read %s in the checkout: %m", path);
    bool is_same_file = now.st_ino == was->st_ino && now.st_size == was->st_size &&
                        now.st_mtim.tv_sec == was->st_mtim.tv_sec &&
                        now.st_mtim.tv_nsec == was->st_mtim.tv_nsec;
    if (now.st_mode == was->st_mode && (S_ISDIR(now.st_mode) || is_same_file))
        return 0;
    return fail(err, "%s has just changed in the checkout", path);
}

/* One call for the filesystem, since one for each file and folder would take minutes for many. */
static int await_disk(int dir, const char *shown, struct error *err)
{
    AUTO_FD int fd = open_direct(dir, ".", O_RDONLY | O_DIRECTORY);
    return fd < 0 || syncfs(fd) < 0 ? fail(err, "cannot write %s to the disk: %m", shown) : 0;
}

static int prepare(struct applier *a, const char **kept, struct error *err)
{
    if (open_folders(a, err) < 0)
        return -1;
    vec_each (step, &a->steps) {
        report_progress("applying", (size_t)(step - a->steps.items));
        if (save_replaced(a, step) < 0)
            return fail(err, "cannot save %s in %s: %m", step->change->now.path, a->draft->path);
        if (stage(a, step) < 0)
            return fail(err, "cannot copy %s from the draft: %m", step->change->now.path);
    }
    if (await_disk(a->saved, a->draft->path, err) < 0 ||
        await_disk(a->staging, a->draft->workspace, err) < 0)
        return -1;
    vec_each (step, &a->steps)
        if (check_is_as_judged(a, step, err) < 0)
            return -1;
    if (!a->has_saved)
        return 0;
    *kept = pool_printf(a->pool, "%s/" REPLACED "/%s-%.4s", a->draft->path,
                        format_time(a->pool, time(NULL)), random_word(a->pool));
    /* What is still called unfinished would be removed by the next apply. */
    AUTO_FD int replaced = open_direct(AT_FDCWD, path_parent(a->pool, *kept), O_RDONLY);
    if (replaced < 0 || rename(draft_part(a->pool, a->draft, UNFINISHED), *kept) < 0 ||
        fsync(replaced) < 0)
        return fail(err, "cannot make %s: %m", *kept);
    return 0;
}

/* Stage 3 */

/* A deleted folder stays if it still holds something, such as a file that git ignores. */
static int take_out(struct applier *a, struct step *step, struct error *err)
{
    AUTO_POOL struct pool pool = {0};
    const struct entry *now = &step->change->now;
    bool is_folder = S_ISDIR(step->here.st_mode);
    if (step->is_done || !step->here.st_mode ||
        (now->state.mode && is_folder == S_ISDIR(now->state.mode)))
        return 0;
    if (check_is_as_judged(a, step, err) < 0)
        return -1;
    AUTO_FD int parent =
        open_below(a->checkout, path_above(&pool, now->path), O_PATH | O_DIRECTORY);
    if ((parent < 0 || unlinkat(parent, path_name(now->path), is_folder ? AT_REMOVEDIR : 0) < 0) &&
        (now->state.mode || (errno != ENOTEMPTY && errno != EEXIST)))
        return fail(err, "cannot remove %s: %m", now->path);
    step->here = (struct stat){0};
    return 0;
}

/* A new folder gets its mode as it is made, so that no later call is needed that could be lost. */
static int put_folder(const struct step *step, int parent, const char *name)
{
    mode_t mode = step->change->now.state.mode & 0777;
    if (step->here.st_mode) {
        AUTO_FD int folder = open_direct(parent, name, O_PATH | O_DIRECTORY);
        return folder < 0 ? -1 : fd_chmod(folder, mode | (step->here.st_mode & 07000));
    }
    mode_t mask = umask(0);
    int result = mkdirat(parent, name, mode);
    umask(mask);
    return result;
}

static int put_in(struct applier *a, struct step *step, struct error *err)
{
    AUTO_POOL struct pool pool = {0};
    const struct entry *now = &step->change->now;
    struct staged_name staged = staged_name(a, step);
    const char *name = path_name(now->path);
    if (step->is_done || !now->state.mode)
        return 0;
    if (check_is_as_judged(a, step, err) < 0)
        return -1;
    AUTO_FD int parent = folders_make(a->checkout, path_above(&pool, now->path));
    if (parent < 0 ||
        (S_ISDIR(now->state.mode) ? put_folder(step, parent, name)
                                  : renameat(a->staging, staged.text, parent, name)) < 0 ||
        fstatat(parent, name, &step->here, AT_SYMLINK_NOFOLLOW) < 0)
        return fail(err, "cannot write %s: %m", now->path);
    return 0;
}

static int commit(struct applier *a, struct error *err)
{
    for (size_t i = a->steps.count; i-- > 0;)
        if (take_out(a, &a->steps.items[i], err) < 0)
            return -1;
    vec_each (step, &a->steps)
        if (put_in(a, step, err) < 0)
            return -1;
    return await_disk(a->staging, a->draft->workspace, err);
}

/* Stage 4 */

static int by_path(const void *a, const void *b)
{
    return path_compare(((const struct entry *)a)->path, ((const struct entry *)b)->path);
}

static int rebase(struct applier *a, struct error *err)
{
    entries all = {0};
    vec_each (step, &a->steps) {
        struct change *change = step->change;
        change->now.state.in_checkout = stamp_of(&step->here);
        if (!change->was)
            vec_push(a->pool, &all, change->now);
    }
    struct step *step = a->steps.items, *end = step + a->steps.count;
    vec_each (entry, &a->changes->base) {
        while (step < end && (!step->change->was || step->change->was < entry))
            step++;
        vec_push(a->pool, &all,
                 step < end && step->change->was == entry ? step->change->now : *entry);
    }
    vec_sort(&all, by_path);
    return manifest_write(a->pool, a->draft, &all, err);
}

static int fail_with_advice(struct pool *pool, const char *advice, struct error *err)
{
    return fail(err, "%s; %s", pool_strdup(pool, err->text), advice);
}

static int apply_all(void *context, struct error *err)
{
    struct apply *apply = context;
    struct changes *changes = &apply->changes;
    struct applier a = {changes->pool, changes->draft, changes};
    const char *kept = NULL;
    staging_remove(a.draft);
    if ((a.checkout = open_direct(AT_FDCWD, a.draft->workspace, O_PATH | O_DIRECTORY)) < 0)
        return fail(err, "cannot open %s: %m", a.draft->workspace);
    if (changes_find(changes, err) < 0 || steps_plan(changes, a.checkout, &a.steps, err) < 0 ||
        check_marks(&a, apply->reviewed, err) < 0)
        return -1;
    if (a.steps.count && prepare(&a, &kept, err) < 0)
        return fail_with_advice(a.pool, "nothing was applied", err);
    if (a.steps.count && (commit(&a, err) < 0 || rebase(&a, err) < 0))
        return fail_with_advice(a.pool, "mend that, and run apply again to finish", err);
    staging_remove(a.draft);
    return apply->tell(apply, kept, err);
}

static void clean_up(void *context)
{
    staging_remove(((struct apply *)context)->changes.draft);
}

int draft_apply(struct apply *apply, struct error *err)
{
    struct pool *pool = apply->changes.pool;
    const struct draft *draft = apply->changes.draft;
    const char *replaced = draft_part(pool, draft, REPLACED);
    if (mkdir(replaced, 0700) < 0 && errno != EEXIST)
        return fail(err, "cannot make %s: %m; nothing was applied", replaced);
    const struct job job = {apply_all,
                            clean_up,
                            apply,
                            {{draft->workspace, REACH_WRITE},
                             {draft_part(pool, draft, DRAFT_TREE), REACH_READ},
                             {draft_part(pool, draft, DRAFT_BASE), REACH_WRITE},
                             {replaced, REACH_WRITE}}};
    return worker_run(&job, err);
}
