/* A transfer goes in four stages, and only the third changes the target:
 *
 *  1. Every change is judged; see merge.c and conflicts.c.
 *  2. What will be replaced is copied into the draft's replaced/, and what will be written is laid
 *     out in a staging folder on the target's disk. A full disk stops it here.
 *  3. Each path changes in one step, by a call on its parent folder, which is opened through no
 *     link. Nothing is ever opened for writing in place.
 *  4. The base takes on the changes, so that diff and the next apply start from them.
 *
 * Stages 2 and 3 each end on the disk before the next begins, so a power cut acts like a kill. */
#include "draft/transfer.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/folders.h"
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
            (void)tree_discard(parent, path_name(*path));
    }
}

/* Stage 2 */

static const char *staged_name(const struct transfer *t, const struct change *change)
{
    return pool_printf(t->changes->pool, "%td", change - t->changes->list.items);
}

/* Only the nine permission bits are given, so nothing becomes setuid. ESTALE if the file that holds
 * the entry has changed. */
static int copy_to(struct originals *from, const struct entry *entry, int dir, const char *name)
{
    AUTO_FD int in = original_open(from, entry);
    struct stat before, after;
    if (in < 0 || fstat(in, &before) < 0) {
        errno = errno == ENOENT ? ESTALE : errno;
        return -1;
    }
    AUTO_FD int out = open_direct(dir, name, O_RDWR | O_CREAT | O_TRUNC);
    if (out < 0 || file_copy(in, &before, out) < 0 || fchmod(out, entry->state.mode & 0777) < 0 ||
        fstat(in, &after) < 0)
        return -1;
    errno = ESTALE;
    return stamps_equal(stamp_of(&before), stamp_of(&after)) ? close(fd_take(&out)) : -1;
}

/* An update saves only what it merges, since the draft had not touched the rest. */
static int save_replaced(struct transfer *t, const struct change *change)
{
    AUTO_POOL struct pool pool = {0};
    const char *path = change->place;
    if (!change_writes(change) || !change->seen.st_mode || S_ISDIR(change->seen.st_mode) ||
        (!is_apply(t->changes) && change->outcome == CHANGE_TAKEN))
        return 0;
    if (!t->kept)
        t->kept =
            pool_printf(t->changes->pool, "%s/" DRAFT_REPLACED "/%s-%.4s", t->changes->draft->path,
                        format_time(&pool, time(NULL)), random_word(&pool));
    AUTO_FD int folder = folders_make(t->saved, path_above(&pool, path), 0777);
    if (folder < 0)
        return -1;
    struct entry old =
        entry_from_stat(&t->changes->originals, changes_target(t->changes), path, &change->seen);
    if (S_ISLNK(change->seen.st_mode))
        return symlinkat(old.target, folder, path_name(path));
    return copy_to(&t->changes->originals, &old, folder, path_name(path));
}

/* A command may be writing the source's file. Without a merge, any whole version will do. */
static int stage_file(struct transfer *t, struct change *change, const char *name)
{
    struct originals *from = &t->changes->originals;
    struct entry *now = &change->now, put = change->result;
    for (int attempt = 0; copy_to(from, &put, t->staging, name) < 0; attempt++) {
        struct stat st;
        if (errno != ESTALE || change->outcome != CHANGE_TAKEN || attempt == 50 ||
            side_look(from->tops[t->changes->source], now->path, &st) < 0)
            return -1;
        now->state.stamps[t->changes->source] = put.state.stamps[t->changes->source] =
            stamp_of(&st);
        now->state.size = put.state.size = st.st_size;
    }
    return 0;
}

/* The source's file becomes a version in the base, so its bytes are kept too. */
static int stage(struct transfer *t, struct change *change)
{
    struct entry *now = &change->now;
    const char *name = staged_name(t, change);
    if (change_writes(change) && S_ISLNK(change->result.state.mode) &&
        symlinkat(change->result.target, t->staging, name) < 0)
        return -1;
    if (change_writes(change) && S_ISREG(change->result.state.mode) &&
        stage_file(t, change, name) < 0)
        return -1;
    if (change->barred || !S_ISREG(now->state.mode))
        return 0;
    bool is_staged = change->outcome == CHANGE_TAKEN;
    AUTO_FD int in = is_staged ? open_direct(t->staging, name, O_RDONLY)
                               : original_open(&t->changes->originals, now);
    if (in < 0)
        return errno == ENOENT ? 0 : -1;
    return pack_add(&t->pack, in, &now->state);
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
    t->saved = folders_make(AT_FDCWD, draft_part(pool, draft, UNFINISHED), 0777);
    if (t->saved < 0 || (t->pack = pack_open(draft, false)).fd < 0)
        return fail(err, "cannot write in %s: %m", draft->path);
    if (!is_apply(t->changes)) {
        t->staging =
            open_direct(AT_FDCWD, draft_part(pool, draft, DRAFT_INCOMING), O_PATH | O_DIRECTORY);
        return t->staging < 0 ? fail(err, "cannot write in %s: %m", draft->path) : 0;
    }
    AUTO_FD int top =
        mkdirat(target_of(t->changes), path_name(staging), 0700) < 0
            ? -1
            : open_direct(target_of(t->changes), path_name(staging), O_PATH | O_DIRECTORY);
    if (top < 0 || hide_from_git(top) < 0 || (t->staging = folders_make(top, STAGED, 0777)) < 0)
        return fail(err, "cannot write in %s: %m", staging);
    return 0;
}

/* Compares mtime and not the stamp, since a change to another hard link alters the ctime. */
static int check_is_as_judged(const struct transfer *t, const struct change *change,
                              struct error *err)
{
    const struct stat *was = &change->seen;
    const char *path = change->place;
    struct stat now;
    if (!change_writes(change))
        return 0;
    if (side_look(target_of(t->changes), path, &now) < 0)
        return fail(err, "cannot read %s: %m", path);
    bool is_same_file = now.st_ino == was->st_ino && now.st_size == was->st_size &&
                        now.st_mtim.tv_sec == was->st_mtim.tv_sec &&
                        now.st_mtim.tv_nsec == was->st_mtim.tv_nsec;
    if (now.st_mode == was->st_mode && (S_ISDIR(now.st_mode) || is_same_file))
        return 0;
    return fail(err, "%s has just changed in the %s", path, target_name(t->changes));
}

/* The whole filesystem is synced, since a call for each of many files would take minutes. */
static int await_disk(int dir, const char *shown, struct error *err)
{
    AUTO_FD int fd = open_direct(dir, ".", O_RDONLY | O_DIRECTORY);
    return fd < 0 || syncfs(fd) < 0 ? fail(err, "cannot write %s to the disk: %m", shown) : 0;
}

int transfer_prepare(struct transfer *t, struct error *err)
{
    struct pool *pool = t->changes->pool;
    const struct draft *draft = t->changes->draft;
    if (open_folders(t, err) < 0)
        return -1;
    vec_each (entry, &t->changes->base.entries) { /* what merge_pulled made is only in memory */
        AUTO_FD int in = entry->bytes ? original_open(&t->changes->originals, entry) : -1;
        if (entry->bytes && (in < 0 || pack_add(&t->pack, in, &entry->state) < 0))
            return fail(err, "cannot write in %s: %m", draft->path);
    }
    vec_each (change, &t->changes->list) {
        report_progress(is_apply(t->changes) ? "applying" : "updating",
                        (size_t)(change - t->changes->list.items));
        if (check_is_as_judged(t, change, err) < 0)
            return -1;
        if (save_replaced(t, change) < 0)
            return fail(err, "cannot save %s in %s: %m", change->place, draft->path);
        if (stage(t, change) < 0)
            return errno == ESTALE ? fail(err, "%s keeps changing", change->place)
                                   : fail(err, "cannot copy %s: %m", change->place);
    }
    if (await_disk(t->saved, draft->path, err) < 0 ||
        (is_apply(t->changes) && await_disk(t->staging, draft->workspace, err) < 0))
        return -1;
    vec_each (change, &t->changes->list)
        if (check_is_as_judged(t, change, err) < 0)
            return -1;
    if (!t->kept)
        return 0;
    /* What is still called unfinished would be removed by the next apply. */
    AUTO_FD int replaced = open_direct(AT_FDCWD, path_parent(pool, t->kept), O_RDONLY);
    if (replaced < 0 || rename(draft_part(pool, draft, UNFINISHED), t->kept) < 0 ||
        fsync(replaced) < 0)
        return fail(err, "cannot make %s: %m", t->kept);
    return 0;
}

/* Stage 3 */

/* A deleted folder stays if it still holds something, such as a file that git ignores. */
static int take_out(struct transfer *t, struct change *change, struct error *err)
{
    AUTO_POOL struct pool pool = {0};
    const struct entry *now = &change->result;
    bool is_folder = S_ISDIR(change->seen.st_mode);
    if (!change_writes(change) || !change->seen.st_mode ||
        (now->state.mode && is_folder == S_ISDIR(now->state.mode)))
        return 0;
    if (check_is_as_judged(t, change, err) < 0)
        return -1;
    AUTO_FD int parent =
        open_below(target_of(t->changes), path_above(&pool, change->place), O_PATH | O_DIRECTORY);
    if ((parent < 0 ||
         unlinkat(parent, path_name(change->place), is_folder ? AT_REMOVEDIR : 0) < 0) &&
        (now->state.mode || (errno != ENOTEMPTY && errno != EEXIST)))
        return fail(err, "cannot remove %s: %m", change->place);
    change->seen = (struct stat){0};
    return 0;
}

/* A new folder gets its mode as it is made, so that no later call is needed that could be lost. */
static int put_folder(const struct change *change, int parent, const char *name)
{
    mode_t mode = change->result.state.mode & 0777;
    if (change->seen.st_mode) {
        AUTO_FD int folder = open_direct(parent, name, O_PATH | O_DIRECTORY);
        return folder < 0 ? -1 : fd_chmod(folder, mode | (change->seen.st_mode & 07000));
    }
    mode_t mask = umask(0);
    int result = mkdirat(parent, name, mode);
    umask(mask);
    return result;
}

static int put_in(struct transfer *t, struct change *change, struct error *err)
{
    AUTO_POOL struct pool pool = {0};
    const struct entry *now = &change->result;
    const char *name = path_name(change->place);
    if (!change_writes(change) || !now->state.mode)
        return 0;
    if (check_is_as_judged(t, change, err) < 0)
        return -1;
    AUTO_FD int parent =
        folders_make(target_of(t->changes), path_above(&pool, change->place), 0777);
    if (parent < 0 ||
        (S_ISDIR(now->state.mode)
             ? put_folder(change, parent, name)
             : renameat(t->staging, staged_name(t, change), parent, name)) < 0 ||
        fstatat(parent, name, &change->seen, AT_SYMLINK_NOFOLLOW) < 0)
        return fail(err, "cannot write %s: %m", change->place);
    return 0;
}

int transfer_commit(struct transfer *t, struct error *err)
{
    for (size_t i = t->changes->list.count; i-- > 0;)
        if (take_out(t, &t->changes->list.items[i], err) < 0)
            return -1;
    vec_each (change, &t->changes->list)
        if (put_in(t, change, err) < 0)
            return -1;
    return await_disk(t->staging, t->changes->draft->workspace, err);
}

/* Stage 4 */

/* A write in the tick in which the source was read would not show in its stamp. */
static struct entry version_of(const struct transfer *t, const struct change *change, bool pending)
{
    struct entry version = change->now;
    struct stored_stamp *in_source = &version.state.stamps[t->changes->source];
    if (version.state.pack && in_source->ctime > t->started - TICK_NS)
        *in_source = (struct stored_stamp){0};
    version.flags = 0;
    /* After these clashes, to remove the checkout's version is a way to settle, not tidying. */
    bool clash = change->outcome == CHANGE_CLASH;
    bool is_apart = clash && (!change->here.state.mode || !same(change->place, version.path));
    if (!is_apply(t->changes))
        version.flags |= (clash ? ENTRY_CLASHED : 0) | (is_apart ? 0 : ENTRY_BROUGHT);
    else if (!paths_find(&t->changes->named, version.path))
        version.flags |= ENTRY_ON_TOP;
    if (pending) {
        version.flags |= ENTRY_PENDING;
        version.state.stamps[SIDE_DRAFT] =
            (struct stored_stamp){(uint64_t)(change - t->changes->list.items)};
    } else if (change->outcome == CHANGE_TAKEN ||
               (!change_writes(change) && !version.state.pack &&
                originals_equal(&t->changes->originals, &change->here, &version))) {
        version.state.stamps[changes_target(t->changes)] = stamp_of(&change->seen);
    }
    return version;
}

/* An apply adds a version, which the user may undo. An update replaces the last one, since it has
 * brought the user's own edits. Markers outlast an undone version, so its clash is passed on. */
static void add_versions(const struct transfer *t, const struct change *change, bool pending,
                         entries *all)
{
    struct pool *pool = t->changes->pool;
    size_t start = all->count;
    for (size_t i = change->first; i < change->kept; i++)
        vec_push(pool, all, t->changes->base.entries.items[i]);
    if (all->count == start)
        vec_push(pool, all, entry_absent(change->now.path));
    for (size_t i = change->first; i < change->end; i++)
        vec_last(all)->flags |= t->changes->base.entries.items[i].flags & ENTRY_CLASHED;
    struct entry version = version_of(t, change, pending);
    version.flags |= vec_last(all)->flags & ENTRY_CLASHED;
    all->count -= !is_apply(t->changes) && !pending;
    vec_push(pool, all, version);
}

int transfer_record(struct transfer *t, bool pending, struct error *err)
{
    struct pool *pool = t->changes->pool;
    const entries *old = &t->changes->base.entries;
    struct base base = {.tips = t->changes->base.tips};
    size_t at = 0;
    vec_each (change, &t->changes->list) {
        uint32_t mode = change->result.state.mode;
        if (change->barred || (pending && (!change_writes(change) || !mode || S_ISDIR(mode))))
            continue;
        while (at < change->first)
            vec_push(pool, &base.entries, old->items[at++]);
        add_versions(t, change, pending, &base.entries);
        at = change->end;
    }
    while (at < old->count)
        vec_push(pool, &base.entries, old->items[at++]);
    return manifest_write(pool, t->changes->draft, &base, err);
}
