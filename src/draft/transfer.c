/* A transfer goes in four stages, and only the third changes the target:
 *
 *  1. Every change is judged; see merge.c and conflicts.c.
 *  2. What will be replaced is copied into the draft's replaced/, and what will be written is laid
 *     out in a staging folder on the target's disk. A full disk stops it here.
 *  3. Each path changes in one step, by a call on its parent folder, which is opened through no
 *     link. Nothing is ever opened for writing in place.
 *  4. The base takes on the changes, so that diff and the next apply start from them.
 *
 * Stages 2 and 3 each end on the disk before the next begins, so a power cut is as a kill is. */
#include "draft/transfer.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/path.h"
#include "base/report.h"
#include "base/tree.h"
#include "draft/merge.h"
#include "draft/walk.h"

#define UNFINISHED DRAFT_REPLACED "/unfinished"
#define STAGED "files" /* in the staging folder, beside the .gitignore that hides it */

enum {
    TICK_NS = 50 * 1000 * 1000 /* more than a filesystem's clock moves at a time */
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

static bool is_apply(const struct transfer *t)
{
    return t->changes->source == SIDE_DRAFT;
}

static struct stamp *stamp_on(struct entry *entry, enum side side)
{
    return side == SIDE_DRAFT ? &entry->state.in_draft : &entry->state.in_checkout;
}

/* Stage 2 */

struct staged_name {
    char text[24];
};

static struct staged_name staged_name(const struct transfer *t, const struct step *step)
{
    struct staged_name name;
    (void)snprintf(name.text, sizeof(name.text), "%td", step - t->steps.items);
    return name;
}

/* Only the nine permission bits are given, so nothing becomes setuid. ESTALE if the file that holds
 * the entry has changed. */
static int copy_to(struct originals *from, const struct entry *entry, int dir, const char *name)
{
    const struct state *state = &entry->state;
    AUTO_FD int in = original_open(from, entry);
    struct stat before, after;
    if (in < 0 || fstat(in, &before) < 0) {
        errno = errno == ENOENT ? ESTALE : errno;
        return -1;
    }
    AUTO_FD int out = open_direct(dir, name, O_RDWR | O_CREAT | O_TRUNC);
    if (out < 0 ||
        (state->pack ? bytes_copy((struct bytes){in, state->offset}, (struct bytes){out},
                                  state->size, false)
                     : file_copy(in, &before, out)) < 0 ||
        fchmod(out, state->mode & 0777) < 0 || fstat(in, &after) < 0)
        return -1;
    errno = ESTALE;
    return stamps_equal(stamp_of(&before), stamp_of(&after)) ? close(fd_take(&out)) : -1;
}

/* An update saves only what it merges, since the draft had not touched the rest. */
static int save_replaced(struct transfer *t, const struct step *step, bool *has_saved)
{
    AUTO_POOL struct pool pool = {0};
    const char *path = step->put.path;
    struct entry old;
    if (step->is_done || !step->here.st_mode || S_ISDIR(step->here.st_mode) ||
        (!is_apply(t) && step->change->outcome == CHANGE_TAKEN))
        return 0;
    *has_saved = true;
    AUTO_FD int folder = folders_make(t->saved, path_above(&pool, path));
    if (folder < 0 || entry_from_stat(&t->changes->originals, changes_target(t->changes), path,
                                      &step->here, &old) < 0)
        return -1;
    if (S_ISLNK(step->here.st_mode))
        return symlinkat(old.target, folder, path_name(path));
    return copy_to(&t->changes->originals, &old, folder, path_name(path));
}

/* A command may be writing the source's file. Where nothing is merged, any whole version will do.
 */
static int stage_file(struct transfer *t, const struct step *step, const char *name)
{
    struct originals *from = &t->changes->originals;
    struct entry *now = &step->change->now, put = step->put;
    put.path = now->path;
    for (int attempt = 0; copy_to(from, &put, t->staging, name) < 0; attempt++) {
        struct stat st;
        if (errno != ESTALE || step->change->outcome != CHANGE_TAKEN || attempt == 50 ||
            side_look(from->tops[t->changes->source], now->path, &st) < 0)
            return -1;
        *stamp_on(now, t->changes->source) = *stamp_on(&put, t->changes->source) = stamp_of(&st);
        now->state.size = put.state.size = st.st_size;
    }
    return 0;
}

/* The source's file becomes a version in the base, so its bytes are kept too. */
static int stage(struct transfer *t, const struct step *step)
{
    struct entry *now = &step->change->now;
    struct staged_name name = staged_name(t, step);
    if (!step->is_done && S_ISLNK(step->put.state.mode) &&
        symlinkat(step->put.target, t->staging, name.text) < 0)
        return -1;
    if (!step->is_done && S_ISREG(step->put.state.mode) && stage_file(t, step, name.text) < 0)
        return -1;
    if (!S_ISREG(now->state.mode))
        return 0;
    bool is_staged = step->change->outcome == CHANGE_TAKEN;
    AUTO_FD int in = is_staged ? open_direct(t->staging, name.text, O_RDONLY)
                               : original_open(&t->changes->originals, now);
    if (in < 0)
        return errno == ENOENT ? 0 : -1;
    return pack_add(&t->pack, (struct bytes){in, is_staged ? 0 : now->state.offset}, false,
                    &now->state);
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

static int open_folders(struct transfer *t, struct error *err)
{
    struct pool *pool = t->changes->pool;
    const struct draft *draft = t->changes->draft;
    const char *staging = staging_path(pool, draft);
    t->saved = folders_make(AT_FDCWD, draft_part(pool, draft, UNFINISHED));
    t->staging = open_direct(AT_FDCWD, draft_part(pool, draft, DRAFT_INCOMING), O_PATH);
    if (t->saved < 0 || t->staging < 0 || pack_open(draft, 1, &t->pack) < 0)
        return fail(err, "cannot write in %s: %m", draft->path);
    if (!is_apply(t))
        return 0;
    AUTO_FD int top = mkdirat(t->target, path_name(staging), 0700) < 0
                          ? -1
                          : open_direct(t->target, path_name(staging), O_PATH | O_DIRECTORY);
    if (top < 0 || hide_from_git(top) < 0 || (t->staging = folders_make(top, STAGED)) < 0)
        return fail(err, "cannot write in %s: %m", staging);
    return 0;
}

/* Not by its stamp, which a step on another name of the same file would alter. */
static int check_is_as_judged(const struct transfer *t, const struct step *step, struct error *err)
{
    const struct stat *was = &step->here;
    const char *path = step->put.path;
    struct stat now;
    if (step->is_done)
        return 0;
    if (side_look(t->target, path, &now) < 0)
        return fail(err, "cannot read %s: %m", path);
    bool is_same_file = now.st_ino == was->st_ino && now.st_size == was->st_size &&
                        now.st_mtim.tv_sec == was->st_mtim.tv_sec &&
                        now.st_mtim.tv_nsec == was->st_mtim.tv_nsec;
    if (now.st_mode == was->st_mode && (S_ISDIR(now.st_mode) || is_same_file))
        return 0;
    return fail(err, "%s has just changed in the %s", path, is_apply(t) ? "checkout" : "draft");
}

/* One call for the filesystem, since one for each file and folder would take minutes for many. */
static int await_disk(int dir, const char *shown, struct error *err)
{
    AUTO_FD int fd = open_direct(dir, ".", O_RDONLY | O_DIRECTORY);
    return fd < 0 || syncfs(fd) < 0 ? fail(err, "cannot write %s to the disk: %m", shown) : 0;
}

int transfer_prepare(struct transfer *t, struct error *err)
{
    struct pool *pool = t->changes->pool;
    const struct draft *draft = t->changes->draft;
    bool has_saved = false;
    if (open_folders(t, err) < 0)
        return -1;
    vec_each (step, &t->steps) {
        report_progress(is_apply(t) ? "applying" : "updating", (size_t)(step - t->steps.items));
        if (check_is_as_judged(t, step, err) < 0)
            return -1;
        if (save_replaced(t, step, &has_saved) < 0)
            return fail(err, "cannot save %s in %s: %m", step->put.path, draft->path);
        if (stage(t, step) < 0)
            return errno == ESTALE ? fail(err, "%s keeps changing", step->put.path)
                                   : fail(err, "cannot copy %s: %m", step->put.path);
    }
    if (await_disk(t->saved, draft->path, err) < 0 ||
        (is_apply(t) && await_disk(t->staging, draft->workspace, err) < 0))
        return -1;
    vec_each (step, &t->steps)
        if (check_is_as_judged(t, step, err) < 0)
            return -1;
    if (!has_saved)
        return 0;
    t->kept = pool_printf(pool, "%s/" DRAFT_REPLACED "/%s-%.4s", draft->path,
                          format_time(pool, time(NULL)), random_word(pool));
    /* What is still called unfinished would be removed by the next apply. */
    AUTO_FD int replaced = open_direct(AT_FDCWD, path_parent(pool, t->kept), O_RDONLY);
    if (replaced < 0 || rename(draft_part(pool, draft, UNFINISHED), t->kept) < 0 ||
        fsync(replaced) < 0)
        return fail(err, "cannot make %s: %m", t->kept);
    return 0;
}

/* Stage 3 */

/* A deleted folder stays if it still holds something, such as a file that git ignores. */
static int take_out(struct transfer *t, struct step *step, struct error *err)
{
    AUTO_POOL struct pool pool = {0};
    const struct entry *now = &step->put;
    bool is_folder = S_ISDIR(step->here.st_mode);
    if (step->is_done || !step->here.st_mode ||
        (now->state.mode && is_folder == S_ISDIR(now->state.mode)))
        return 0;
    if (check_is_as_judged(t, step, err) < 0)
        return -1;
    AUTO_FD int parent = open_below(t->target, path_above(&pool, now->path), O_PATH | O_DIRECTORY);
    if ((parent < 0 || unlinkat(parent, path_name(now->path), is_folder ? AT_REMOVEDIR : 0) < 0) &&
        (now->state.mode || (errno != ENOTEMPTY && errno != EEXIST)))
        return fail(err, "cannot remove %s: %m", now->path);
    step->here = (struct stat){0};
    return 0;
}

/* A new folder gets its mode as it is made, so that no later call is needed that could be lost. */
static int put_folder(const struct step *step, int parent, const char *name)
{
    mode_t mode = step->put.state.mode & 0777;
    if (step->here.st_mode) {
        AUTO_FD int folder = open_direct(parent, name, O_PATH | O_DIRECTORY);
        return folder < 0 ? -1 : fd_chmod(folder, mode | (step->here.st_mode & 07000));
    }
    mode_t mask = umask(0);
    int result = mkdirat(parent, name, mode);
    umask(mask);
    return result;
}

static int put_in(struct transfer *t, struct step *step, struct error *err)
{
    AUTO_POOL struct pool pool = {0};
    const struct entry *now = &step->put;
    struct staged_name staged = staged_name(t, step);
    const char *name = path_name(now->path);
    if (step->is_done || !now->state.mode)
        return 0;
    if (check_is_as_judged(t, step, err) < 0)
        return -1;
    AUTO_FD int parent = folders_make(t->target, path_above(&pool, now->path));
    if (parent < 0 ||
        (S_ISDIR(now->state.mode) ? put_folder(step, parent, name)
                                  : renameat(t->staging, staged.text, parent, name)) < 0 ||
        fstatat(parent, name, &step->here, AT_SYMLINK_NOFOLLOW) < 0)
        return fail(err, "cannot write %s: %m", now->path);
    return 0;
}

int transfer_commit(struct transfer *t, struct error *err)
{
    for (size_t i = t->steps.count; i-- > 0;)
        if (take_out(t, &t->steps.items[i], err) < 0)
            return -1;
    vec_each (step, &t->steps)
        if (put_in(t, step, err) < 0)
            return -1;
    return await_disk(t->staging, t->changes->draft->workspace, err);
}

/* Stage 4 */

/* A write in the tick in which the source was read would not show in its stamp. */
static struct entry version_of(const struct transfer *t, const struct step *step, bool pending)
{
    const struct change *change = step->change;
    struct entry version = change->now;
    struct stamp *in_source = stamp_on(&version, t->changes->source);
    if (version.state.pack && in_source->ctime > t->started - TICK_NS)
        *in_source = (struct stamp){0};
    if (!is_apply(t))
        version.flags = change->was.flags | (change->outcome == CHANGE_CLASH ? ENTRY_UNSETTLED : 0);
    if (pending) {
        version.flags |= ENTRY_PENDING;
        version.state.in_draft = (struct stamp){(uint64_t)(step - t->steps.items)};
    } else if (change->outcome == CHANGE_TAKEN ||
               (step->is_done && !version.state.pack &&
                originals_equal(&t->changes->originals, &change->here, &version) == 1)) {
        *stamp_on(&version, changes_target(t->changes)) = stamp_of(&step->here);
    }
    return version;
}

/* An apply adds a version, which the user may undo. An update replaces the last one, since it has
 * brought the user's own edits. */
static void add_versions(const struct transfer *t, const struct step *step, bool pending,
                         entries *all)
{
    struct pool *pool = t->changes->pool;
    const struct change *change = step->change;
    size_t start = all->count;
    for (size_t i = change->first; i < change->kept; i++) {
        vec_push(pool, all, t->changes->base.entries.items[i]);
        vec_last(all)->flags &= is_apply(t) ? 0 : ENTRY_UNSETTLED;
    }
    if (all->count == start)
        vec_push(pool, all, entry_absent(change->now.path));
    all->count -= !is_apply(t) && !pending;
    struct entry version = version_of(t, step, pending);
    if (all->count > start || version.state.mode || version.flags)
        vec_push(pool, all, version);
}

int transfer_record(struct transfer *t, bool pending, struct error *err)
{
    struct pool *pool = t->changes->pool;
    const entries *old = &t->changes->base.entries;
    struct base base = {.tips = t->changes->base.tips};
    size_t at = 0;
    vec_each (step, &t->steps) {
        uint32_t mode = step->put.state.mode;
        if (pending && (step->is_done || !mode || S_ISDIR(mode)))
            continue;
        while (at < step->change->first)
            vec_push(pool, &base.entries, old->items[at++]);
        add_versions(t, step, pending, &base.entries);
        at = step->change->end;
    }
    while (at < old->count)
        vec_push(pool, &base.entries, old->items[at++]);
    return manifest_write(pool, t->changes->draft, &base, err);
}
